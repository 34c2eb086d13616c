package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"time"

	"orch/internal/agent"
	"orch/internal/agent/drivers"
	"orch/internal/awake"
	"orch/internal/failpoint"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/terminal"
	"orch/internal/wire"
)

// startPatience is how long an agent has to start and take its prompt. A slower one
// is ended before anyone is told that it failed.
const startPatience = 3 * time.Minute

func (k *keeper) send(ctx context.Context, t Turn) (Status, error) {
	if k.far != nil {
		t.Agent, t.QuotaFile = k.far.agent(t.Agent), ""
	}
	w := k.worker
	session, last := w.current()
	w.mu.Lock()
	w.gate.Scope, w.gate.ReadOnly, w.gate.Only, w.gate.Allowed = t.Scope, t.ReadOnly, t.Only, t.Allowed
	replaced := w.agent != t.Agent.Label()
	w.mu.Unlock()
	if last.attempt == t.Attempt && last.number == t.Number {
		return w.status(), nil // a new hub is repeating itself, or the task was edited
	}
	// A turn that is still going would take this one's end for its own.
	if session != nil && (replaced || !last.over() || proc.Within(0, session.Done())) {
		if err := k.endAgent(); err != nil {
			return Status{}, err
		}
	}

	failpoint.TurnAsked.Pass()
	if err := k.beginTurn(t); err != nil {
		return Status{}, err
	}
	failpoint.TurnNoted.Pass()

	ctx, cancel := awake.WithTimeout(ctx, startPatience)
	defer cancel()
	if err := k.deliver(ctx, t); err != nil {
		if awake.Expired(ctx) {
			err = fmt.Errorf("%s did not take its prompt within %s", t.Agent.Name, startPatience)
		}
		w.endTurn(TurnEnd{Failure: err.Error()})
		return Status{}, errors.Join(err, k.endAgent())
	}
	failpoint.TurnBegun.Pass()
	return w.status(), nil
}

// beginTurn puts the turn in the journal before any agent can have it.
func (k *keeper) beginTurn(t Turn) error {
	w := k.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.turn
	w.known.Conversation = cmp.Or(w.known.Conversation, t.Resume.Conversation) // a reboot can cut the journal short
	w.known.Usage, w.mandated = t.Resume.Usage.Latest(w.known.Usage), t.Mandated
	w.turn = &turn{attempt: t.Attempt, number: t.Number, prose: t.IsAgent && t.Agent.Protocol == agent.Command, ended: make(chan struct{})}
	if err := w.note(nil); err != nil {
		w.turn = last
		return err
	}
	w.lastSaid, w.limit, w.denial, w.quotaFile = "", nil, "", t.QuotaFile
	w.printed = &proc.Excerpt{}
	if last.attempt != t.Attempt || last.end.Limit != nil {
		close(w.witness.looped)
		w.witness = newWitness(w.witness.Progress + 1)
	}
	if w.clock.stop(); w.clock.attempt != t.Attempt {
		w.clock = clock{attempt: t.Attempt, left: t.Timeout}
	}
	w.clock.start(func() { k.timeOut(t.Attempt) })
	return nil
}

// clock counts down an attempt's time. It stands still while the agent waits out a usage limit.
type clock struct {
	attempt int64
	left    time.Duration
	halt    func() time.Duration // nil unless it runs
}

func (c *clock) start(expired func()) {
	ctx, cancel := context.WithCancel(context.Background())
	left := make(chan time.Duration, 1)
	c.halt = func() time.Duration {
		cancel()
		return <-left
	}
	go func(d time.Duration) {
		d = awake.Sleep(ctx, d)
		if left <- d; d == 0 {
			expired()
		}
	}(c.left)
}

func (c *clock) stop() {
	if c.halt != nil {
		c.left, c.halt = c.halt(), nil
	}
}

func (k *keeper) deliver(ctx context.Context, t Turn) error {
	w := k.worker
	if err := os.WriteFile(w.promptFile, []byte(t.Prompt), 0o600); err != nil {
		return err
	}
	before := w.status().Conversation
	if t.Agent.Protocol == agent.Command || t.Agent.Protocol == agent.Terminal { // it reads the file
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
	told := crc32.ChecksumIEEE([]byte(text))
	if session.Conversation() == before && t.Number == 0 && told == w.status().Told { // it was stopped before the hub heard that it had begun
		text = t.Again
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
	if w.known.Told = told; !w.turn.over() {
		_ = w.note(nil)
	}
	return nil
}

func (k *keeper) startAgent(ctx context.Context, t Turn) (agent.Session, error) {
	w, known := k.worker, k.worker.status()
	reach := map[string]string{project.EnvKeeper: k.spec.workerSocket(), project.EnvBell: k.spec.bell(), project.EnvRole: "worker"}
	if t.Leads {
		reach[project.EnvLeads] = "1"
	}
	launch := agent.Launch{
		Agent: t.Agent, Dir: k.spec.Tree, Env: k.environ().With(t.Agent.Env...).With(project.EnvPromptFile + "=" + w.promptFile),
		Briefing: t.Briefing, Conversation: known.Conversation, Usage: known.Usage, OnTrial: t.OnTrial,
		Tools: agent.MCPServer{Argv: []string{k.spec.Home.Orch(), "mcp"}, Env: reach},
	}
	for name, value := range reach {
		launch.Env = append(launch.Env, name+"="+value)
	}
	if err := k.fence(&launch, t); err != nil {
		return nil, err
	}
	session, err := drivers.For(t.Agent.Protocol).Start(ctx, launch, w)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	w.session, w.agent, w.known.PID = session, t.Agent.Label(), session.Process().PID
	w.terminal, _ = session.(*terminal.Terminal)
	w.mu.Unlock()

	go func() {
		<-session.Process().Done()
		k.endSession(session)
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
	k.checkSettings()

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
