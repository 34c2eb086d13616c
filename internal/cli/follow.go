package cli

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/work"
)

// refresh is how often the live display asks what the workers are doing.
const refresh = 500 * time.Millisecond

// followed is how a stretch of work came to rest.
type followed struct {
	api.Status
	interrupted bool
}

// followRun begins a whole Run, follows it, and prints how it ended.
func (a *app) followRun(ctx context.Context, begin func() (api.Begun, error)) error {
	end, err := a.follow(ctx, func() (api.Begun, error) {
		b, err := begin()
		b.Tasks = nil
		return b, err
	})
	if err != nil {
		return err
	}
	return a.summarise(end.Status, end, "orch resume "+end.Run.ID)
}

// followTasks begins some tasks and, if asked to wait, follows them.
func (a *app) followTasks(ctx context.Context, wait bool, begin func() (api.Begun, error)) error {
	if !wait {
		b, err := begin()
		if err != nil {
			return err
		}
		return a.finish(b, nil, func() { a.out.printf("Started %s.\nNext: orch status\n", work.List(b.Tasks)) })
	}
	end, err := a.follow(ctx, begin)
	if err != nil {
		return err
	}
	return a.summarise(end.Status, end, "")
}

// follow shows the progress of what begin starts, until it rests. On Ctrl-C it stops the workers first.
func (a *app) follow(ctx context.Context, begin func() (api.Begun, error)) (end followed, err error) {
	// Caught from before the work begins, so that no signal can leave it running unwatched.
	listening, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restore()
	begun, err := begin()
	if err != nil {
		return end, err
	}
	which := api.Selection{Run: begun.Run, Keys: begun.Tasks}

	view := newProgress(a.err)
	err = a.watch(listening, which, begun.After, view)
	view.close()
	if end.interrupted = listening.Err() != nil; end.interrupted {
		restore() // a second Ctrl-C just leaves
		a.err.printf("Stopping the workers and saving their work.\n")
		_, err = client.Call(ctx, a.client(), api.Pause, "", which)
	}
	if err != nil {
		return end, err
	}

	if end.Status, err = call(ctx, a, api.GetStatus, api.RunRef{Run: which.Run}); len(which.Keys) > 0 {
		end.Tasks = slices.DeleteFunc(end.Tasks, func(t work.Task) bool { return !slices.Contains(which.Keys, t.Key) })
		end.Workers = slices.DeleteFunc(end.Workers, func(w work.Worker) bool {
			return !slices.ContainsFunc(end.Tasks, func(t work.Task) bool { return t.Session == w.Session })
		})
	}
	return end, err
}

func (a *app) watch(ctx context.Context, which api.Selection, after int64, view *progress) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if view.live {
		status, err := call(ctx, a, api.GetStatus, api.RunRef{Run: which.Run})
		if err != nil {
			return err
		}
		view.begin(status.Tasks, which.Keys)
		go a.animate(ctx, which.Run, view)
	}
	for {
		p, err := call(ctx, a, api.Follow, api.FollowRequest{Selection: which, After: after})
		view.add(p.Events)
		if err != nil || p.Settled {
			return err
		}
		after = cmp.Or(p.Next, after)
	}
}

func (a *app) animate(ctx context.Context, run string, view *progress) {
	tick := time.NewTicker(refresh)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			live, _ := call(ctx, a, api.ListWorkers, api.WorkersRequest{Run: run, Live: true})
			view.tick(live.Workers)
		case <-ctx.Done():
			return
		}
	}
}
