package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"orch/internal/config"
	"orch/internal/gate"
	"orch/internal/keeper"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
	"orch/internal/worktree"
)

const (
	// worthwhile is the number of files below which a checkout takes no longer than the rest of a start.
	worthwhile = 500
	// spareRoom is the disk that stays free for real work, beyond what a worker needs to start.
	spareRoom = 2 << 30
)

// stock is what the hub knows of the workers to come. It is in no store, since it holds an environment.
type stock struct {
	mu      sync.Mutex
	like    *work.Job          // what they are expected to be like, or nil
	seats   []string           // the Chairs that may ask for one
	abandon context.CancelFunc // ends the making of a spare

	// Only restock touches these.
	pass   sync.Mutex
	small  map[string]bool // by target
	bytes  int64           // of the latest spare
	failed string          // the Kind and the commit of the latest that could not be made
	unfit  worktree.Kind   // the latest whose set-up could not be run ahead
}

// Expect has spares made for jobs like this one, while the seat is open or tasks are waiting.
func (p *Pool) Expect(like work.Job, seat string) {
	// A sample's figures must not rest on chance, and an old task says nothing of the next.
	if like.Policy.Trial != nil || like.Task.Reviews != 0 || like.Task.Attempts > 0 || launcherOf(like) != "" {
		return
	}
	// Only what every such job shares.
	like = work.Job{Policy: like.Policy, Env: like.Env, Task: work.Task{Target: like.Task.Target, Agent: cmp.Or(like.Task.Agent, like.Task.Seat, seat)}}
	p.stock.mu.Lock()
	defer p.stock.mu.Unlock()
	if p.stock.like = &like; seat != "" {
		p.stock.seats = append(p.stock.seats, seat)
	}
	p.DB.Notify(store.Workers)
}

// demand returns what the next workers are expected to be like, and how many spares to keep for them.
func (p *Pool) demand() (like *work.Job, count int, err error) {
	p.stock.mu.Lock()
	p.stock.seats = slices.DeleteFunc(p.stock.seats, func(seat string) bool { return !p.Seated(seat) })
	like, seated := p.stock.like, len(p.stock.seats) > 0
	p.stock.mu.Unlock()
	if like == nil || seated {
		return like, allowed(like), nil
	}
	count, err = store.Read(p.DB, func(r *store.Reader) (int, error) {
		return store.One(r, store.Value[int], `SELECT count(*) FROM (SELECT 1 FROM task INDEXED BY task_open
			WHERE `+store.Unended+` AND state IN ('waiting', 'ready') AND NOT held AND session = '' LIMIT ?)`, allowed(like))
	})
	return like, count, err
}

func allowed(like *work.Job) int {
	switch {
	case like == nil:
		return 0
	case like.Policy.Spares != nil:
		return *like.Policy.Spares
	}
	return work.DefaultSpares
}

// restock discards the spares that are of no more use, and makes one if more are wanted.
func (p *Pool) restock(ctx context.Context) (next again, err error) {
	p.stock.pass.Lock()
	defer p.stock.pass.Unlock()
	making, abandon := context.WithCancel(ctx)
	defer abandon()
	p.stock.mu.Lock()
	p.stock.abandon = abandon
	p.stock.mu.Unlock()

	if starting, err := store.Read(p.DB, anyStarting); starting || err != nil {
		return next, err
	}
	like, wanted, err := p.demand()
	if err != nil {
		return next, err
	}
	spares, err := p.weed(func(work.Spare) bool { return like != nil && (allowed(like) == 0 || !hasRoom(p.Home, *like, 0)) })
	if len(spares) > 0 {
		next.after = max(time.Until(time.Unix(spares[0].Made, 0).Add(worktree.SpareLife)), time.Second)
	}
	if err != nil || wanted == 0 || len(spares) == 0 && !p.worthMaking(ctx, *like) {
		return next, err
	}
	r, err := p.readRecipe(ctx, *like)
	if err == nil {
		spares, err = p.weed(func(s work.Spare) bool { return !p.serves(ctx, s, r) })
	}
	attempt := fmt.Sprint(r.start.Kind, r.start.Commit)
	if err != nil || len(spares) >= wanted || attempt == p.stock.failed || !hasRoom(p.Home, *like, p.stock.bytes) {
		return next, err
	}
	if err = p.makeSpare(making, r); making.Err() != nil {
		return next, nil // it is no longer wanted
	} else if err != nil && !keeper.Died(err) {
		p.stock.failed = attempt
	}
	return again{after: time.Millisecond}, err
}

// worthMaking reports whether a spare would save a job any time. One that the user has asked for is.
func (p *Pool) worthMaking(ctx context.Context, job work.Job) bool {
	if job.Policy.Spares != nil || keeper.RunsAhead(job.Policy) {
		return true
	}
	small, known := p.stock.small[job.Task.Target]
	if !known {
		repo := p.Home.Project().Repo(job.Env)
		tip, err := Tip(ctx, repo, job)
		if err != nil {
			return false
		}
		files, _ := repo.Entries(ctx, tip)
		small = len(files) < worthwhile
		p.stock.small[job.Task.Target] = small
	}
	return !small
}

// hasRoom reports whether the gates would let a worker start even with a tree of that size on the disk, and room to spare.
func hasRoom(home project.Home, job work.Job, bytes int64) bool {
	user, err := config.ReadUser(job.Env)
	_, wait := gate.Launch{Settings: gate.Settings{MinDisk: user.Gates.MinDisk + spareRoom + uint64(bytes)}, State: home.Shared()}.Admit()
	return err == nil && wait == nil
}

// weed discards the free spares that are expired, half-made or unwanted, and returns the rest.
// One that a queued worker has been given still counts, so that a long queue does not fill the disk.
func (p *Pool) weed(unwanted func(work.Spare) bool) (left []work.Spare, err error) {
	spares, err := store.Read(p.DB, (*store.Reader).Spares)
	for _, s := range spares {
		spent := time.Since(time.Unix(s.Made, 0)) >= worktree.SpareLife
		if s.Session != "" {
			w, job, loadErr := p.loadWithJob(s.Session)
			err, spent = errors.Join(err, loadErr), spent || w.Head != "" || !job.Task.Busy() && job.Task.State != work.Waiting
		}
		if spent || s.Session == "" && unwanted(s) {
			err = errors.Join(err, p.discard(s))
		} else {
			left = append(left, s)
		}
	}
	return left, err
}

// dropSpares discards the free spares, and makes no more until a seat opens or a worker starts.
func (p *Pool) dropSpares() error {
	p.stock.mu.Lock()
	if p.stock.like = nil; p.stock.abandon != nil {
		p.stock.abandon()
	}
	p.stock.mu.Unlock()
	p.stock.pass.Lock()
	defer p.stock.pass.Unlock()
	_, err := p.weed(func(work.Spare) bool { return true })
	return err
}
