package launch

import "orch/internal/proc"

// Local is the name of the launcher that is this machine.
const Local = "local"

// Launcher is one entry under `launchers` in the user's configuration.
type Launcher struct {
	Name string

	// Sites returns its sites. orch is this hub's binary. env is the caller's, for the transport's own
	// programs here; none of it may reach the far side.
	Sites func(orch string, env proc.Env) []Site

	Env         []string // the names of the caller's variables that do go there
	Includes    bool     // so do the uncommitted files that a tree gets here
	LocalChecks bool     // its tasks are checked on this machine
	Unsandboxed bool
}
