package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"orch/internal/proc"
	"orch/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

// The tool gate and the advice go by Writable and readable, so those must say what the OS does.
func TestTheOSAgreesWithThePolicy(t *testing.T) {
	if _, err := Probe(); err != nil {
		t.Skip(err)
	}
	root := resolve(t.TempDir())
	var dirs []string
	for name := range strings.FieldsSeq("a a/a a/a/a a/b ab b b/a") {
		dirs = append(dirs, filepath.Join(root, name))
		if err := os.CopyFS(dirs[len(dirs)-1], os.DirFS("testdata")); err != nil {
			t.Fatal(err)
		}
	}
	some := rapid.SliceOfN(rapid.SampledFrom(dirs), 0, 2)
	rapid.Check(t, func(rt *rapid.T) {
		box := New(Policy{
			Own: some.Draw(rt, "own"), Shown: some.Draw(rt, "shown"), Write: some.Draw(rt, "write"), Read: some.Draw(rt, "read"),
			Sealed: some.Draw(rt, "sealed"), Private: some.Draw(rt, "private"), Foreign: some.Draw(rt, "foreign"), Secret: some.Draw(rt, "secret"),
		})
		var want, got strings.Builder
		for _, dir := range dirs {
			file := filepath.Join(dir, "file")
			want.WriteString(map[bool]string{true: "r"}[box.Readable(file)] + map[bool]string{true: "w"}[box.Writable(file)] + "\n")
		}
		_, err := proc.Run(t.Context(), proc.Spec{
			Argv: slices.Concat(proc.Shell(`for dir; do true < $dir/file && printf r; true >> $dir/file && printf w; echo; done`), []string{"sh"}, dirs),
			Env:  os.Environ(), Stdout: &got, Sandbox: box,
		})
		if err != nil || got.String() != want.String() {
			rt.Fatalf("%s allowed %q (%v), and the policy says %q", runtime.GOOS, got.String(), err, want.String())
		}
	})
}

func TestAFileReplacedInAnotherProject(t *testing.T) {
	if _, err := Probe(); err != nil || runtime.GOOS != "linux" {
		t.Skip("it takes Landlock")
	}
	other := resolve(t.TempDir())
	store, file := filepath.Join(other, ".git", "orch"), filepath.Join(other, "file")
	if err := os.MkdirAll(store, 0o700); err != nil {
		t.Fatal(err)
	}
	readLate := func(p Policy) (box *Box, said string) {
		var output strings.Builder
		box = New(p)
		run := func(argv ...string) error {
			_, err := proc.Run(t.Context(), proc.Spec{Argv: argv, Env: proc.Env(os.Environ()).With("LC_ALL=C"), Stdout: &output, Stderr: &output, Sandbox: box})
			return err
		}
		if err := errors.Join(run("true"), os.WriteFile(file+".new", []byte("text"), 0o600), os.Rename(file+".new", file),
			os.Chtimes(file, time.Time{}, time.Now()), run("cat", file)); err != nil {
			t.Fatal(err)
		}
		return box, output.String()
	}
	if box, said := readLate(Policy{Foreign: []string{store}}); !strings.Contains(box.Explain(said), fmt.Sprintf("{read: [%q]}", store)) {
		t.Errorf("cat said %q, and the advice is %q", said, box.Explain(said))
	}
	if _, said := readLate(Policy{Foreign: []string{store}, Read: []string{store}}); said != "text" {
		t.Errorf("with the advice taken, cat said %q", said)
	}
}

func TestProfilePassesPathsAsParameters(t *testing.T) {
	const odd = `/x/"; (allow default) "`
	args := New(Policy{Own: []string{odd}, Write: []string{"/w"}, Sealed: []string{"/w/repo"}}).Profile()
	profile := args[len(args)-1]
	if strings.Contains(profile, "/x/") || !slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "="+odd) }) {
		t.Errorf("the path is not only in a parameter: %q", args)
	}
	sealed, _, _ := strings.Cut(args[slices.IndexFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "=/w/repo") })], "=")
	if strings.Index(profile, `(deny file-write* (subpath (param "`+sealed+`")))`) < strings.Index(profile, "(allow file-write* (subpath (param") {
		t.Errorf("the checkout is not denied after its folder is allowed:\n%s", profile)
	}
}
