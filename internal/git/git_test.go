package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

func outside(t *testing.T) Repo {
	dir := t.TempDir()
	return Repo{Dir: dir, Env: proc.Env{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}}
}

func TestBranchNamesAgreeWithGit(t *testing.T) {
	repo := outside(t)
	pieces := rapid.SampledFrom([]string{"a", "b", "c", "é", "/", ".", "-", "@", "{", ".lock", "HEAD", " ", "~", "*", `\`, "\t", "$"})
	rapid.Check(t, func(rt *rapid.T) {
		name := strings.Join(rapid.SliceOfN(pieces, 1, 4).Draw(rt, "name"), "")
		ours, theirs := CheckBranchName(name), repo.run(t.Context(), "check-ref-format", "--branch", name)
		if (ours == nil) != (theirs == nil) && name != "@" { // git takes that one to mean HEAD
			rt.Fatalf("%q: we say %v, and git says %v", name, ours, theirs)
		}
	})
}

func TestGitReadsTheConfigThatWeWrite(t *testing.T) {
	repo := outside(t)
	awkward := func(extra string) *rapid.Generator[string] {
		return rapid.StringOf(rapid.SampledFrom([]rune(`aB é."\#;=[] ` + extra)))
	}
	rapid.Check(t, func(rt *rapid.T) {
		want := Config{
			{Key: "filter." + awkward("").Draw(rt, "subsection") + ".clean", Value: awkward("\n\t").Draw(rt, "value")},
			{Key: "user.name", Value: awkward("").Draw(rt, "name")},
		}
		if err := os.WriteFile(filepath.Join(repo.Dir, ".gitconfig"), []byte(want.File()), 0o600); err != nil {
			rt.Fatal(err)
		}
		if got, err := repo.Config(t.Context()); err != nil || !slices.Equal(got, want) {
			rt.Fatalf("git read %q, %v", got, err)
		}
	})
}

func TestAFullDiskIsKnownInAnyLanguage(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	if err := outside(t).With("LANG=C.UTF-8", "LANGUAGE=de").stream(t.Context(), nil, full, "version"); !fault.Is(err, fault.BadDisk) {
		t.Errorf("got %v", err)
	}
}
