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

// All returns what a process in the tree gets. The project's may refer to the rest, as they are on this machine.
func (v Variables) All() proc.Env {
	all := v.Env.With()
	for _, pair := range v.Project {
		all = append(all, os.Expand(pair, func(variable string) string {
			if variable == "$" {
				return "$"
			}
			return cmp.Or(v.Env.Get(variable), "$"+variable)
		}))
	}
	return all
}

// Environ returns the variables of a job's tree.
func Environ(home project.Home, job work.Job, slot int, base string) Variables {
	v := Variables{Env: withOrch(job.Env, home).With(
		project.EnvRole+"=worker",
		project.EnvSession+"="+job.Task.Session,
		project.EnvTask+"="+job.Task.Key,
		project.EnvBase+"="+base,
		project.EnvSlot+"="+strconv.Itoa(slot),
		project.EnvPort+"="+strconv.Itoa(home.Port(slot)),
	)}
	for name, value := range job.Policy.Env {
		v.Project = append(v.Project, name+"="+value)
	}
	return v
}

func withOrch(env proc.Env, home project.Home) proc.Env {
	return env.With("PATH=" + home.Bin() + string(os.PathListSeparator) + env.Path())
}
