package radar

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/store"
	"orch/internal/work"
	"orch/internal/worktree"
)

// mostMerges bounds the new merges of one look. Their number can be the square of the workers'.
const mostMerges = 200

// A side is one worker's unlanded work.
type side struct {
	job    work.Job
	worker work.Worker

	tip          string
	mine, target footprint              // what it changed, and what its target did, since its base
	commit       func() (string, error) // its work as it stands, in the look's objects, or "" if that is too large
}

func readSides(r *store.Reader, where string) (sides []*side, err error) {
	workers, err := r.Workers(where + ` AND head != '' ORDER BY id`)
	for _, w := range workers {
		job, err := r.Job(w.Task)
		if err != nil {
			return nil, err
		}
		// In a trial, no word from orch may help a worker.
		if job.Task.Target != "" && !job.Definition.ReadOnly && job.Policy.Trial == nil {
			sides = append(sides, &side{job: job, worker: w})
		}
	}
	slices.SortFunc(sides, func(a, b *side) int { return int(a.job.Task.ID - b.job.Task.ID) })
	return sides, err
}

// hasLeft reports whether the work has landed or ended since it was read, and brings its task up to date.
func (s *side) hasLeft(r *store.Reader) bool {
	t, err := r.Task(s.job.Task.ID)
	s.job.Task = t
	return err != nil || t.Queued || !t.State.Active() && t.State != work.Accepted
}

// A look is one search for conflicts. What it imports and merges goes to a folder of its own, and never into the project.
type look struct {
	*Radar
	project git.Repo
	link    func() (*keeper.Link, error) // to a keeper with no tree of its own, so that no worker is held up
	bench   func() (git.Repo, error)

	mu     sync.Mutex
	merges int
}

func (r *Radar) predict(ctx context.Context, sides []*side) ([]clash, error) {
	if r.memory.age(); len(sides) == 0 {
		return nil, nil
	}
	job := sides[0].job
	if job.Env == nil {
		job.Env = os.Environ()
	}
	l := &look{Radar: r, project: r.Home.Project().In(job.Policy.Checkout, job.Env)}
	var link *keeper.Link
	var objects string
	l.link = sync.OnceValues(func() (_ *keeper.Link, err error) {
		link, err = r.Launcher.Start(ctx, keeper.Spec{Home: r.Home, Name: "radar", Variables: keeper.Variables{Env: job.Env}}, nil)
		return link, err
	})
	l.bench = sync.OnceValues(func() (_ git.Repo, err error) {
		if err = os.MkdirAll(r.scratch(), 0o700); err == nil {
			objects, err = os.MkdirTemp(r.scratch(), "")
		}
		if err != nil {
			return git.Repo{}, err
		}
		err = errors.Join(os.Mkdir(filepath.Join(objects, "info"), 0o700),
			os.WriteFile(filepath.Join(objects, "info", "alternates"), []byte(filepath.Join(r.Home.CommonDir, "objects")+"\n"), 0o600))
		return worktree.Timeless(l.project).With("GIT_OBJECT_DIRECTORY=" + objects), err
	})
	defer func() {
		if os.RemoveAll(objects); link != nil {
			link.Close()
		}
	}()

	sides, err := l.measure(ctx, sides)
	if err != nil {
		return nil, err
	}
	clashes := suspects(sides)
	inParallel(clashes, func(i int) { l.try(ctx, &clashes[i]) })
	return slices.DeleteFunc(clashes, func(c clash) bool { return len(c.files) == 0 }), ctx.Err()
}

func inParallel[T any](items []T, each func(i int)) {
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i := range items {
		group.Go(func() error { each(i); return nil })
	}
	_ = group.Wait()
}

// measure takes the footprints. It drops a side that nothing could conflict with, or whose tree or target has gone.
func (l *look) measure(ctx context.Context, sides []*side) ([]*side, error) {
	tips, company := map[string]string{}, map[string]int{}
	for _, s := range sides {
		target := s.job.Task.Target
		if company[target]++; company[target] == 1 {
			tip, err := l.project.Resolve(ctx, git.BranchRef(target))
			if tips[target] = tip; err != nil {
				return nil, err
			}
		}
		s.tip = tips[target]
	}
	measured := make([]*side, len(sides))
	inParallel(sides, func(i int) {
		if s := sides[i]; s.tip != "" && (s.tip != s.worker.Base || company[s.job.Task.Target] > 1) && l.footprints(ctx, s) == nil {
			measured[i] = s
		}
	})
	return slices.DeleteFunc(measured, func(s *side) bool { return s == nil }), nil
}

