package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/keeper"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
	"orch/internal/worktree"
)

// kindOf returns the Kind of a job's tree.
func (p *Pool) kindOf(job work.Job, source worktree.Source) worktree.Kind {
	known := ""
	if keeper.RunsAhead(job.Policy) {
		known = fmt.Sprint(keeper.SetupOf(job.Policy).Known, p.Launcher.Sandbox(job.Env))
	}
	return worktree.KindOf(source, job.Task.Target, job.Env, known)
}

// recipe is how a spare would be made now.
type recipe struct {
	job   work.Job
	start worktree.Start
}

func (r recipe) kind(setUp bool) string {
	if setUp {
		return r.start.Kind.SetUp
	}
	return r.start.Kind.Files
}

func (p *Pool) readRecipe(ctx context.Context, job work.Job) (r recipe, err error) {
	r.job = job
	if r.start, err = p.startOf(ctx, job); err != nil {
		return r, err
	}
	tip, err := Tip(ctx, p.Home.Project().Repo(job.Env), job)
	r.start.Commit, r.start.Base, r.start.Kind = tip, tip, p.kindOf(job, r.start.Source)
	return r, err
}

// serves reports whether a worker that started now could use a spare.
func (p *Pool) serves(ctx context.Context, s work.Spare, r recipe) bool {
	if s.Kind != r.kind(s.SetUp) || s.Base == r.start.Commit {
		return s.Kind == r.kind(s.SetUp)
	}
	changes, err := p.Home.Project().Repo(r.job.Env).Diff(ctx, s.Base, r.start.Commit)
	return err == nil && !worktree.Outdates(changes, s.SetUp, r.start.Inputs)
}

func (p *Pool) spareSpec(s work.Spare) keeper.Spec {
	name := filepath.Base(s.Path)
	return keeper.Spec{Home: p.Home, Name: fmt.Sprint("s", s.Number), Tree: s.Path, Lock: project.Lock(filepath.Join(p.Home.Runtime, name+".lock")), Background: true}
}

// discard ends a spare. If its worker has it in hand or has begun in it, the tree is left to that worker.
func (p *Pool) discard(s work.Spare) error {
	if err := p.DB.Write(func(tx *store.Tx) error { return tx.WithdrawSpare(s) }); errors.Is(err, store.ErrMoved) {
		return nil
	} else if err != nil {
		return err
	}
	if p.ours(work.Worker{Path: s.Path}) == nil {
		if err := p.abandon(s); err != nil {
			return err
		}
	}
	return p.DB.Write(func(tx *store.Tx) error { return tx.ForgetSpare(s) })
}

func (p *Pool) abandon(s work.Spare) error {
	defer p.DB.Notify(trashed)
	spec := p.spareSpec(s)
	if s.Session != "" {
		p.pruning.Lock() // or a prune would take this hold for its worker's
		defer p.pruning.Unlock()
		if p.take(s.Session) != nil {
			return nil
		}
		defer p.letGo(s.Session)
		if w, err := p.load(s.Session); err != nil || w.State.Live() {
			return err
		}
	} else if s.Made == 0 { // the keeper that was making it may have outlived its hub
		if err := keeper.EndAll(spec); err != nil {
			return err
		}
		_ = os.Remove(string(spec.Lock))
	}
	return worktree.At(s.Path, nil, nil).Abandon()
}

// makeSpare records a spare before it makes it, so that a later hub finds what a crash left.
func (p *Pool) makeSpare(ctx context.Context, r recipe) error {
	s := work.Spare{Path: filepath.Join(p.Home.Trees(), "tree-"+strings.ToLower(rand.Text()[:10])), Base: r.start.Commit}
	err := p.DB.Write(func(tx *store.Tx) (err error) {
		if s.Number, err = tx.NextNumber(); err != nil {
			return err
		}
		return tx.SaveSpare(s)
	})
	if err != nil {
		return err
	}
	made, err := p.fill(ctx, s, r)
	if made.Unfit != "" {
		log.Printf("spare trees are not set up ahead: %s", made.Unfit)
		p.stock.unfit = r.start.Kind
	}
	if err != nil || made.Unfit != "" {
		return errors.Join(err, p.discard(s))
	}
	s.Kind, s.SetUp, s.Made, p.stock.bytes = r.kind(made.SetUp), made.SetUp, time.Now().Unix(), made.Bytes
	return p.DB.Write(func(tx *store.Tx) error { return tx.SaveSpare(s) })
}

func (p *Pool) fill(ctx context.Context, s work.Spare, r recipe) (keeper.Stocked, error) {
	spec, prep := p.spareSpec(s), keeper.Preparation{Start: r.start}
	spec.Variables, spec.Checkout = p.Environ(r.job, work.Worker{Number: s.Number, Base: s.Base}), r.job.Policy.Checkout
	if keeper.RunsAhead(r.job.Policy) && r.start.Kind != p.stock.unfit {
		prep.Setup = keeper.SetupOf(r.job.Policy)
	}
	link, err := p.Launcher.Start(ctx, spec, nil)
	if err != nil {
		return keeper.Stocked{}, err
	}
	defer os.Remove(string(spec.Lock))
	defer link.Exit()
	return keeper.Stock.Call(ctx, link.Peer, prep)
}

// Spares lists the spares that are ready and free.
func (p *Pool) Spares() ([]api.Spare, error) {
	spares, err := store.Read(p.DB, (*store.Reader).Spares)
	ready := []api.Spare{}
	for _, s := range spares {
		if s.Session == "" && s.Made != 0 {
			ready = append(ready, api.Spare{Path: s.Path, Commit: s.Base, SetUp: s.SetUp, Bytes: worktree.Size(s.Path)})
		}
	}
	return ready, err
}

// DistrustSpares discards every spare. After a crash, which may have been the machine's, their files may not be whole.
func (p *Pool) DistrustSpares() error {
	spares, err := store.Read(p.DB, (*store.Reader).Spares)
	for _, s := range spares {
		err = errors.Join(err, p.discard(s))
	}
	return err
}
