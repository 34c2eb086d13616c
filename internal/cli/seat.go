package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"orch/internal/agent"
	"orch/internal/agent/catalogue"
	"orch/internal/agent/drivers"
	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/guide"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/work"
)

// maxArgBytes is the longest prompt that is passed as an argument. Linux allows 128 KiB.
const maxArgBytes = 100 << 10

// mention matches what a TUI takes for the name of a file to read into its prompt.
var mention = work.Pattern(`(^|[\s\pZ])@\S`)

func (a *app) seatFlags(cmd *cobra.Command, req *api.SeatRequest) *cobra.Command {
	flags := cmd.Flags()
	flags.BoolVar(&req.ForceChair, "force-chair", false, "be a Chair although the project has one")
	flags.StringVar(&req.Target, "target", "", "the `BRANCH` for the Chair's tasks; by default the one checked out at the time")
	flags.StringVar(&req.Base, "base", "", "the `REF` at which a new --target starts, and that its pull request is for")
	flags.StringVar(&req.Run, "run", "", "the `RUN` to take over, or with --task to look in")
	flags.StringVar(&req.Task, "task", "", "be the worker of the task `KEY`, not the Chair")
	forceFlag(grantFlags(cmd, &req.Granting), &req.Forcing)
	cmd.MarkFlagsMutuallyExclusive("task", "force-chair")
	cmd.MarkFlagsMutuallyExclusive("task", "target")
	a.tmuxFlag(cmd).MarkFlagsMutuallyExclusive("task", "tmux")
	return cmd
}

// agentSeat is `orch claude`, and the same for any other agent that has a TUI.
func (a *app) agentSeat(name string) *cobra.Command {
	req := api.SeatRequest{Name: name, Tools: true}
	cmd := a.seatFlags(&cobra.Command{
		Use: name + " [-- ARGS]", Short: "Open " + name + " as the Chair, with orch's tools", Example: "  orch " + name + " --target feature",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := api.TakeChair.Permit(a.role()); err != nil {
				return err
			}
			env := a.client().Env
			user, err := config.ReadUser(env)
			if err != nil {
				return err
			}
			chosen, err := user.Agent(name)
			if err != nil {
				return err
			}
			seater, err := seaterFor(chosen)
			if err != nil {
				return err
			}
			if req.Continue && chosen.Protocol == agent.ACP {
				return fault.New(fault.Usage, "orch never learns which conversation the TUI of %s has open", name).
					Then("pass the agent's own flag, as in `orch %s -- --continue`", name)
			}
			if err := chosen.Find(env.With(chosen.Env...)); err != nil {
				return err
			}
			theirs := seater.Resumes(slices.Concat(chosen.Args, args))
			req.Continue = req.Continue && !theirs
			return a.sit(cmd.Context(), req, func(held api.Seated, s agent.Seat) (agent.TUI, error) {
				s.Agent, s.Args, s.Env = chosen, args, s.Env.With(chosen.Env...)
				switch {
				case held.Last == nil || theirs:
				case req.Continue:
					s.Conversation = held.Last.Conversation
				case held.Inherited:
					a.err.printf("To go on with the last Chair's conversation (%s), quit and run `orch %s --continue`.\n", held.Last.Conversation, name)
				}
				return seater.Open(cmd.Context(), s)
			})
		},
	}, &req)
	cmd.Flags().BoolVar(&req.Continue, "continue", false, "open the last Chair's conversation")
	cmd.MarkFlagsMutuallyExclusive("task", "continue")
	return cmd
}

// builtInSeats are those that help lists.
func (a *app) builtInSeats() (seats []*cobra.Command) {
	for _, entry := range catalogue.All() {
		if _, err := seaterFor(entry.Agent()); err == nil {
			seats = append(seats, a.agentSeat(entry.Name))
			seats[len(seats)-1].Flags().Lookup("continue").Hidden = entry.Protocol == agent.ACP
		}
	}
	return seats
}

func seaterFor(chosen agent.Agent) (agent.Seater, error) {
	seater, ok := drivers.For(chosen.Protocol).(agent.Seater)
	if !ok {
		return nil, fault.New(fault.Usage, "orch knows no TUI for the agent %s", chosen.Name).Then("open any program with `orch seat -- COMMAND`")
	}
	if chooser, ok := seater.(agent.Chooser); ok {
		return seater, chooser.Refusal(chosen)
	}
	return seater, nil
}

