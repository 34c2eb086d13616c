package terminal

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"orch/internal/agent"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/work"
)

// Defaults for an agent's TerminalSettings.
const (
	DefaultReadyTimeout = time.Minute
	DefaultIdleAfter    = 3 * time.Second
)

// Driver is the agent.Driver for agent.Terminal.
type Driver struct {
	StateOf func(agent.Launch) agent.State
}

// State is what the agent needs of the user's files.
func (d Driver) State(l agent.Launch) agent.State { return d.StateOf(l) }

// Abilities are none, since orch sees only its screen.
func (Driver) Abilities(agent.Agent) agent.Abilities { return agent.Abilities{} }

// Check finds the program. Only its screen will tell of a login.
func (Driver) Check(_ context.Context, a agent.Agent, env proc.Env) error { return a.Find(env) }

// Start returns a *Terminal as soon as the program runs. It is told of its task by a line that names the
// prompt's file, since no TUI can be trusted to take a long paste byte for byte.
func (Driver) Start(ctx context.Context, l agent.Launch, sink agent.Sink) (_ agent.Session, err error) {
	if err := cmp.Or(ctx.Err(), l.Agent.Find(l.Env)); err != nil {
		return nil, err
	}
	t := &Terminal{
		settings: l.Agent.Terminal, sink: sink, status: Status{Health: work.Health{Condition: work.Starting}}, version: time.Now().UnixMicro(),
		input: make(chan []byte, backlog), done: make(chan struct{}), drawn: make(chan struct{}), stirred: make(chan struct{}),
	}
	t.settings.ReadyTimeout, t.settings.IdleAfter = cmp.Or(t.settings.ReadyTimeout, DefaultReadyTimeout), cmp.Or(t.settings.IdleAfter, DefaultIdleAfter)
	if t.settings.Ready != "" {
		if t.ready, err = regexp.Compile("(?m)" + t.settings.Ready); err != nil {
			return nil, err
		}
	}

	file := l.Env.Get(project.EnvPromptFile)
	line := "read the file " + work.ShellWord(strings.Map(printable, file)) + " and do the task in it."
	argv := l.Agent.Argv()
	for i, arg := range argv[1:] {
		argv[i+1] = strings.NewReplacer("{prompt}", probe+" "+line, "{prompt_file}", file).Replace(arg)
	}
	if !slices.Equal(argv, l.Agent.Argv()) {
		line = ""
	}

	size := Size{Columns: 100, Rows: 30}
	if t.device, err = openDevice(size); err != nil {
		return nil, fmt.Errorf("open a terminal: %w", err)
	}
	// The caller's variables describe the caller's terminal.
	env := l.Env.Without(func(name string) bool {
		return slices.Contains([]string{"COLUMNS", "LINES", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX_PANE", "STY"}, name)
	}).With("TERM=xterm-256color").With(l.Agent.Env...)
	if t.process, err = proc.Start(proc.Spec{Argv: argv, Dir: l.Dir, Env: env, Sandbox: l.Sandbox, Terminal: t.device.slave}); err != nil {
		t.device.close()
		return nil, fmt.Errorf("start agent %s: %w", l.Agent.Name, err)
	}
	t.screen = newScreen(size, newHistory(func(line string) { sink.Record(agent.Output, line) }), func(answer []byte) { t.write(answer) })
	t.activeAt, t.deadline = time.Now(), time.Now().Add(t.settings.ReadyTimeout)
	go t.run(line)
	return t, nil
}
