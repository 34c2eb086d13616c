package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"orch/internal/agent"
	"orch/internal/agent/drivers"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/wire"
)

// startPatience is how long an agent has to start and take its prompt. A slower one
// is ended before anyone is told that it failed.
const startPatience = 3 * time.Minute

func (k *keeper) send(ctx context.Context, t Turn) (Status, error) {
	w := k.worker
	session, last := w.current()
	if last.attempt == t.Attempt && last.number == t.Number {
		return w.status(), nil // a new hub is repeating itself
	}
	// A turn that is still going would take this one's end for its own.
	if session != nil && (!last.over() || proc.Within(0, session.Done())) {
		if err := k.endAgent(); err != nil {
			return Status{}, err
		}
	}

	next := &turn{attempt: t.Attempt, number: t.Number, ended: make(chan struct{})}
	w.mu.Lock()
	if last.attempt == 0 {
		w.known = t.Resume
	}
	w.turn, w.lastSaid = next, ""
	if last.attempt != t.Attempt {
		if w.deadline != nil {
			w.deadline.Stop()
		}
		w.deadline = time.AfterFunc(t.Timeout, func() { k.timeOut(t.Attempt) })
	}
	w.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	if err := k.deliver(ctx, t); err != nil {
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%s did not take its prompt within %s", t.Agent.Name, startPatience)
		}
		w.endTurn(TurnEnd{Failure: err.Error()})
		return Status{}, errors.Join(err, k.endAgent())
	}
	return w.status(), nil
}

func (k *keeper) deliver(ctx context.Context, t Turn) error {
	w := k.worker
	if err := os.WriteFile(w.promptFile, []byte(t.Prompt), 0o600); err != nil {
		return err
	}
	before := w.status().Conversation
	if t.Agent.Protocol == agent.Command { // it is at work as soon as it starts
		w.Record(agent.Prompt, t.Prompt)
		_, err := k.startAgent(ctx, t)
		return err
	}

	session, _ := w.current()
	if session == nil {
		var err error
		if session, err = k.startAgent(ctx, t); err != nil {
			return err
		}
	}
	text := t.Prompt
	if session.Conversation() == before {
		text = cmp.Or(t.FollowUp, t.Prompt)
	}
	w.steering.Lock()
	defer w.steering.Unlock()
	mail, last := w.unsent(t.Mail)
	if mail != "" {
		text += "\n" + mail
	}
	w.Record(agent.Prompt, text)
	if err := session.Send(ctx, text); err != nil {
		return err
	}
	w.sent(last)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.known.Conversation = session.Conversation() // only now does it hold the task
	return nil
}

func (k *keeper) startAgent(ctx context.Context, t Turn) (agent.Session, error) {
	w, socket := k.worker, k.spec.workerSocket()
	known := w.status()
	env := k.environ().With(t.Agent.Env...).With(project.EnvKeeper+"="+socket, project.EnvPromptFile+"="+w.promptFile)
	session, err := drivers.For(t.Agent.Protocol).Start(ctx, agent.Launch{
		Agent: t.Agent, Dir: k.spec.Tree, Env: env, Briefing: t.Briefing,
		Conversation: known.Conversation, Usage: known.Usage,
		Tools: agent.MCPServer{
			Argv: []string{k.spec.Home.Orch(), "mcp"},
			Env:  map[string]string{project.EnvKeeper: socket, project.EnvRole: "worker"},
		},
	}, w)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	w.session, w.known.PID = session, session.Process().PID
	w.mu.Unlock()

	go func() {
		<-session.Process().Done()
		k.busy.Lock()
		defer k.busy.Unlock()
		if now, _ := w.current(); now == session {
			_ = k.endAgent()
		}
	}()
	return session, nil
}

// endAgent ends the agent and all that it started, and only then its turn, so that
// nothing is still editing files when the hub hears of the end. The caller holds busy.
func (k *keeper) endAgent() error {
	w := k.worker
	session, last := w.current()
	if session == nil {
		return k.sweep()
	}
	if !last.over() && session.Conversation() != "" && !proc.Within(0, session.Process().Done()) {
		// An agent that is interrupted first still says what the turn cost.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		if session.Interrupt(ctx) == nil {
			proc.Within(time.Second, last.ended)
		}
		cancel()
	}
	session.Quit()
	if err := k.sweep(); err != nil {
		w.endTurn(TurnEnd{Failure: err.Error()})
		return err
	}
	<-session.Done()
	k.tree().Unlock()

	w.mu.Lock()
	w.session, w.known.PID = nil, 0
	w.mu.Unlock()
	w.endTurn(TurnEnd{Exit: new(session.Process().Exit())})
	return nil
}

func (k *keeper) timeOut(attempt int64) {
	k.busy.Lock()
	defer k.busy.Unlock()
	w := k.worker
	w.mu.Lock()
	current := w.turn.attempt == attempt
	if current {
		w.turn.timedOut = true
	}
	w.mu.Unlock()
	if current {
		_ = k.endAgent()
	}
}

func (k *keeper) wait(ctx context.Context, _ wire.None) (TurnEnd, error) {
	_, t := k.worker.current()
	select {
	case <-t.ended:
		return t.end, nil
	case <-ctx.Done():
		return TurnEnd{}, ctx.Err()
	}
}