// addUsersAgents gives each other agent a seat command, which for some can only say why it has none.
func (a *app) addUsersAgents(root *cobra.Command) {
	user, err := config.ReadUser(a.env)
	if err != nil {
		a.err.printf("%s your own agents have no commands: %s\n", paint(yellow, "warning:"), err)
	}
	for _, name := range user.Names() {
		if !slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == name }) {
			root.AddCommand(a.agentSeat(name))
		}
	}
}

func (a *app) seat() *cobra.Command {
	var req api.SeatRequest
	cmd := &cobra.Command{
		Use: "seat -- COMMAND...", Short: "Open any command as the Chair, or as a task's worker", Example: "  orch seat -- bash", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, argv []string) error {
			if err := api.TakeChair.Permit(a.role()); err != nil {
				return err
			}
			program, err := a.env.LookPath(argv[0])
			if err == nil {
				program, err = filepath.Abs(program) // it will start in another folder
			}
			if err != nil {
				return fault.New(fault.AgentMissing, "cannot run %s: %v", argv[0], err).Then("check its name, and your PATH")
			}
			req.Name = filepath.Base(argv[0])
			return a.sit(cmd.Context(), req, func(_ api.Seated, s agent.Seat) (agent.TUI, error) {
				return agent.TUI{Argv: append([]string{program}, argv[1:]...), Env: s.Env, Bell: true}, nil
			})
		},
	}
	cmd.Flags().SetInterspersed(false)
	return a.seatFlags(cmd, &req)
}

// ring tells the person of mail for a program that cannot be woken, by the bell and the window's title.
func (a *app) ring(_ context.Context, text string) error {
	if a.err.terminal {
		a.err.printf("\x1b]2;%s\a\a", text)
	}
	return nil
}

// sit holds a seat for as long as the program that open describes runs in this terminal.
func (a *app) sit(ctx context.Context, req api.SeatRequest, open func(api.Seated, agent.Seat) (agent.TUI, error)) error {
	if req.Task != "" {
		a.err.printf("Preparing the worktree of %s; it opens when its Run has room.\n", req.Task)
	}
	held, err := a.client().Sit(ctx, req)
	if err != nil {
		return err
	}
	defer held.Leave()
	s, err := a.furnish(held)
	if err != nil {
		return err
	}
	defer os.RemoveAll(s.Temp)
	if held.Inherited {
		a.err.printf("You are the Chair of %s, with the tasks and mail that it already has.\n", held.Seat.Run)
	}
	if m := held.Mandate; m != nil && (req.Grant != api.Grant{} || len(m.Warnings) > 0 || m.Hold != nil) {
		a.err.printf("This seat's workers are under %s (%s): %s. The Chair's own conversation is not metered.\n", m, paintMandate(*m), used(*m))
	}
	tui, err := open(held.Seated, s)
	if err != nil {
		return err
	}
	if tui.Close != nil {
		defer tui.Close()
	}
	if tui.Bell {
		tui.Wake = a.ring
	}
	if tui.Wake != nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go a.client().Wake(ctx, tui.Wake)
	}
	defer a.openWindows(ctx, api.Selection{InRun: api.InRun{Run: held.Seat.Run}}, 0)()
	ended := runInTerminal(proc.Spec{Argv: tui.Argv, Dir: s.Dir, Env: tui.Env})
	if req.Target != "" {
		d, _ := client.Call(ctx, a.client(), api.Describe, "", api.RunRef{InRun: api.InRun{Run: held.Seat.Run}})
		a.pullRequest(a.err, d)
	}
	return ended
}

// furnish says what any program in the seat is given.
func (a *app) furnish(held *client.Seat) (s agent.Seat, err error) {
	if s.Dir, err = filepath.Abs(a.dir); err != nil {
		return s, err
	}
	s.Temp = filepath.Join(held.Home.Runtime, held.Seat.ID)
	if err := os.Mkdir(s.Temp, 0o700); err != nil {
		return s, err
	}
	env := a.client().Env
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

// exitStatus is how a seat's program ended, which is how orch ends too.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprint("exit status ", int(e)) }

func runInTerminal(spec proc.Spec) error {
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
				return exitStatus(1)
			}
			return exitStatus(p.Exit().Code)
		}
	}
}

func (a *app) guide() *cobra.Command {
	return &cobra.Command{
		Use: "guide", Short: "Print the guide for a Chair", Example: "  orch guide", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			text := guide.Whole()
			return a.finish(struct {
				Text string `json:"text"`
			}{text}, nil, func() { a.out.write(text) })
		},
	}
}
