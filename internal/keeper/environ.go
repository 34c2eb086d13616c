package keeper

import (
	"cmp"
	"os"
	"strconv"

	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/work"
)

// Environ is the environment of a job's tree: its caller's, orch's variables, then the project's.
func Environ(home project.Home, job work.Job, slot int, base string) proc.Env {
	env := proc.Env(job.Env)
	env = env.With(
		"PATH="+home.Bin()+string(os.PathListSeparator)+env.Path(),
		project.EnvRole+"=worker",
		project.EnvSession+"="+job.Task.Session,
		project.EnvTask+"="+job.Task.Key,
		project.EnvBase+"="+base,
		project.EnvSlot+"="+strconv.Itoa(slot),
		project.EnvPort+"="+strconv.Itoa(home.Port(slot)),
	)
	var configured []string
	for name, value := range job.Policy.Env {
		configured = append(configured, name+"="+os.Expand(value, func(variable string) string {
			if variable == "$" {
				return "$"
			}
			return cmp.Or(env.Get(variable), "$"+variable)
		}))
	}
	return env.With(configured...)
}
