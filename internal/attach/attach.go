// Package attach shows a person one worker, as its screen or its transcript, and passes on what they type.
package attach

import (
	"context"
	"errors"
	"syscall"
	"time"

	"golang.org/x/term"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/render"
	"orch/internal/terminal"
	"orch/internal/work"
)

// Options say where and how a worker is shown.
type Options struct {
	Client        *client.Client
	Out, Err      *console.Screen
	JSON          bool
	UntilAccepted bool // detach once its work is accepted, unless the person has typed
}

// Run attaches to a worker until the person detaches. With no terminal, it prints the transcript until the worker ends.
func Run(ctx context.Context, session string, o Options) error {
	live := o.Out.Terminal && term.IsTerminal(syscall.Stdin) && !o.JSON
	first, err := client.Call(ctx, o.Client, api.Watch, "", api.AttachRequest{Session: session, Framed: live})
	if err != nil {
		return err
	}
	at := &attachment{Options: o, session: session, latest: first, outbox: make(chan func(context.Context) error, 1024)}
	if !live || first.Terminal && at.resting() { // which has no screen now
		return at.followTranscript(ctx)
	}
	presence, err := first.Presence.Join()
	if err != nil {
		return err
	}
	defer presence.Close()
	if err := at.interact(ctx); err != nil {
		return err
	}
	o.Out.Printf("Detached from %s; %s.\n", at.session, at.standing())
	at.printNext()
	return nil
}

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
	Options
	session string
	latest  api.Watched
	typed   bool
	outbox  chan func(context.Context) error // calls for the person, which are made in order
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
		at.Err.Printf("%s %s\n", console.Dim.Paint("Next:"), at.latest.Step)
	}
}

// watch waits for what follows some news. The client finds the next hub by itself.
func (at *attachment) watch(ctx context.Context, last api.Watched, framed bool) (api.Watched, error) {
	return client.Call(ctx, at.Client, api.Watch, "", api.AttachRequest{Session: at.session, Standing: last.Standing, Cursor: last.Next, Framed: framed, Version: last.Version})
}

// followTranscript prints the transcript until the worker has ended.
func (at *attachment) followTranscript(ctx context.Context) (err error) {
	if at.latest.Terminal && at.latest.Next == 0 { // the first answer may have been for a screen
		at.latest, err = at.watch(ctx, api.Watched{}, false)
	}
	for ; err == nil; at.latest, err = at.watch(ctx, at.latest, false) {
		for _, e := range at.latest.Entries {
			if !at.JSON {
				at.Out.Write(render.Entry(at.Out, e, 0))
			} else if err := at.Out.JSON(e); err != nil {
				return err
			}
		}
		if at.resting() && !at.latest.More {
			at.Err.Printf("%s has ended; %s.\n", at.session, at.standing())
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
func (at *attachment) interact(ctx context.Context) error {
	signals, release, err := console.Seize()
	if err != nil {
		return err
	}
	defer release()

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
	for keys := console.ReadKeys(); ; {
		if s := at.latest.Task; at.UntilAccepted && !at.typed && (s == work.Accepted || s.Succeeded()) {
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
			v.resize(at.Out.Size())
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
