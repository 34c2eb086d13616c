package worker

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/terminal"
	"orch/internal/work"
)

// Watchers are the people who are attached to a worker.
func (p *Pool) Watchers(session string) project.Presence {
	return project.Presence(filepath.Join(records(p.Home, work.Worker{Session: session}), "watchers.lock"))
}

const watched = "a person is attached to it"

// Unwatched refuses to have a worker taken from under a person.
func (p *Pool) Unwatched(session string) error {
	if w, err := p.load(session); err != nil || !p.Watchers(w.Session).Anyone() {
		return err
	}
	return fault.New(fault.Kept, "%s cannot be released: %s", session, watched).Then("try again once they have detached")
}

// terminalOf returns the link to a terminal-managed worker's program. It waits for one that is on its way.
func (p *Pool) terminalOf(ctx context.Context, session string) (*keeper.Link, work.Task, error) {
	for {
		changed := p.DB.Changed(store.AnyEvent)
		var start work.Attempt
		var w work.Worker
		t, err := store.Read(p.DB, func(r *store.Reader) (_ work.Task, err error) {
			w, err = r.Worker(session)
			if err == nil {
				start, err = r.LastAttempt(w.Task)
			}
			if err != nil {
				return work.Task{}, err
			}
			return r.Task(w.Task)
		})
		launching := t.State == work.Running && (start.State == work.AttemptEnded || start.State == work.AttemptStarting) || t.State == work.Ready && !t.Held
		switch link := p.Link(session); {
		case err != nil:
			return nil, t, err
		case !t.Terminal:
			return nil, t, fault.New(fault.WrongState, "%s is not terminal-managed, so it has no screen", session).
				Then("read it with `orch worker read %[1]s`, and write to it with `orch msg --to %[1]s`", work.ShellWord(session))
		case link != nil && !launching:
			return link, t, nil
		case !launching && w.Site != "" && w.State.Live():
			return nil, t, fault.New(fault.Unreachable, "%s is on %s, which cannot be reached now", session, w.Where()).Then("orch worker show %s", work.ShellWord(session))
		case !launching:
			return nil, t, fault.New(fault.WrongState, "the program of %s is not running: its task is %s", session, t.State).
				Then("see what it showed with `orch worker read %s`", work.ShellWord(session))
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, t, ctx.Err()
		}
	}
}

// launchPatience is how long a look at a screen waits for its program to be started.
const launchPatience = 10 * time.Second

// UseTerminal types to a terminal-managed worker, waits for it, and reads its screen.
func (p *Pool) UseTerminal(ctx context.Context, from api.Caller, req api.TerminalRequest) (api.Screen, error) {
	result, in := api.Screen{Session: req.Session}, terminal.Input{ID: from.Request, Text: req.Text, Keys: req.Keys, Deliver: req.Deliver}
	wait, err := time.ParseDuration(cmp.Or(req.Wait, "0s"))
	if err != nil || wait < 0 {
		return result, fault.New(fault.Usage, "%q is not a time to wait", req.Wait).Then("write it as 30s or 10m")
	}
	if err := in.Check(); err != nil {
		return result, err
	}
	began := time.Now()
	launch, cancel := context.WithTimeout(ctx, cmp.Or(wait, launchPatience))
	defer cancel()
	link, t, err := p.terminalOf(launch, req.Session)
	if err != nil && launch.Err() != nil {
		err = fault.New(fault.Timeout, "the program of %s has not been started yet", req.Session).Then("see why with `orch task show %s`", work.ShellWord(t.Key))
	} else if t.Terminal && wait > 0 && in.Text == "" && len(in.Keys) == 0 && fault.Is(err, fault.WrongState) { // as if it had ended during the wait
		err = fault.New(fault.NeedsPerson, "%s", err).Then("%s", cmp.Or(t.Next(), fault.From(err).Next))
	}
	if err != nil {
		return result, err
	}
	if in.Text != "" || len(in.Keys) > 0 || in.Deliver {
		if err := typeFor(ctx, from, link, req.Session, in); err != nil {
			return result, err
		}
	}
	var look keeper.Looking
	if wait > 0 {
		look.Resting = max(wait-time.Since(began), time.Millisecond)
	}
	view, err := keeper.Look.Call(ctx, link.Peer, look)
	result.Health, result.Delivered, result.Text = view.Health, view.Delivered, view.Text
	result.TimedOut = wait > 0 && !view.Health.Condition.Waits() && view.Health.Condition != work.Ended
	if view.Health.Condition == work.Ended && !view.Delivered && !from.Agent {
		result.Next = "orch task run " + work.ShellWord(t.Key)
	} else if (t.State == work.Running || t.State == work.Ready) && !from.Agent {
		result.Next = t.TerminalNext(view.Health.Condition)
	}
	return result, err
}

// typeFor leaves whatever a program asks before it has its task, such as trust or a login, to the user.
func typeFor(ctx context.Context, from api.Caller, link *keeper.Link, session string, in terminal.Input) error {
	if from.Role != api.Operator {
		view, err := keeper.Look.Call(ctx, link.Peer, keeper.Looking{})
		if err != nil {
			return err
		}
		if !view.Delivered {
			return fault.New(fault.Denied, "%s has not taken its task yet, and until then only the user may type to it", session).
				Then("wait for it; if it is at a dialog, ask the user to run `orch attach %s`", work.ShellWord(session))
		}
	}
	_, err := keeper.Type.Call(ctx, link.Peer, in)
	return err
}

// PressKeys passes on what an attached person's terminal sends.
func (p *Pool) PressKeys(ctx context.Context, _ api.Caller, req api.KeysRequest) (api.None, error) {
	in, link := terminal.Input{ID: req.ID, Raw: req.Raw, Size: req.Size}, p.Link(req.Session)
	if link == nil {
		return api.None{}, fault.New(fault.WrongState, "its program is not running")
	}
	err := in.Check()
	if err == nil {
		_, err = keeper.Type.Call(ctx, link.Peer, in)
	}
	return api.None{}, err
}
