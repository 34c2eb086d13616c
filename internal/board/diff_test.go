package board

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"orch/internal/git"
)

// patchOf has real git compare two sets of files. A name that ends in .sh is executable in the second.
func patchOf(t *testing.T, before, after map[string]string) git.Patch {
	t.Helper()
	repo := git.Repo{Dir: t.TempDir(), Env: []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}}
	var trees []string
	for side, files := range []map[string]string{before, after} {
		dir := t.TempDir()
		for name, text := range files {
			mode := os.FileMode(0o600)
			if side == 1 && strings.HasSuffix(name, ".sh") {
				mode = 0o700
			}
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), mode); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.Command("sh", "-ec", `git init -q 2>/dev/null; rm -f .git/index; git --work-tree="$0" add -A; git write-tree`, dir)
		cmd.Dir, cmd.Env = repo.Dir, repo.Env
		tree, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		trees = append(trees, strings.TrimSpace(string(tree)))
	}
	patch, err := repo.Patch(t.Context(), git.PatchRequest{From: trees[0], To: trees[1], Limit: diffBytes})
	if err != nil {
		t.Fatal(err)
	}
	return patch
}

// A comment names a line by its number, so each must be that of its text, wherever the diff is cut.
func TestDiffNumbersItsLines(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	awkward := []string{"", "@@ -1 +1 @@", "diff --git a/x b/x", "-- a/x", "++ b/x", `\ No newline at end of file`, "\t宽", "same"}
	before, after := map[string]string{}, map[string]string{}
	for i := range 12 {
		var old, now []string
		for n := range 40 {
			line := awkward[dice.IntN(len(awkward))]
			if n%2 == 0 {
				line = fmt.Sprint("line ", i, n)
			}
			roll := dice.IntN(16)
			if roll != 0 {
				old = append(old, line)
			}
			if roll != 1 {
				now = append(now, line)
			}
		}
		name := fmt.Sprint(i, []string{"", " b", `\"`, "\t宽"}[i%4])
		before[name], after[name] = strings.Join(old, "\n")+strings.Repeat("\n", i%2), strings.Join(now, "\n")+"\nlast"+strings.Repeat("\n", i%3%2)
	}
	whole, shown := patchOf(t, before, after).Text, ""
	for next := range strings.Lines(whole) {
		shown += next
		d := parseDiff(git.Patch{Text: shown, Next: min(len(shown), len(whole)-len(shown))})
		if d.Cut != (shown != whole) || !d.Cut && len(d.Files) != len(after) {
			t.Fatalf("got %d files for:\n%s", len(d.Files), shown)
		}
		for _, f := range d.Files {
			if _, known := after[f.Path]; !known {
				t.Fatalf("there is no file %q", f.Path)
			}
			for _, l := range f.Lines {
				side := after
				if l.Mark == "-" {
					side = before
				}
				if l.Mark != "@" && strings.Split(side[f.Path], "\n")[l.Number-1] != l.Text {
					t.Fatalf("%q has no line %+v", f.Path, l)
				}
			}
		}
	}
}

func TestDiffNamesEachKindOfChange(t *testing.T) {
	d := parseDiff(patchOf(t,
		map[string]string{"gone": "a\n", "old name": "moves\n", "my tool.sh": "true\n", "an image": "\x00a", "both.sh": "a\n", "old 宽.sh": "moves too\n"},
		map[string]string{`x\`: "x\n", "an empty file": "", "new name": "moves\n", "my tool.sh": "true\n", "an image": "\x00b", "both.sh": "b\n", `"quoted" 宽.sh`: "moves too\n"}))
	got := map[string]string{}
	for _, f := range d.Files {
		got[f.Path] = f.Note
	}
	want := map[string]string{
		"gone": "deleted", "an empty file": "new", "new name": "was old name", "my tool.sh": "mode changed", "an image": "binary", "both.sh": "mode changed",
		`"quoted" 宽.sh`: "was old 宽.sh", `"a/x\\" "b/x\\"`: "as git gives it",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
