package git

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// knowing returns a repository and its one commit, if this git has the setting.
func knowing(t *testing.T, setting string, init ...string) (Repo, string) {
	repo := outside(t).With("GIT_AUTHOR_NAME=A", "GIT_COMMITTER_NAME=A", "EMAIL=a@example.com")
	if known, _ := repo.output(t.Context(), "help", "--config"); !strings.Contains(known, setting) {
		t.Skipf("this git lacks %s", setting)
	}
	for _, args := range [][]string{append([]string{"init"}, init...), {"commit", "--allow-empty", "-m", "One"}} {
		if err := repo.run(t.Context(), args...); err != nil {
			t.Fatal(err)
		}
	}
	head, err := repo.Head(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return repo, head
}

func TestConfiguredHooksRunOnlyWithHooksOn(t *testing.T) {
	repo, head := knowing(t, "hook.<event>.enabled")
	ran := filepath.Join(t.TempDir(), "ran")
	hook := Config{{Key: "hook.mine.command", Value: "touch " + ran + "; true"}}
	for event := range strings.FieldsSeq("reference-transaction post-index-change post-checkout pre-commit prepare-commit-msg commit-msg post-commit") {
		hook = append(hook, Setting{Key: "hook.mine.event", Value: event})
	}
	if err := os.WriteFile(filepath.Join(repo.Dir, ".gitconfig"), []byte(hook.File()), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, repo.Hooks = range []bool{false, true} {
		for _, args := range [][]string{{"checkout", "-B", "other", head}, {"commit", "--allow-empty", "-m", "Two"}, {"update-ref", "refs/a", head}} {
			err := repo.run(t.Context(), args...)
			if did := os.Remove(ran) == nil; err != nil || did != repo.Hooks {
				t.Errorf("git %s with Hooks %t: one ran: %t, %v", args[0], repo.Hooks, did, err)
			}
		}
	}
}

func TestAReftableUpdateWaitsForALanding(t *testing.T) {
	repo, head := knowing(t, "reftable.lockTimeout", "--ref-format=reftable")
	other := make(chan error, 1)
	err := repo.UpdateRefsAfter("land", func() error {
		go func() { other <- repo.UpdateRefs("import", SetRef("refs/b", head)) }()
		time.Sleep(500 * time.Millisecond) // longer than git waits by itself
		return nil
	}, SetRef("refs/a", head))
	if waited := <-other; err != nil || waited != nil {
		t.Errorf("the landing: %v; the other: %v", err, waited)
	}
}

// These are what a git leaves that is killed as it compacts a reftable.
func TestAReftablesLocksAreCleared(t *testing.T) {
	gitDir := filepath.Join(t.TempDir(), "odd[name")
	repo := Repo{Journal: filepath.Join(gitDir, "orch")}
	if err := errors.Join(os.MkdirAll(repo.Journal, 0o700), os.Mkdir(filepath.Join(gitDir, "reftable"), 0o700)); err != nil {
		t.Fatal(err)
	}
	note, err := repo.noteLocks(nil)
	if err != nil {
		t.Fatal(err)
	}
	note.Close()
	for name, content := range map[string]string{"tables.list.lock": "0x01-0x02-a.ref\n", "0x01-0x01-b.ref.lock": ""} {
		if err := os.WriteFile(filepath.Join(gitDir, "reftable", name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if repo.ClearLocks(); len(Locks(gitDir)) > 0 {
		t.Errorf("these are left: %v", Locks(gitDir))
	}
}
