// Package sit runs a program in the caller's terminal, while it holds a seat as the Chair or as a task's worker.
package sit

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"orch/internal/agent"
	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/guide"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/render"
	"orch/internal/tmux"
	"orch/internal/work"
)

// maxArgBytes is the longest prompt that is passed as an argument. Linux allows 128 KiB.
const maxArgBytes = 100 << 10

// mention matches what a TUI takes for the name of a file to read into its prompt.
var mention = work.Pattern(`(^|[\s\pZ])@\S`)

// A Sitter is the terminal in which a seat is taken.
type Sitter struct {
	Client  *client.Client
	Dir     string
	Env     proc.Env
	Err     *console.Screen
	Windows *tmux.Windows
}

// ring tells the person of mail for a program that cannot be woken, by the bell and the window's title.
func (t *Sitter) ring(_ context.Context, text string) error {
	if t.Err.Terminal {
		t.Err.Printf("\x1b]2;%s\a\a", text)
	}
	return nil
}

// sit holds a seat for as long as the program that open describes runs in this terminal.
func (t *Sitter) sit(ctx context.Context, req api.SeatRequest, open func(api.Seated, agent.Seat) (agent.TUI, error)) error {
	if req.Task != "" {
		t.Err.Printf("Preparing the worktree of %s; it opens when its Run has room.\n", req.Task)
	}
	held, err := t.Client.Sit(ctx, req)
	if err != nil {
		return err
	}
	defer held.Leave()
	s, err := t.furnish(held)
	if err != nil {
		return err
	}
	defer os.RemoveAll(s.Temp)
	if held.Inherited {
		t.Err.Printf("You are the Chair of %s, with the tasks and mail that it already has.\n", held.Seat.Run)
	}
	if m := held.Mandate; m != nil && (req.Grant != api.Grant{} || len(m.Warnings) > 0 || m.Hold != nil) {
		t.Err.Printf("This seat's workers are under %s (%s): %s. The Chair's own conversation is not metered.\n", m, render.MandateState(*m), render.Used(*m))
	}
	tui, err := open(held.Seated, s)
	if err != nil {
		return err
	}
	if tui.Close != nil {
		defer tui.Close()
	}
	if tui.Bell {
		tui.Wake = t.ring
	}
	if tui.Wake != nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go t.Client.Wake(ctx, tui.Wake)
	}
	defer t.Windows.Follow(ctx, api.Selection{InRun: api.InRun{Run: held.Seat.Run}}, 0)()
	ended := InTerminal(proc.Spec{Argv: tui.Argv, Dir: s.Dir, Env: tui.Env})
	if req.Target != "" {
		d, _ := client.Call(ctx, t.Client, api.Describe, "", api.RunRef{InRun: api.InRun{Run: held.Seat.Run}})
		render.PullRequest(t.Err, d)
	}
	return ended
}

// furnish says what any program in the seat is given.
func (t *Sitter) furnish(held *client.Seat) (s agent.Seat, err error) {
	if s.Dir, err = filepath.Abs(t.Dir); err != nil {
		return s, err
	}
	s.Temp = filepath.Join(held.Home.Runtime, held.Seat.ID)
	if err := os.Mkdir(s.Temp, 0o700); err != nil {
		return s, err
	}
	env := t.Client.Env
	s.Env, s.Briefing = env.With("PATH="+held.Home.Bin()+string(os.PathListSeparator)+env.Path()), guide.Chair
	s.Tools = agent.MCPServer{
		Argv: []string{held.Home.Orch(), "-C", s.Dir, "mcp"},
		Env:  map[string]string{project.EnvSeat: held.Seat.ID, project.EnvRole: string(api.Chair)},
	}
	if held.Dir != "" {
		file := filepath.Join(s.Temp, "prompt.md")
		s.Dir, s.Env, s.Briefing, s.Prompt = held.Dir, held.Env.With(project.EnvPromptFile+"="+file), guide.Worker, held.Prompt
		s.Tools.Env[project.EnvRole] = string(api.Worker)
		if len(s.Prompt) > maxArgBytes || mention().MatchString(s.Prompt) {
			s.Prompt = "Read your task in " + file + ", and do it."
		}
		err = os.WriteFile(file, []byte(held.Prompt), 0o600)
	}
	for name, value := range s.Tools.Env {
		s.Env = s.Env.With(name + "=" + value)
	}
	return s, err
}

// ExitStatus is how a seat's program ended, which is how orch ends too.
type ExitStatus int

func (e ExitStatus) Error() string { return fmt.Sprint("exit status ", int(e)) }

// InTerminal runs a program in the foreground, and returns its ExitStatus.
func InTerminal(spec proc.Spec) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	spec.Stdin, spec.Stdout, spec.Stderr, spec.Foreground = os.Stdin, os.Stdout, os.Stderr, true
	p, err := proc.Start(spec)
	if err != nil {
		return fault.New(fault.AgentMissing, "cannot start %s: %v", spec.Argv[0], err).Then("check that it runs by itself")
	}
	for {
		select {
		case received := <-signals:
			// What is typed at the terminal has reached the program too.
			if sig, _ := received.(syscall.Signal); sig == syscall.SIGTERM || sig == syscall.SIGHUP {
				_ = syscall.Kill(p.PID, sig)
			}
		case <-p.Done():
			if exit := p.Exit(); exit.Signal != "" {
				return ExitStatus(1)
			}
			return ExitStatus(p.Exit().Code)
		}
	}
}
