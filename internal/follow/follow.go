// Package follow stays with work until it rests: it shows progress, puts workers' questions, and says how it ended.
package follow

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/render"
	"orch/internal/tmux"
	"orch/internal/work"
)

// refresh is how often the live display asks what the workers are doing.
const refresh = 500 * time.Millisecond

// A Follower shows work to whoever started it.
type Follower struct {
	Client  *client.Client
	Err     *console.Screen
	Windows *tmux.Windows
	Folder  *Folder // for what a Run leaves, or nil
	Chair   bool    // who cannot answer while waiting here

	Deadline time.Duration
	Patience time.Duration // for an answer, while all workers wait for one and nobody can be asked
	Patient  bool          // the user has chosen that
}

// End is how a stretch of work came to rest.
type End struct {
	api.Status
	interrupted bool
	overdue     bool // by the deadline
	Description api.Description
	unanswered  []work.Message // the questions for which the wait was given up
	waiting     *fault.Error   // or the terminal-managed worker
}

// Run follows a whole Run, and then describes it and fills the Folder.
func (f *Follower) Run(ctx context.Context, begin func() (api.Begun, error)) (End, error) {
	end, err := f.Follow(ctx, begin)
	if err == nil && (end.Run.Base != "" || f.Folder != nil) {
		end.Description, err = client.Call(ctx, f.Client, api.Describe, "", api.RunRef{InRun: api.InRun{Run: end.Run.ID}})
	}
	if err == nil && f.Folder != nil {
		err = f.Folder.fill(ctx, f.Client, end.Status, end.Description)
	}
	return end, err
}

// Follow shows the progress of what begin starts, until it rests. On Ctrl-C it stops the workers first.
func (f *Follower) Follow(ctx context.Context, begin func() (api.Begun, error)) (end End, err error) {
	// Caught from before the work begins, so that no signal can leave it running unwatched.
	listening, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restore()
	if f.Deadline > 0 {
		var cancel context.CancelFunc
		listening, cancel = context.WithTimeout(listening, f.Deadline)
		defer cancel()
	}
	begun, err := begin()
	if err != nil {
		return end, err
	}
	render.Unseen(f.Err, begun.Unseen, "are in no worker's tree")
	which := api.Selection{InRun: api.InRun{Run: begun.Run}}
	if !begun.Whole {
		which.Keys = begun.Tasks
	}

	view := newProgress(f.Err)
	stopOpening := f.Windows.Follow(ctx, which, begun.After)
	left, err := f.watch(listening, which, begun.After, view)
	stopOpening()
	if view.close(); listening.Err() == nil {
		f.Err.Bell(f.Client.Env)
	}
	if end.unanswered = left.Questions; len(left.Waiting) > 0 {
		end.waiting = f.leftWaiting(ctx, left.Waiting[0])
	}
	end.overdue = errors.Is(listening.Err(), context.DeadlineExceeded)
	if end.interrupted = listening.Err() != nil; end.interrupted || f.Folder != nil && left.Asking {
		restore() // a second Ctrl-C just leaves
		f.Err.Printf("Stopping the workers and saving their work.\n")
		_, err = client.Call(ctx, f.Client, api.Pause, "", which)
	}
	if err != nil {
		return end, err
	}

	if end.Status, err = client.Call(ctx, f.Client, api.GetStatus, "", api.RunRef{InRun: which.InRun}); len(which.Keys) > 0 {
		end.Tasks = slices.DeleteFunc(end.Tasks, func(t work.Task) bool { return !slices.Contains(which.Keys, t.Key) })
		end.Spend = slices.DeleteFunc(end.Spend, func(s work.Spend) bool {
			key, _, _ := strings.Cut(s.Task, "-review")
			return !slices.Contains(which.Keys, s.Task) && !slices.Contains(which.Keys, key)
		})
		end.Mandates = slices.DeleteFunc(end.Mandates, func(m api.MandateView) bool {
			return !slices.ContainsFunc(end.Tasks, func(t work.Task) bool { return t.Mandate == m.ID })
		})
		end.Workers = slices.DeleteFunc(end.Workers, func(w work.Worker) bool {
			return !slices.ContainsFunc(end.Tasks, func(t work.Task) bool { return t.Session == w.Session })
		})
	}
	return end, err
}

// watch returns when the work rests, or with what waits for someone when it gives up on that.
func (f *Follower) watch(ctx context.Context, which api.Selection, after int64, view *progress) (left api.Progress, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if view.live {
		status, err := client.Call(ctx, f.Client, api.GetStatus, "", api.RunRef{InRun: which.InRun})
		if err != nil {
			return left, err
		}
		view.begin(status.Tasks, which.Keys)
		go f.animate(ctx, which.Run, view)
	}
	asking := &questions{view: view, patience: f.Patience, chosen: f.Patient, printed: map[work.MessageID]bool{}}
	if f.Chair {
		asking.patience = 0
	}

	news, failed := make(chan api.Progress), make(chan error, 1)
	go func() { failed <- f.relay(ctx, api.FollowRequest{Selection: which, After: after}, news) }()
	var rung work.MessageID
	for latest := (api.Progress{}); !latest.Settled; {
		select {
		case latest = <-news:
			view.add(latest.Events)
			if n := len(latest.Questions); n > 0 && latest.Questions[n-1].ID > rung && !latest.Chaired {
				rung = latest.Questions[n-1].ID
				f.Err.Bell(f.Client.Env)
			}
			asking.update(latest)
		case line, open := <-asking.lines:
			if reply, ok := asking.answer(line, open); ok {
				if _, err := client.Call(ctx, f.Client, api.Reply, "", reply); err != nil {
					f.Err.Printf("%s\n", err)
				}
			}
		case <-asking.expired:
			return latest, nil
		case err := <-failed:
			return left, err
		}
	}
	return left, nil
}

// relay sends each batch of progress as the hub has it, until ctx ends.
func (f *Follower) relay(ctx context.Context, req api.FollowRequest, news chan<- api.Progress) error {
	for {
		p, err := client.Call(ctx, f.Client, api.Follow, "", req)
		if err != nil {
			return err
		}
		req.After = p.Next
		select {
		case news <- p:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (f *Follower) animate(ctx context.Context, run string, view *progress) {
	tick := time.NewTicker(refresh)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			live, _ := client.Call(ctx, f.Client, api.ListWorkers, "", api.WorkersRequest{Run: run, Live: true, Fast: true})
			view.tick(live.Workers)
		case <-ctx.Done():
			return
		}
	}
}

// leftWaiting is the error for a terminal-managed worker on which a command has stopped waiting.
func (f *Follower) leftWaiting(ctx context.Context, w api.Waiting) *fault.Error {
	message := render.Waiting(w.Session, w.Health)
	if s, err := client.Call(ctx, f.Client, api.UseTerminal, "", api.TerminalRequest{Session: w.Session}); err == nil && s.Text == "" {
		message += ". Its screen is blank."
	} else if err == nil {
		message += ". Its screen:\n" + console.TrimLineEnd(console.Indented("  │ ", s.Text))
	}
	return fault.New(fault.NeedsPerson, "%s", message).Then("%s", w.Next)
}
