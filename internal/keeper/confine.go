package keeper

import (
	"path/filepath"
	"slices"
	"time"

	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/sandbox"
)

// temp is the private temp folder of the keeper's processes. Its path is short, since they put sockets there.
func (s Spec) temp() string { return s.file(".tmp") }

// policy is what any process in the tree may touch.
func (k *keeper) policy(tree string) sandbox.Policy {
	k.mu.Lock()
	home, env := k.home, k.env.Env
	k.mu.Unlock()
	p := k.spec.Sandbox.Policy(env, project.Private(home, env))
	p.Own = []string{tree, k.spec.temp()}
	p.Shown = []string{filepath.Dir(home.Binary()), filepath.Join(home.CommonDir, "objects")} // a trial's project lies among the Private
	p.Write = slices.Concat(sandbox.Caches(env, k.spec.Checkout), p.Write)
	p.Sealed, p.Locked, p.Foreign = project.Checkouts(home.CommonDir, k.spec.Checkout), []string{home.CommonDir}, home.Neighbours()
	if cache := env.Get(project.EnvCache); cache != "" {
		p.Own = append(p.Own, cache)
	}
	if k.worker != nil {
		p.Own, p.Shown = append(p.Own, k.spec.bell()), append(p.Shown, k.worker.promptFile, filepath.Join(k.spec.Records, AttachedDir))
	}
	return p
}

// confinement is a sandbox, or none if the user has turned it off or the machine has none.
type confinement struct{ box *sandbox.Box }

func (k *keeper) confine(policy func() sandbox.Policy) confinement {
	if _, err := sandbox.Probe(); err != nil || k.spec.Sandbox.Off {
		return confinement{}
	}
	return confinement{sandbox.New(policy())}
}

// confineTo returns a new sandbox for a tree, which knows the files that exist by now.
func (k *keeper) confineTo(tree string) confinement {
	return k.confine(func() sandbox.Policy { return k.policy(tree) })
}

func (c confinement) Confine(argv []string, start func([]string) error) error {
	if c.box == nil {
		return start(argv)
	}
	return c.box.Confine(argv, start)
}

func (c confinement) explain(output string) string {
	if c.box == nil {
		return ""
	}
	return c.box.Explain(output)
}

// confinedEnv points a process at its temp folder, and not at the user's keys and sessions unless they have allowed that.
func (k *keeper) confinedEnv(env proc.Env) proc.Env {
	if k.spec.Sandbox.Off {
		return env
	}
	return sandbox.Steer(env, k.spec.temp(), k.spec.Sandbox.Write)
}

func (k *keeper) confinement() confinement {
	k.mu.Lock()
	confined := k.confined
	k.mu.Unlock()
	return confined()
}

// restSoon lets go of the sandbox's rules once a burst of calls is over. The caller holds busy.
func (k *keeper) restSoon() {
	if k.rest != nil {
		k.rest.Stop()
	}
	if box := k.confinement().box; box != nil {
		k.rest = time.AfterFunc(500*time.Millisecond, box.Rest)
	}
}
