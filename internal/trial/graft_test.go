package trial

import (
	"maps"
	"os"
	"strings"
	"testing"

	"orch/internal/git"
	"orch/internal/plan"
	"orch/internal/proc"
	"orch/internal/project"
)

func TestGraft(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	l := Lab{Project: project.Project{CommonDir: dir + "/.git", Checkout: dir}, Env: proc.Env{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}}
	repo := git.Repo{Dir: dir, Env: l.Env}
	must(t, repo.Init(ctx, "sha1"))
	tree := func(layers ...map[string]string) string {
		var entries []git.Entry
		for _, layer := range layers {
			for name, text := range layer {
				e := git.Entry{Path: name, Mode: "100644"}
				if text != "" {
					var err error
					e.Object, err = repo.WriteBlob(ctx, text)
					must(t, err)
				}
				entries = append(entries, e)
			}
		}
		empty, err := repo.WriteTree(ctx)
		must(t, err)
		id, err := repo.Overlay(ctx, empty, entries)
		must(t, err)
		return id
	}
	base := map[string]string{
		"x.go": "base", "old_test.go": "base", "gone_test.go": "base", "spec/api.yaml": "base", "Makefile": "base", "justfile": "base", "run.sh": "base",
		"package.json": `{"scripts":{"test":"all"}}`,
	}
	sample := map[string]string{
		"x.go": "mine", "old_test.go": "weakened", "gone_test.go": "", "clash_test.go": "mine", "spec/api.yaml": "mine", "Makefile": "mine", "justfile": "mine",
		"run.sh": "mine", "GNUmakefile": "mine", ".npmrc": "mine", "package.json": `{"scripts":{"test":"mine"},"jest":{},"dependencies":{"a":"1"}}`,
	}
	solved := tree(base, map[string]string{"x.go": "solved", "x_test.go": "hidden", "spec/api.yaml": "solved"})
	after, err := list(ctx, repo, solved)
	must(t, err)
	x := examiner{bench{Lab: l}, Problem{Base: tree(base), Verifier: Verifier{From: solved, Run: "(make test) && sh ./run.sh"}}, []git.Entry{after["x_test.go"]}}

	grafted, err := x.graft(ctx, repo, tree(base, sample))
	must(t, err)
	entries, err := list(ctx, repo, grafted)
	must(t, err)
	got := map[string]string{}
	for name, e := range entries {
		text, err := repo.Blob(ctx, e.Object)
		must(t, err)
		got[name] = strings.Join(strings.Fields(text), "")
	}
	if want := map[string]string{
		"x.go": "mine", "spec/api.yaml": "mine", "justfile": "mine", "x_test.go": "hidden", "old_test.go": "base", "gone_test.go": "base", "Makefile": "base", "run.sh": "base",
		"package.json": `{"dependencies":{"a":"1"},"scripts":{"test":"all"}}`,
	}; !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestVerifierFor(t *testing.T) {
	for _, c := range []struct{ file, check, want string }{
		{"a/x_test.go", "make test", "go test ./a"},
		{"tests/test_x.py", "uv run python -m pytest -q", "uv run python -m pytest -q ./tests/test_x.py"},
		{"tests/test_x.py", "pytest | tee log", "pytest | tee log"},
		{"test/x.test.js", "npm test", "npm test"},
	} {
		if got := verifierFor([]git.Entry{{Path: c.file, Object: "1"}}, []plan.Check{{Run: c.check}}, nil); got != c.want {
			t.Errorf("for %s and %q, got %q", c.file, c.check, got)
		}
	}
}
