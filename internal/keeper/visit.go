package keeper

import (
	"crypto/rand"
	"os"

	"orch/internal/proc"
)

// Visit describes a person's own command in a worker's tree. It gets the tree's sandbox, since what it
// runs there was written by the worker. The caller starts it, and then removes temp.
func Visit(spec Spec, argv []string) (visit proc.Spec, temp string, err error) {
	spec.Name = "visit-" + rand.Text()[:6]
	k := &keeper{spec: spec, home: spec.Home, env: spec.Variables}
	// It does not get the tree's mark, which would have it ended with the worker's orphans.
	visit = proc.Spec{Argv: argv, Dir: spec.Tree, Env: k.confinedEnv(spec.All())}
	if err = os.MkdirAll(spec.temp(), 0o700); err == nil {
		visit.Sandbox = k.confineTo(spec.Tree)
	}
	return visit, spec.temp(), err
}
