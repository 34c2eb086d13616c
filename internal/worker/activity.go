package worker

import (
	"context"
	"os"
	"sync"
	"time"

	"orch/internal/keeper"
	"orch/internal/proc"
	"orch/internal/store"
	"orch/internal/transcript"
	"orch/internal/work"
)

// activityGap keeps a worker that prints without end from costing the hub much.
const activityGap = 250 * time.Millisecond

// activities holds what each worker in a turn last did, by task.
type activities struct {
	mu     sync.Mutex
	latest map[int64]activity
}

type activity struct {
	text  string
	pulse int64 // the store's, just before
}

// TrackActivity keeps a worker's latest activity at hand until ctx ends. It wakes only when the transcript grows.
func (p *Pool) TrackActivity(ctx context.Context, link *keeper.Link, t work.Task) {
	defer p.setActivity(t.ID, "")
	path := keeper.Transcript(p.Home, t.Session)
	for {
		var size int64
		if info, err := os.Stat(path); err == nil {
			size = info.Size()
		}
		rest := activityGap / 10
		if entry, ok := transcript.Latest(path); ok && p.setActivity(t.ID, work.Headline(entry.Text, 200)) {
			rest = activityGap
		}
		if proc.Within(rest, ctx.Done()) {
			return
		}
		if link.Tail(ctx, size) != nil {
			return
		}
	}
}

// setActivity reports whether that was news.
func (p *Pool) setActivity(task int64, text string) bool {
	a := &p.activities
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.latest[task].text == text {
		return false
	}
	if a.latest == nil {
		a.latest = map[int64]activity{}
	}
	if a.latest[task] = (activity{text, p.DB.Pulse()}); text == "" {
		delete(a.latest, task)
	}
	p.DB.Notify(store.Anything)
	return true
}

// Activity says in a line what a task's worker last did in its turn, or "".
func (p *Pool) Activity(task int64) string {
	p.activities.mu.Lock()
	defer p.activities.mu.Unlock()
	return p.activities.latest[task].text
}

// ActiveSince lists the tasks whose Activity has changed since the store had the pulse.
func (p *Pool) ActiveSince(pulse int64) []int64 {
	p.activities.mu.Lock()
	defer p.activities.mu.Unlock()
	tasks := []int64{}
	for task, a := range p.activities.latest {
		if a.pulse >= pulse {
			tasks = append(tasks, task)
		}
	}
	return tasks
}
