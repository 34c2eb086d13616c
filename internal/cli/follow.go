package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/fault"
	"orch/internal/work"
)

// refresh is how often the live display asks what the workers are doing.
const refresh = 500 * time.Millisecond

// followed is how a stretch of work came to rest.
type followed struct {
	api.Status
	interrupted bool
	overdue     bool // by the deadline
	description api.Description
	unanswered  []work.Message // the questions for which the wait was given up
	waiting     *fault.Error   // or the terminal-managed worker
}

// followRun begins a plan or a Run, follows it, and prints how it ended.
func (a *app) followRun(ctx context.Context, begin func() (api.Begun, error)) error {
	if err := a.makeOut(); err != nil {
		return err
	}
	end, err := a.follow(ctx, begin)
	if err == nil && (end.Run.Base != "" || a.outDir != "") {
		end.description, err = client.Call(ctx, a.client(), api.Describe, "", api.RunRef{InRun: api.InRun{Run: end.Run.ID}})
	}
	if err == nil && a.outDir != "" {
		err = a.writeOut(ctx, end.Status, end.description)
	}
	if err != nil {
		return err
	}
	result := struct {
		api.Status
		Description api.Description `json:"description,omitzero"`
	}{end.Status, end.description}
	return a.summarise(result, end, "orch resume "+end.Run.ID)
}

func (a *app) patienceFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().DurationVar(&a.patience, "patience", 10*time.Minute, "with no terminal, exit 4 once every worker has waited this `DURATION` for an answer")
	return cmd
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
	if a.deadline > 0 {
		var cancel context.CancelFunc
		listening, cancel = context.WithTimeout(listening, a.deadline)
		defer cancel()
	}
	begun, err := begin()
	if err != nil {
		return end, err
	}
	a.warnUnseen(begun.Unseen, "are in no worker's tree")
	which := api.Selection{InRun: api.InRun{Run: begun.Run}}
	if !begun.Whole {
		which.Keys = begun.Tasks
	}

	view := newProgress(a.err)
	stopOpening := a.openWindows(ctx, which, begun.After)
	left, err := a.watch(listening, which, begun.After, view)
	stopOpening()
	if view.close(); listening.Err() == nil {
		a.bell(a.err)
	}
	if end.unanswered = left.Questions; len(left.Waiting) > 0 {
		end.waiting = a.leftWaiting(ctx, left.Waiting[0])
	}
	end.overdue = errors.Is(listening.Err(), context.DeadlineExceeded)
	if end.interrupted = listening.Err() != nil; end.interrupted || a.outDir != "" && left.Asking {
		restore() // a second Ctrl-C just leaves
		a.err.printf("Stopping the workers and saving their work.\n")
		_, err = client.Call(ctx, a.client(), api.Pause, "", which)
	}
	if err != nil {
		return end, err
	}

	if end.Status, err = call(ctx, a, api.GetStatus, api.RunRef{InRun: which.InRun}); len(which.Keys) > 0 {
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
func (a *app) watch(ctx context.Context, which api.Selection, after int64, view *progress) (left api.Progress, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if view.live {
		status, err := call(ctx, a, api.GetStatus, api.RunRef{InRun: which.InRun})
		if err != nil {
			return left, err
		}
		view.begin(status.Tasks, which.Keys)
		go a.animate(ctx, which.Run, view)
	}
	asking := &questions{view: view, patience: a.patience, chosen: a.patient, printed: map[work.MessageID]bool{}}
	if a.role() == api.Chair { // it cannot answer while it waits here
		asking.patience = 0
	}

	news, failed := make(chan api.Progress), make(chan error, 1)
	go func() { failed <- a.relay(ctx, api.FollowRequest{Selection: which, After: after}, news) }()
	var rung work.MessageID
	for latest := (api.Progress{}); !latest.Settled; {
		select {
		case latest = <-news:
			view.add(latest.Events)
			if n := len(latest.Questions); n > 0 && latest.Questions[n-1].ID > rung && !latest.Chaired {
				rung = latest.Questions[n-1].ID
				a.bell(a.err)
			}
			asking.update(latest)
		case line, open := <-asking.lines:
			if reply, ok := asking.answer(line, open); ok {
				if _, err := client.Call(ctx, a.client(), api.Reply, "", reply); err != nil {
					a.err.printf("%s\n", err)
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
func (a *app) relay(ctx context.Context, req api.FollowRequest, news chan<- api.Progress) error {
	for {
		p, err := call(ctx, a, api.Follow, req)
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

func (a *app) animate(ctx context.Context, run string, view *progress) {
	tick := time.NewTicker(refresh)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			live, _ := call(ctx, a, api.ListWorkers, api.WorkersRequest{Run: run, Live: true, Fast: true})
			view.tick(live.Workers)
		case <-ctx.Done():
			return
		}
	}
}
