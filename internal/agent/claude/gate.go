package claude

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"orch/internal/agent"
)

// A gate stands in for the person who would approve each tool. It catches a model
// that edits the user's checkout by mistake. It is no sandbox: the shell can write anywhere.
type gate struct{ tree, temp string }

func newGate(l agent.Launch) gate {
	return gate{tree: l.Dir, temp: cmp.Or(l.Env.Get("TMPDIR"), "/tmp")}
}

func (g gate) decide(call toolCall) json.RawMessage {
	d := hookOutput{Event: beforeTool, Decision: "allow", Reason: g.objection(call)}
	if d.Reason != "" {
		d.Decision = "deny"
	}
	return d.encode()
}

// objection says why the call may not run, or is "".
func (g gate) objection(call toolCall) string {
	var path string
	switch call.Name {
	case "Write", "Edit":
		path = call.Input.FilePath
	case "NotebookEdit":
		path = call.Input.NotebookPath
	default:
		return ""
	}
	full := path
	if !filepath.IsAbs(path) {
		full = filepath.Join(cmp.Or(call.Dir, g.tree), path)
	}
	if !strings.HasPrefix(path, "~/") && (within(g.tree, full) || within(g.temp, full)) {
		return ""
	}
	return fmt.Sprintf("%s is outside your worktree. Make the change under %s instead, and keep scratch files in %s.",
		path, g.tree, g.temp)
}

func within(dir, path string) bool {
	rel, err := filepath.Rel(resolve(dir), resolve(filepath.Clean(path)))
	return err == nil && filepath.IsLocal(rel)
}

// resolve follows the symlinks in a path, up to its first part that does not exist yet.
// It returns "" if it cannot, as in a loop.
func resolve(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved
	}
	// The error names the first part that is missing, with every link before it followed.
	missing, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return ""
	}
	return missing.Path
}
