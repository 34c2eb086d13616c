package worker

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"orch/internal/keeper"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
)

// Survivors is what a new hub finds of the last one's workers.
type Survivors struct {
	Keepers bool // one is alive
	Lost    bool // one that was at work is not
}

// Recover links to the keepers that outlived the last hub. Call it before serving
// anyone, since a caller's role depends on knowing them.
func (p *Pool) Recover() (found Survivors, err error) {
	p.links, p.held = map[string]*keeper.Link{}, map[string]chan struct{}{}
	p.stock.small = map[string]bool{}
	live, err := store.Read(p.DB, func(r *store.Reader) ([]work.Worker, error) {
		return r.Workers(store.Live)
	})
	p.mu.Lock() // a keeper may forward a call at once
	defer p.mu.Unlock()
	links, failures := make([]*keeper.Link, len(live)), make([]error, len(live))
	var group errgroup.Group
	for i, w := range live {
		group.Go(func() error {
			if w.On == "" { // a far one is taken to live, and its Hold finds out
				links[i], failures[i] = p.Launcher.Attach(p.spec(w), p.mux(w))
			}
			return nil
		})
	}
	_ = group.Wait()
	for i, w := range live {
		if gone := errors.Is(failures[i], keeper.ErrGone); gone {
			found.Lost = found.Lost || w.State == work.WorkerWorking
		} else if found.Keepers = true; links[i] != nil {
			p.links[w.Session] = links[i]
		}
	}
	return found, err
}

// Keepers reports whether any worker has a keeper.
func (p *Pool) Keepers() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links) > 0
}

// Follow points the trees and their keepers at the repository's new place.
func (p *Pool) Follow(ctx context.Context, m project.Move) error {
	link, err := p.Launcher.Start(ctx, keeper.Spec{Home: p.Home, Name: "follow"}, nil)
	if err != nil {
		return err
	}
	defer link.Close()
	following := keeper.Following{Move: m}
	trees, _ := os.ReadDir(p.Home.Trees())
	for _, tree := range trees {
		if tree.IsDir() && !strings.HasPrefix(tree.Name(), ".") {
			following.Trees = append(following.Trees, filepath.Join(p.Home.Trees(), tree.Name()))
		}
	}
	p.mu.Lock()
	links := slices.Collect(maps.Values(p.links))
	p.mu.Unlock()
	for _, held := range links {
		if !held.Far() && held.Answers(ctx) {
			_, _ = keeper.Follow.Call(ctx, held.Peer, keeper.Following{Move: m})
		}
	}
	_, err = keeper.Follow.Call(ctx, link.Peer, following)
	return err
}

// recordsRetention is how long a pruned worker's transcript is kept.
const recordsRetention = 30 * 24 * time.Hour

// Forget removes the transcripts of workers that are pruned and have long been silent.
func (p *Pool) Forget(now time.Time) {
	folders, _ := os.ReadDir(p.Home.Records())
	for _, folder := range folders {
		w := work.Worker{Session: folder.Name()}
		if info, err := os.Stat(keeper.Transcript(p.Home, w.Session)); err != nil || now.Sub(info.ModTime()) < recordsRetention || p.take(w.Session) != nil {
			continue
		}
		if stored, err := p.load(w.Session); err == nil && stored.State == work.WorkerPruned {
			_ = os.RemoveAll(records(p.Home, w))
		}
		p.letGo(w.Session)
	}
}
