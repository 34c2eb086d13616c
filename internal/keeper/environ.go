package keeper

import (
	"cmp"
	"os"
	"strconv"

	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/work"
)

// Variables are a tree's environment. The project's are apart, since the sandbox follows
// variables such as HOME and GOCACHE, and a repository must not steer that.
type Variables struct {
	Env     proc.Env // the caller's, and orch's own
	Project []string
}

// All returns what a process in the tree gets.
func (v Variables) All() proc.Env { return v.Env.With(v.Project...) }

// Environ returns the variables of a job's tree.
func Environ(home project.Home, job work.Job, slot int, base string) Variables {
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
	return Variables{env, configured}
}
