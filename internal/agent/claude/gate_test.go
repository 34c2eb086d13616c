package claude

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestGate(t *testing.T) {
	root := t.TempDir()
	g := gate{tree: filepath.Join(root, "tree"), temp: filepath.Join(root, "temp")}
	if err := errors.Join(
		os.Mkdir(g.tree, 0o755),
		os.Mkdir(g.temp, 0o755),
		os.Symlink("tree", filepath.Join(root, "alias")),
		os.Symlink("..", filepath.Join(g.tree, "up")),
		os.Symlink("../missing", filepath.Join(g.tree, "dangling")),
		os.Symlink("loop", filepath.Join(g.tree, "loop")),
	); err != nil {
		t.Fatal(err)
	}
	for path, allowed := range map[string]bool{
		"new/deep/file":     true,
		g.temp + "/file":    true,
		root + "/alias/new": true,
		"up/tree/file":      true,
		root + "/tree2/new": false,
		"new/../../file":    false,
		"up/file":           false,
		"dangling":          false,
		"loop":              false,
		"~/file":            false,
	} {
		for _, call := range []toolCall{
			{Name: "Write", Input: toolInput{FilePath: path}},
			{Name: "Edit", Input: toolInput{FilePath: path}},
			{Name: "NotebookEdit", Input: toolInput{NotebookPath: path}},
		} {
			if objection := g.objection(call); (objection == "") != allowed {
				t.Errorf("%s %s: objection %q, want allowed = %v", call.Name, path, objection, allowed)
			}
		}
		if objection := g.objection(toolCall{Name: "Read", Input: toolInput{FilePath: path}}); objection != "" {
			t.Errorf("Read %s: %s", path, objection)
		}
	}
}
