// Package remote is the hub's side of places on other machines: it claims them, links to their keepers, and removes them.
package remote

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"orch/internal/awake"
	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/launch"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
)

const (
	// claimPatience bounds a claim, which may have to send orch itself.
	claimPatience = 10 * time.Minute
	// askPatience bounds any other call to a site.
	askPatience = time.Minute
	// outage is how long a claim is tried again at a launcher that has worked, as while a laptop wakes.
	outage = 5 * time.Minute
	// dials is how many connections to one site are being set up at once. sshd drops some beyond ten.
	dials = 8
)

// Places holds the project's places.
type Places struct {
	DB   *store.DB
	Home project.Home

	mu      sync.Mutex
	sites   map[[2]string]*siteState // by launcher and site
	reached map[string]bool          // launchers
	crowded map[string]chan struct{} // by launcher; see Crowded
	visits  map[string]bool          // the names of places that have no worker, while they are in use
	names   sync.Map                 // a mutex for each name, held to claim or remove a place
}

type siteState struct {
	cache, dials chan struct{}
	swept        bool
	failed       time.Time // when a claim last did
}

// Place is one place, which need not exist.
type Place struct {
	launch.Place
	Launcher launch.Launcher
	Site     launch.Site

	all   *Places
	state *siteState
}

func (p Place) String() string { return work.Where(p.Launcher.Name, p.Site.Name) }

// NameOf names a worker's place. It is the same each time, since agents keep their conversations by folder.
func NameOf(w work.Worker) string { return fmt.Sprint("w", w.ID) }

// Choices returns a place of that name at each site of a launcher, as the user who has env has configured it.
// Those at which a claim has lately failed come last.
func (ps *Places) Choices(env proc.Env, launcher, name string) ([]Place, error) {
	user, err := config.ReadUser(env)
	if err != nil {
		return nil, err
	}
	l, err := user.Launcher(launcher)
	if err != nil {
		return nil, err
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.sites == nil {
		ps.sites, ps.reached, ps.visits = map[[2]string]*siteState{}, map[string]bool{}, map[string]bool{}
	}
	var sound, doubtful []Place
	for _, site := range l.Sites(ps.Home.Binary(), env) {
		key := [2]string{launcher, site.Name}
		if ps.sites[key] == nil {
			ps.sites[key] = &siteState{cache: make(chan struct{}, 1), dials: make(chan struct{}, dials)}
		}
		p := Place{launch.Place{Project: filepath.Base(ps.Home.Runtime), Name: name}, l, site, ps, ps.sites[key]}
		if time.Since(p.state.failed) > askPatience {
			sound = append(sound, p)
		} else {
			doubtful = append(doubtful, p)
		}
	}
	return append(sound, doubtful...), nil
}

// Doubtful reports whether a claim at its site has lately failed.
func (p Place) Doubtful() bool {
	p.all.mu.Lock()
	defer p.all.mu.Unlock()
	return time.Since(p.state.failed) <= askPatience
}

// Of returns the place that a worker has.
func (ps *Places) Of(env proc.Env, w work.Worker) (Place, error) {
	choices, err := ps.Choices(env, w.On, NameOf(w))
	if i := slices.IndexFunc(choices, func(p Place) bool { return p.Site.Name == w.Site }); i >= 0 {
		return choices[i], nil
	} else if err == nil {
		err = fault.New(fault.InvalidConfig, "the launcher %s no longer has %s", w.On, w.Site)
	}
	return Place{}, err
}

// ask makes one call to the site, when it has room for another.
func (p Place) ask(ctx context.Context, patience time.Duration, call func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case p.state.dials <- struct{}{}:
		defer func() { <-p.state.dials }()
	case <-ctx.Done():
		return ctx.Err()
	}
	limited, cancel := awake.WithTimeout(ctx, patience)
	defer cancel()
	err := call(limited)
	if err != nil && awake.Expired(limited) {
		return fault.New(fault.Unreachable, "%s did not answer within %s", p, patience)
	}
	return err
}

func (p Place) lock() (unlock func()) {
	mu, _ := p.all.names.LoadOrStore(p.Name, &sync.Mutex{})
	mu.(*sync.Mutex).Lock()
	return mu.(*sync.Mutex).Unlock
}

