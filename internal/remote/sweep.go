package remote

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"orch/internal/launch"
	"orch/internal/proc"
	"orch/internal/store"
)

// reached notes that the place's site works, and has it swept of what a dead hub or a cut link left there.
func (p Place) reached() {
	p.all.mu.Lock()
	defer p.all.mu.Unlock()
	if p.all.reached[p.Launcher.Name] = true; p.state.swept {
		return
	}
	p.state.swept = true
	go func() {
		if _, err := p.sweep(context.Background()); err != nil {
			log.Printf("cannot look for unused places on %s: %v", p, err)
		}
	}()
}

// Sweep removes the places that nothing uses, from each launcher that the project has used, and counts them.
func (ps *Places) Sweep(ctx context.Context, env proc.Env) (removed int, err error) {
	used, err := store.Read(ps.DB, func(r *store.Reader) ([]string, error) {
		return store.All(r, store.Value[string], `SELECT DISTINCT launcher FROM worker WHERE launcher != ''`)
	})
	for _, launcher := range used {
		choices, _ := ps.Choices(env, launcher, "") // the user may be done with it
		for _, p := range choices {
			n, failure := p.sweep(ctx)
			removed, err = removed+n, errors.Join(err, failure)
		}
	}
	return removed, err
}

func (p Place) sweep(ctx context.Context) (removed int, err error) {
	var there []launch.Place
	err = p.ask(ctx, askPatience, func(ctx context.Context) (err error) {
		there, err = p.Site.List(ctx, p.Project)
		return err
	})
	for _, other := range there {
		if _, ok := launch.ParseID(other.ID()); !ok || other.Project != p.Project {
			continue
		}
		p.Place = other
		unlock := p.lock()
		used, failure := p.used()
		if !used && failure == nil {
			if failure = p.remove(ctx); failure == nil {
				removed++
			}
		}
		unlock()
		err = errors.Join(err, failure)
	}
	return removed, err
}

// used goes by the name alone, since two sites may be one machine, or share a home folder.
func (p Place) used() (bool, error) {
	var id int64
	if _, err := fmt.Sscanf(p.Name, "w%d", &id); err == nil {
		return store.Read(p.all.DB, func(r *store.Reader) (bool, error) {
			// One that the store does not know may hold the only copy of some work.
			return store.One(r, store.Value[bool], `SELECT NOT EXISTS (SELECT 1 FROM worker WHERE id = ? AND site = '')`, id)
		})
	}
	p.all.mu.Lock()
	defer p.all.mu.Unlock()
	return p.all.visits[p.Name] || !strings.HasPrefix(p.Name, "c"), nil
}
