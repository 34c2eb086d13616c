package project

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"orch/internal/proc"
)

// FarPrefix begins the name of each folder that is kept for another machine's hub.
const FarPrefix = "far-"

// FarHome returns the folders of a place that another machine's hub has here. They lie beside
// those of this user's own projects, so the sandbox hides each from the rest. Its CommonDir
// is the cache of objects, which all places of the project share.
func FarHome(env proc.Env, project, id string) (Home, error) {
	shared, err := XDG(env, "XDG_STATE_HOME", ".local/state")
	if err == nil {
		err = os.MkdirAll(shared, 0o700)
	}
	if err == nil {
		shared, err = filepath.EvalSymlinks(shared) // agents report paths with symlinks resolved
	}
	if err != nil {
		return Home{}, fmt.Errorf("orch has no place for worktrees there: %w", err)
	}
	h := Home{CommonDir: filepath.Join(shared, FarPrefix+project+".git"), State: filepath.Join(shared, FarPrefix+id)}
	h.Runtime = filepath.Join(cmp.Or(env.Get("ORCH_RUNTIME_DIR"), "/tmp"), fmt.Sprintf("orch-%d", os.Getuid()), fmt.Sprintf("%.6x", sha256.Sum256([]byte(h.State))))
	return h, nil
}