// Claim has a keeper started in the place. The store must already say that its worker has it.
func (p Place) Claim(ctx context.Context, job work.Job) error {
	within := 2*launch.Linger + job.Definition.Timeout*time.Duration(job.Task.MaxAttempts)
	return p.change(ctx, func(ctx context.Context) error {
		return p.Site.Claim(ctx, launch.Claim{Place: p.Place, Task: job.Task.Key, Attempt: job.Task.Attempts + 1, Within: within})
	})
}

// Clear goes before a Claim. It removes a place of that name that was given up, since the work has moved on from it.
func (p Place) Clear(ctx context.Context) error {
	return p.change(ctx, func(ctx context.Context) error { return p.Site.Remove(ctx, p.Place) })
}

// change makes one step of a claim, and holds its failure against the site.
func (p Place) change(ctx context.Context, step func(context.Context) error) error {
	defer p.lock()()
	err := p.ask(ctx, claimPatience, step)
	if err != nil {
		p.all.mu.Lock()
		defer p.all.mu.Unlock()
		if p.state.swept = false; ctx.Err() == nil { // it may have acted all the same
			p.state.failed = time.Now()
		}
	}
	return err
}

// Persist calls try until it has claimed a place. It gives up at once on a launcher that has yet to work, since that is most likely set up wrongly.
// It waits for room for as long as that takes.
func (ps *Places) Persist(ctx context.Context, launcher string, tell func(launch.State), try func() error) error {
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		err := ps.outlast(ctx, launcher, tell, try)
		full, is := errors.AsType[*launch.NoRoom](err)
		if !is {
			return err
		}
		if tell(launch.State{Phase: launch.Pending, Cause: full.Cause, Full: true}); proc.Within(pause, ctx.Done()) {
			return ctx.Err()
		}
	}
}

// outlast calls try until the launcher answers, or its outage has lasted too long.
func (ps *Places) outlast(ctx context.Context, launcher string, tell func(launch.State), try func() error) error {
	trying, cancel := awake.WithTimeout(ctx, outage)
	defer cancel()
	for pause := time.Second; ; pause = min(2*pause, 30*time.Second) {
		err := try()
		ps.mu.Lock()
		reached := ps.reached[launcher]
		ps.mu.Unlock()
		if !reached || !fault.Is(err, fault.Unreachable) {
			return err
		}
		if tell(launch.State{Phase: launch.Unreachable, Cause: err.Error()}); proc.Within(pause, trying.Done()) {
			return errors.Join(err, ctx.Err())
		}
	}
}

// Unclaimed is the error after a claim at each site has failed.
func Unclaimed(launcher string, failures []error) error {
	first := fault.From(failures[0])
	var all []string
	for _, err := range failures {
		if _, full := errors.AsType[*launch.NoRoom](err); full {
			return err
		}
		all = append(all, err.Error())
	}
	return fault.New(fault.Unreachable, "the launcher %s has no place for it: %s", launcher, work.List(all)).Then("%s", first.Next)
}

// State asks the site how the place stands.
func (p Place) State(ctx context.Context) (s launch.State) {
	if err := p.ask(ctx, askPatience, func(ctx context.Context) error { s = p.Site.State(ctx, p.Place); return nil }); err != nil {
		return launch.State{Phase: launch.Unreachable, Cause: err.Error()}
	}
	return s
}

// Remove deletes the place. If that fails, a later sweep does it.
func (p Place) Remove(ctx context.Context) {
	defer p.lock()()
	if err := p.remove(ctx); err != nil {
		log.Printf("cannot remove the place %s on %s yet: %v", p.Name, p, err)
		p.all.mu.Lock()
		defer p.all.mu.Unlock()
		p.state.swept = false
	}
}

func (p Place) remove(ctx context.Context) error {
	return p.ask(ctx, askPatience, func(ctx context.Context) error { return p.Site.Remove(ctx, p.Place) })
}

func (p Place) far() keeper.Far {
	if p.Site.Shared {
		return keeper.Far{Launcher: p.Launcher, Cache: p.state.cache}
	}
	return keeper.Far{Launcher: p.Launcher, Cache: make(chan struct{}, 1)}
}
