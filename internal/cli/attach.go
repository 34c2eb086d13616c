package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/terminal"
	"orch/internal/work"
)

// detachKey is Ctrl-], which few programs use.
const detachKey = 0x1d

// A viewer shows an attached person one kind of worker, and takes their keys. Only one goroutine calls it.
type viewer interface {
	show(news api.Watched)
	// press reports whether the keys ask to detach.
	press(keys []byte) bool
	resize(size terminal.Size)
	// say tells the person of something that went wrong.
	say(text string)
	close()
}

// attachment is one person's look at one worker.
type attachment struct {
	*app
	session string
	latest  api.Watched
	typed   bool
	outbox  chan func(context.Context) error // calls for the person, which are made in order
}

func (a *app) attach() *cobra.Command {
	var untilAccepted bool
	cmd := a.command(api.Watch.Info, "attach SESSION", "orch attach search", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		live := a.out.terminal && term.IsTerminal(syscall.Stdin) && !a.json
		first, err := call(ctx, a, api.Watch, api.AttachRequest{Session: args[0], Framed: live})
		if err != nil {
			return err
		}
		at := &attachment{app: a, session: args[0], latest: first, outbox: make(chan func(context.Context) error, 1024)}
		if !live || first.Terminal && at.resting() { // which has no screen now
			return at.followTranscript(ctx)
		}
		presence, err := first.Presence.Join()
		if err != nil {
			return err
		}
		defer presence.Close()
		if err := at.interact(ctx, untilAccepted); err != nil {
			return err
		}
		a.out.printf("Detached from %s; %s.\n", at.session, at.standing())
		at.printNext()
		return nil
	})
	cmd.Flags().BoolVar(&untilAccepted, "until-accepted", false, "detach once its work is accepted, unless you have typed")
	return cmd
}

// resting reports whether the worker has no process, and will have none unless someone asks.
func (at *attachment) resting() bool {
	return !at.latest.Worker.Live() && at.latest.Worker != work.WorkerQueued && !at.latest.Task.Active()
}

func (at *attachment) standing() string {
	s := at.latest.Standing
	switch {
	case s.Task == work.Running && s.Question != 0:
		return "it waits for an answer"
	case s.Task == work.Running:
		return "it goes on"
	case s.Reason != "":
		return "its task is " + string(s.Task) + ": " + s.Reason
	}
	return "its task is " + string(s.Task)
}

func (at *attachment) printNext() {
	if at.latest.Step != "" {
		at.err.printf("%s %s\n", paint(dim, "Next:"), at.latest.Step)
	}
}

// watch waits for what follows some news. The client finds the next hub by itself.
func (at *attachment) watch(ctx context.Context, last api.Watched, framed bool) (api.Watched, error) {
	return client.Call(ctx, at.client(), api.Watch, "", api.AttachRequest{Session: at.session, Standing: last.Standing, Cursor: last.Next, Framed: framed, Version: last.Version})
}

// followTranscript prints the transcript until the worker has ended.
func (at *attachment) followTranscript(ctx context.Context) (err error) {
	if at.latest.Terminal && at.latest.Next == 0 { // the first answer may have been for a screen
		at.latest, err = at.watch(ctx, api.Watched{}, false)
	}
	for ; err == nil; at.latest, err = at.watch(ctx, at.latest, false) {
		for _, e := range at.latest.Entries {
			if !at.json {
				at.out.write(at.out.entry(e, 0))
			} else if err := at.out.json(e); err != nil {
				return err
			}
		}
		if at.resting() && !at.latest.More {
			at.err.printf("%s has ended; %s.\n", at.session, at.standing())
			at.printNext()
			return nil
		}
	}
	return err
}

// post makes a call for the person without holding up their keys. It reports whether there was room.
func (at *attachment) post(call func(context.Context) error) bool {
	select {
	case at.outbox <- call:
		return true
	default:
		return false
	}
}

// interact has the terminal until the person detaches, and gives it back as it was.
func (at *attachment) interact(ctx context.Context, untilAccepted bool) error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	before, err := term.MakeRaw(syscall.Stdin)
	if err != nil {
		return err
	}
	defer term.Restore(syscall.Stdin, before) //nolint:errcheck // the terminal may have gone

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	news, lost := make(chan api.Watched), make(chan error, 1)
	go func(last api.Watched) { lost <- at.relayNews(ctx, last, news) }(at.latest)
	refused, sent := make(chan error, 1), make(chan struct{})
	go at.sendAll(ctx, refused, sent)
	defer func() { // what they typed just before they detached
		close(at.outbox)
		proc.Within(2*time.Second, sent)
	}()

	var v viewer
	if at.latest.Terminal {
		v = newScreenViewer(at)
	} else {
		v = newTranscriptViewer(at)
	}
	defer v.close()
	v.show(at.latest)
	for keys := readKeys(); ; {
		if s := at.latest.Task; untilAccepted && !at.typed && (s == work.Accepted || s.Succeeded()) {
			return nil
		}
		select {
		case at.latest = <-news:
			v.show(at.latest)
		case pressed, open := <-keys:
			if at.typed = true; !open || v.press(pressed) {
				return nil
			}
		case err := <-refused:
			v.say(err.Error())
		case received := <-signals:
			if received != syscall.SIGWINCH {
				return nil
			}
			v.resize(at.out.size())
		case err := <-lost:
			return fault.New(fault.Unknown, "detached from %s, because the hub could not be reached: %v", at.session, err).Then("orch attach %s", work.ShellWord(at.session))
		}
	}
}

func (at *attachment) relayNews(ctx context.Context, last api.Watched, news chan<- api.Watched) (err error) {
	for {
		if last, err = at.watch(ctx, last, true); err != nil {
			return err
		}
		select {
		case news <- last:
		case <-ctx.Done():
			return ctx.Err()
		}
		time.Sleep(frameGap)
	}
}

// frameGap keeps a program that prints without end from having every one of its screens sent.
const frameGap = 4 * time.Millisecond

func (at *attachment) sendAll(ctx context.Context, refused chan<- error, sent chan<- struct{}) {
	defer close(sent)
	for call := range at.outbox {
		if err := call(ctx); err != nil && !errors.Is(err, context.Canceled) {
			select {
			case refused <- err:
			default:
			}
		}
	}
}

func readKeys() <-chan []byte {
	keys := make(chan []byte)
	go func() {
		defer close(keys)
		for {
			buf := make([]byte, 4096)
			n, err := os.Stdin.Read(buf)
			if err != nil {
				return
			}
			keys <- buf[:n]
		}
	}()
	return keys
}
