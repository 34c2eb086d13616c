package acp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"orch/internal/agent"
	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/work"
)

// A Profile is what orch knows of one agent beyond the protocol. The zero one assumes nothing.
type Profile struct {
	Worker func(*Setup) // makes the program speak ACP, and fit to be a worker
	Seat   func(*Setup) // gives its TUI the tools, the briefing and the prompt; nil if it cannot take them
	Offers string       // JSON for the _meta of orch's capabilities, if it has any to be told of
	Model  string       // the flag that names a worker's model; with none, the session is asked to use it

	State    func(agent.Launch) agent.State
	HasLogin func(proc.Env) bool // whether there is a sign of one

	Asks           bool // before it edits a file or runs a command
	StopsIfRefused bool // a refused tool ends its turn
	Loads          bool // it can continue a conversation
	Tokens         Metering
	Mail           Delivery

	Forgets bool          // it drops a prompt, with all that followed, if it is cancelled in a model call or the first one fails
	Deaf    time.Duration // how long after a cancel it cancels new prompts too
	Mode    string        // its mode, which it can be told again as a ping that it does not log

	ToolPrefix string   // what it puts before the names of orch's tools, if not mcp__orch__
	Mirrors    string   // a request that only shows an editor what the agent does itself. It prints a stack trace if refused
	Chatter    []string // how the methods begin that it adds to the protocol, and that orch has no use for
}

// Metering is where an agent says how many tokens it used.
type Metering int

// The ways of metering.
const (
	Unmetered Metering = iota
	PerCall            // in an update's _meta.usage, as each model call ends
	PerTurn            // in the answer to a prompt
)

// Delivery is how an agent takes mail during a turn.
type Delivery int

// The ways of delivery.
const (
	NoMail  Delivery = iota
	Pushed           // with session/steer
	Fetched          // it asks with craft/drainMidTurnQueue after each batch of tools
)

// A Setup is one launch, as a profile prepares it. The profile takes what it can pass on, and
// a worker's session is given the rest: the tools as it opens, and the briefing with its first prompt.
type Setup struct {
	Agent    agent.Agent
	Env      proc.Env
	Briefing string
	Tools    agent.MCPServer
	Prompt   string // a seat's first message, if it has one

	temp string
	run  func(proc.Spec) (proc.Exit, error) // where a worker will run; nil for a seat
	args []string
	err  error
}

// Add adds arguments, after the user's own.
func (s *Setup) Add(args ...string) { s.args = append(s.args, args...) }

// Default adds a flag unless the user has given it.
func (s *Setup) Default(flag, value string) {
	if _, theirs := agent.FlagValue(s.Agent.Args, flag); !theirs {
		s.Add(flag, value)
	}
}

// Force adds a flag in place of the user's.
func (s *Setup) Force(flag, value string) {
	s.Agent.Args = agent.WithoutFlags(s.Agent.Args, flag)
	s.Add(flag, value)
}

// Set sets variables.
func (s *Setup) Set(pairs ...string) { s.Env = s.Env.With(pairs...) }

// Fail gives the launch up.
func (s *Setup) Fail(err error) { s.err = errors.Join(s.err, err) }

