package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"orch/internal/agent"
	"orch/internal/agent/catalogue"
	"orch/internal/api"
	"orch/internal/config"
	"orch/internal/console"
	"orch/internal/guide"
	"orch/internal/sit"
)

func (a *app) seatFlags(cmd *cobra.Command, req *api.SeatRequest) *cobra.Command {
	flags := cmd.Flags()
	flags.BoolVar(&req.ForceChair, "force-chair", false, "be a Chair although the project has one")
	flags.StringVar(&req.Target, "target", "", "the `BRANCH` for the Chair's tasks; by default the one checked out at the time")
	flags.StringVar(&req.Base, "base", "", "the `REF` at which a new --target starts, and that its pull request is for")
	flags.StringVar(&req.Run, "run", "", "the `RUN` to take over, or with --task to look in")
	flags.StringVar(&req.Task, "task", "", "be the worker of the task `KEY`, not the Chair")
	forceFlag(grantFlags(cmd, &req.Granting), &req.Forcing)
	return refuseTogether(a.tmuxFlag(cmd), "task", "force-chair", "target", "tmux")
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
			return a.sitter().Agent(cmd.Context(), req, args)
		},
	}, &req)
	cmd.Flags().BoolVar(&req.Continue, "continue", false, "open the last Chair's conversation")
	return refuseTogether(cmd, "task", "continue")
}

// builtInSeats are those that help lists.
func (a *app) builtInSeats() (seats []*cobra.Command) {
	for _, entry := range catalogue.All() {
		if _, err := sit.SeaterFor(entry.Agent()); err == nil {
			seats = append(seats, a.agentSeat(entry.Name))
			seats[len(seats)-1].Flags().Lookup("continue").Hidden = entry.Protocol == agent.ACP
		}
	}
	return seats
}

// addUsersAgents gives each other agent a seat command, which for some can only say why it has none.
func (a *app) addUsersAgents(root *cobra.Command) {
	user, err := config.ReadUser(a.env)
	if err != nil {
		a.err.Printf("%s your own agents have no commands: %s\n", console.Yellow.Paint("warning:"), err)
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
			return a.sitter().Program(cmd.Context(), req, argv)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return a.seatFlags(cmd, &req)
}

func (a *app) guide() *cobra.Command {
	return &cobra.Command{
		Use: "guide", Short: "Print the guide for a Chair", Example: "  orch guide", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			text := guide.Whole()
			return a.finish(struct {
				Text string `json:"text"`
			}{text}, nil, func() { a.out.Write(text) })
		},
	}
}

func (a *app) sitter() *sit.Sitter {
	return &sit.Sitter{Client: a.client(), Dir: a.dir, Env: a.env, Err: a.err, Windows: a.windows()}
}
