package toolgate

import (
	"os"
	"strings"
	"testing"

	"orch/internal/work"
)

func folders(t testing.TB) Gate {
	t.Helper()
	root := links{}.resolve(t.TempDir())
	for _, dir := range []string{"tree/src", "tree/.git", "temp", "home/.agent", "cache", "out/deep"} {
		if err := os.MkdirAll(root+"/"+dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{
		"alias": "tree", "tree/src/out": "../../out/deep", "tree/src/dangling": root + "/out/new", "tree/src/loop": "loop",
		"tree/src/up": "../README", "tree/src/git": "../.git", "temp/agent": "../home/.agent", "temp/src": "../tree/src",
	} {
		if err := os.Symlink(target, root+"/"+link); err != nil {
			t.Fatal(err)
		}
	}
	return Gate{Tree: root + "/alias", Temp: root + "/temp", Home: root + "/home", Scope: []string{"src"},
		Settings: []string{root + "/home/.agent", root + "/tree/src/hooks.json"},
		Writable: func(path string) bool { return !work.Under(path, root+"/out") && work.Under(path, root) }}
}

func TestEdit(t *testing.T) {
	g := folders(t)
	expect := func(table, want string) {
		t.Helper()
		for _, path := range lines(table) {
			if got := g.Edit(g.Tree, path); (got == "") != (want == "") || !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", path, got, want)
			}
		}
	}
	expect("src/a.go ¦ ./src/new/deep/a.go ¦ ../temp/x ¦ ../temp/src/x ¦ ../cache/x ¦ "+g.Tree+"/src/x", "")
	expect("../out/x ¦ src/out/x ¦ src/dangling ¦ src/out/../x ¦ src/new/../out/x ¦ /x", "outside your worktree")
	expect("README ¦ src/up ¦ srcs/x ¦ .gitignore", "scope (src)")
	expect(".git ¦ .git/hooks/x ¦ src/git/config ¦ .GIT/config", "belongs to git")
	expect("~/.agent/x ¦ ../temp/agent/x ¦ src/hooks.json", "your own settings")
	expect("src/loop ¦ src/a\x00b", "cannot be followed")
	expect("", "names no file")

	g.ReadOnly, g.Writable = true, nil
	expect("src/a.go ¦ ../temp/src/x", "may change no file")
	expect("../temp/x", "")
	expect("../cache/x ¦ ~/x ¦ ../tree2/x", "outside your worktree")
	g.Temp += "/.."
	expect("src/a.go", "may change no file")
}

func TestCommandFollowsLinksToSettings(t *testing.T) {
	check(t, folders(t), `echo > $TMPDIR/agent/x ¦ cd ../temp/agent && touch x`, "your own settings")
}

func BenchmarkEdit(b *testing.B) {
	g := folders(b)
	for b.Loop() {
		if why := g.Edit(g.Tree, "src/new/a.go"); why != "" {
			b.Fatal(why)
		}
	}
}