func (l *look) footprints(ctx context.Context, s *side) (err error) {
	if s.target, err = l.between(ctx, s.worker.Base, s.tip); err != nil {
		return err
	}
	if sealed := s.job.Task.Commit; s.job.Task.State == work.Accepted { // that is what would land, whatever its tree holds
		s.commit = func() (string, error) { return sealed, nil }
		s.mine, err = l.between(ctx, s.worker.Base, sealed)
		return err
	}
	var link *keeper.Link
	if s.worker.On == "" {
		link, err = l.link()
	} else if link = l.FarLink(s.worker); link == nil {
		err = keeper.ErrGone
	}
	if err != nil {
		return err
	}
	tree := keeper.Comparison{Tree: s.worker.Path, Tip: s.worker.Base}
	changes, err := keeper.Touched.Call(ctx, link.Peer, tree)
	s.mine = newFootprint(changes)
	s.commit = sync.OnceValues(func() (string, error) {
		sketch, err := keeper.Sketch.Call(ctx, link.Peer, tree)
		if err != nil || !git.IsID(sketch.Commit) {
			return "", err
		}
		bench, err := l.bench()
		if err != nil {
			return "", err
		}
		return sketch.Commit, bench.Unpack(ctx, bytes.NewReader(sketch.Pack))
	})
	return err
}

func (l *look) between(ctx context.Context, from, to string) (footprint, error) {
	return l.memory.footprints.recall(from+to, func() (footprint, error) {
		if from == to {
			return footprint{}, nil
		}
		changes, err := l.project.Diff(ctx, from, to)
		return newFootprint(changes), err
	})
}

// suspects lists the sides whose footprints meet, those with a target first.
func suspects(sides []*side) (clashes []clash) {
	for _, a := range sides {
		if at := a.mine.meets(a.target); at != nil {
			clashes = append(clashes, clash{a: a, files: at})
		}
	}
	for i, a := range sides {
		for _, b := range sides[i+1:] {
			if at := a.mine.meets(b.mine); at != nil && a.job.Task.Target == b.job.Task.Target {
				clashes = append(clashes, clash{a: a, b: b, files: at})
			}
		}
	}
	return clashes
}

// try merges a suspect's sides, and leaves it only the files that really conflict.
func (l *look) try(ctx context.Context, c *clash) {
	files, err := l.merge(ctx, *c)
	if c.untried = err != nil; c.untried {
		return
	}
	// Of two sides with different bases, one carries the target's changes. A conflict with those is not between the two.
	c.files = slices.DeleteFunc(slices.Clone(files), func(name string) bool {
		return c.b != nil && (c.a.target.files[name] || c.b.target.files[name]) && (!c.a.mine.files[name] || !c.b.mine.files[name])
	})
}

var errTooMuch = errors.New("too much to merge")

func (l *look) merge(ctx context.Context, c clash) ([]string, error) {
	ours, err := c.a.commit()
	theirs := c.a.tip
	if err == nil && c.b != nil {
		theirs, err = c.b.commit()
	}
	if err != nil || ours == "" || theirs == "" {
		return nil, errors.Join(err, errTooMuch)
	}
	return l.memory.merges.recall(ours+theirs, func() ([]string, error) {
		l.mu.Lock()
		l.merges++
		over := l.merges > mostMerges
		l.mu.Unlock()
		if over {
			return nil, errTooMuch
		}
		bench, err := l.bench()
		if err == nil && c.b == nil { // as a promote does, so that a rewritten target brings only its own changes
			theirs, err = bench.CommitTree(ctx, git.NewCommit{Tree: theirs + "^{tree}", Parents: []string{c.a.worker.Base}})
		}
		if err != nil {
			return nil, err
		}
		merged, err := bench.MergeTree(ctx, ours, theirs)
		return merged.Conflicts, err
	})
}
