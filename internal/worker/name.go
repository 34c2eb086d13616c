package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"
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

// numbered is the nth name that a key's workers are offered.
func numbered(key string, n int) string {
	if n == 1 {
		return sessionName(key)
	}
	return fmt.Sprintf("%s-%d", sessionName(key), n)
}

// ReadTaken finds the old branches and pins whose names a worker for the key must not reuse.
func (p *Pool) ReadTaken(ctx context.Context, key string, env proc.Env) (Taken, error) {
	repo, branches, like := p.Home.Project().Repo(env), git.BranchRef(branchPrefix), sessionName(key)+"*"
	var refs []git.Ref
	var listing errgroup.Group
	listing.Go(func() (err error) { // the brackets make a glob, which matches the branch "orch" but not all below it
		refs, err = repo.Refs(ctx, git.BranchRef("orc[h]"), branches+like, branches+like+"/**")
		return err
	})
	taken, err := pinned(ctx, repo, key)
	err = cmp.Or(listing.Wait(), err)
	for _, ref := range refs {
		if ref.Name == git.BranchRef("orch") {
			return nil, fault.New(fault.Usage, `the branch "orch" keeps git from making workers' branches, which are named orch/…`).
				Then("rename it: git branch -m orch NEW-NAME")
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(ref.Name, branches), "/")
		taken[strings.ToLower(name)] = true
	}
	return taken, err
}

// pinned asks for a key's names one by one, up to a stretch of free ones. To list pins, git would read every earlier worker's.
func pinned(ctx context.Context, repo git.Repo, key string) (Taken, error) {
	const stretch = 8
	taken := Taken{}
	for asked, last := 0, 0; asked < last+stretch; {
		var pins []string
		for n := asked + 1; n <= 4*(asked+stretch/2); n++ {
			pins = append(pins, pin(work.Worker{Session: numbered(key, n)}, "head"))
		}
		found, err := repo.Exist(ctx, pins)
		if err != nil {
			return taken, err
		}
		for _, exists := range found {
			if asked++; exists {
				taken[strings.ToLower(numbered(key, asked))], last = true, asked
			}
		}
	}
	return taken, nil
}

// Reserve gives a task its worker, named after its key, with a suffix if that is taken.
// No name is given twice, because agents keep their conversations by folder.
func (p *Pool) Reserve(tx *store.Tx, t *work.Task, taken Taken) (work.Worker, error) {
	for n := 1; ; n++ {
		t.Session = numbered(t.Key, n)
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
