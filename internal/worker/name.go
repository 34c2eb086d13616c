package worker

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/proc"
	"orch/internal/store"
	"orch/internal/work"
	"orch/internal/worktree"
)

const (
	branchPrefix = "orch/"
	pinPrefix    = "refs/orch/workers/"
	savedPin     = "saved"
	sealedPin    = "sealed"
)

// Taken is the folded names of the sessions that the repository already has refs for.
type Taken map[string]bool

// sessionName makes a key into one folder's name that is plain to shells and build tools.
func sessionName(key string) string {
	name := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.L, unicode.M, unicode.N) || strings.ContainsRune("._-", r) {
			return r
		}
		return '-'
	}, norm.NFC.String(key))
	if strings.HasPrefix(name, "-") {
		return "task" + name
	}
	return name
}

// ReadTaken finds the old branches that a worker for the key must not reuse.
func (p *Pool) ReadTaken(ctx context.Context, key string, env proc.Env) (Taken, error) {
	branches, like := git.BranchRef(branchPrefix), sessionName(key)+"*"
	// The brackets make a glob, which matches the branch "orch" but not all below it.
	refs, err := p.Home.Project().Repo(env).Refs(ctx, git.BranchRef("orc[h]"), branches+like, branches+like+"/**", pinPrefix+like+"/*")
	taken := Taken{}
	for _, ref := range refs {
		if ref.Name == git.BranchRef("orch") {
			return nil, fault.New(fault.Usage, `the branch "orch" keeps git from making workers' branches, which are named orch/…`).
				Then("rename it: git branch -m orch NEW-NAME")
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(ref.Name, branches), pinPrefix), "/")
		taken[strings.ToLower(name)] = true
	}
	return taken, err
}

// Reserve gives a task its worker, named after its key, with a suffix if that is taken.
// No name is given twice, because agents keep their conversations by folder.
func (p *Pool) Reserve(tx *store.Tx, t *work.Task, taken Taken) (work.Worker, error) {
	name := sessionName(t.Key)
	t.Session = name
	for n := 2; ; n++ {
		folded := strings.ToLower(t.Session)
		used, err := store.One(tx.Reader, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM worker WHERE folded = ?)`, folded)
		if err != nil {
			return work.Worker{}, err
		}
		if !used && !taken[folded] && !slices.Contains([]string{work.FromChair, work.FromOperator, work.FromOrch}, folded) {
			w := work.Worker{
				Task: t.ID, Session: t.Session, State: work.WorkerQueued,
				Branch: branchPrefix + t.Session, Path: filepath.Join(p.Home.Trees(), t.Session),
			}
			if err := number(tx, *t, &w); err != nil {
				return w, err
			}
			if err := tx.AddWorker(&w, folded); err != nil {
				return w, err
			}
			return w, tx.SaveTask(t)
		}
		t.Session = fmt.Sprintf("%s-%d", name, n)
	}
}

// number gives a new worker its number. If there is a spare it gets that one's, and its path, since set-up may have written both down.
func number(tx *store.Tx, t work.Task, w *work.Worker) error {
	if def, err := tx.Definition(t.ID); err != nil {
		return err
	} else if w.On = launcherOf(work.Job{Task: t, Definition: def}); w.On != "" {
		w.Number, err = tx.NextNumber()
		return err
	}
	spare, err := tx.ClaimSpare(w.Session, time.Now().Add(-worktree.SpareLife))
	if err == nil {
		w.Number, w.Path = spare.Number, spare.Path
	} else if errors.Is(err, store.ErrNoRow) {
		w.Number, err = tx.NextNumber()
	}
	return err
}

// pin is a ref that keeps one of a worker's commits from the user's `git gc`.
func pin(w work.Worker, name string) string { return pinPrefix + w.Session + "/" + name }