// File writes a private file that lasts as long as the agent, and returns its path.
func (s *Setup) File(name, content string) string {
	path := filepath.Join(s.temp, name)
	s.Fail(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Ask runs a command in a worker's tree and sandbox, and reads the JSON that it prints.
func (s *Setup) Ask(argv []string, env proc.Env, answer any) {
	// Into a file, since a program that exits at once can leave a pipe short.
	out, err := os.CreateTemp(s.temp, "")
	if err != nil {
		s.Fail(err)
		return
	}
	defer os.Remove(out.Name())
	defer out.Close()
	var said proc.Excerpt
	exit, err := s.run(proc.Spec{Argv: argv, Env: env, Stdout: out, Stderr: &said})
	if err == nil && !exit.OK() {
		err = errors.New(work.Headline(strings.Join(strings.Fields(exit.String()+" "+ansi.Strip(said.String())), " "), 400))
	}
	if err == nil {
		var printed []byte
		printed, err = os.ReadFile(out.Name())
		start := max(0, bytes.IndexByte(printed, '{')) // a wrapper may speak first
		err = cmp.Or(err, json.NewDecoder(bytes.NewReader(printed[start:])).Decode(answer))
	}
	if err != nil {
		s.Fail(fmt.Errorf("`%s`: %w", strings.Join(argv, " "), err))
	}
}

// JSON encodes a value.
func (s *Setup) JSON(value any) string {
	data, err := json.Marshal(value)
	s.Fail(err)
	return string(data)
}

// TakeBriefing returns the briefing, which the profile must then pass on.
func (s *Setup) TakeBriefing() (briefing string) {
	briefing, s.Briefing = s.Briefing, ""
	return briefing
}

// TakeTools returns orch's MCP server, which the profile must then pass on. A launch that only tries the login has none.
func (s *Setup) TakeTools() (tools agent.MCPServer, ok bool) {
	tools, s.Tools = s.Tools, agent.MCPServer{}
	return tools, len(tools.Argv) > 0
}

func (s *Setup) apply(p Profile, prepare func(*Setup)) error {
	if p.Model != "" && s.Agent.Model != "" {
		if len(s.Agent.Args) > 0 && strings.HasPrefix(s.Agent.Args[0], "-") { // the agent's own, not a wrapper's
			s.Agent.Args = agent.WithoutFlags(s.Agent.Args, "-m")
		}
		s.Force(p.Model, s.Agent.Model)
	}
	if prepare != nil {
		prepare(s)
	}
	if s.err != nil {
		return fmt.Errorf("prepare agent %s: %w", s.Agent.Name, s.err)
	}
	return nil
}

// Refusal says why the agent cannot be given a seat, if it cannot.
func (d Driver) Refusal(a agent.Agent) error {
	if d.Profile(a).Seat != nil {
		return nil
	}
	return fault.New(fault.Usage, "orch knows no way to give its tools to the TUI of %s without editing your configuration", a.Name).
		Then("run `orch seat -- %s`, and tell it to read `orch guide`: it can then do all of a Chair's work from its shell", a.Command)
}

// These follow a seat's briefing, which takes it that the agent can be woken.
const (
	unwokenChair  = "\nIn this session orch cannot wake you. So while tasks run, do not end your turn: wait for mail with the inbox tool, giving wait, and call that again if none came."
	unwokenWorker = "\nIn this session no such line comes, so call inbox before you report."
)

// Open prepares the agent's own TUI, which has nothing to do with the protocol.
func (d Driver) Open(_ context.Context, seat agent.Seat) (agent.TUI, error) {
	if err := cmp.Or(d.Refusal(seat.Agent), seat.Agent.Find(seat.Env)); err != nil {
		return agent.TUI{}, err
	}
	theirs, operands := agent.SplitOperands(slices.Concat(seat.Agent.Args, seat.Args))
	unwoken := unwokenChair
	if seat.Prompt != "" {
		unwoken = unwokenWorker
	}
	s := &Setup{Agent: seat.Agent, Env: seat.Env, Briefing: seat.Briefing + unwoken, Tools: seat.Tools, Prompt: seat.Prompt, temp: seat.Temp}
	s.Agent.Args = theirs
	if s.Agent.Model != "" && !slices.Contains(theirs, "-m") {
		s.Default("--model", s.Agent.Model)
	}
	if err := s.apply(Profile{}, d.Profile(seat.Agent).Seat); err != nil {
		return agent.TUI{}, err
	}
	var added []string
	for _, pair := range s.Env[len(seat.Env):] {
		if name, value, _ := strings.Cut(pair, "="); seat.Env.Get(name) != value {
			added = append(added, name)
		}
	}
	s.Set(project.EnvAdded + "=" + strings.Join(added, " ")) // or a worker that the Chair starts would have them too
	return agent.TUI{Argv: s.Agent.Argv(append(s.args, operands...)...), Env: s.Env, Bell: true}, nil
}

// Resumes has nothing to look for, since orch never learns which conversation one of these TUIs has open.
func (Driver) Resumes([]string) bool { return false }
