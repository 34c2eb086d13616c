package cli

import (
	"context"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/hub"
	"orch/internal/keeper"
	"orch/internal/mcp"
	"orch/internal/project"
	"orch/internal/render"
	"orch/internal/work"
)

func (a *app) hubStatus() *cobra.Command {
	return a.command(api.HubStatus.Info, "status", "orch hub status --json", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		state, err := a.client().Hub(ctx)
		if err != nil {
			return err
		}
		return a.finish(state, nil, func() {
			if state.Running {
				a.out.Printf("The hub is running, as process %s.\n", state.PID)
			} else {
				a.out.Printf("The hub is not running. Any command that needs it starts it.\n")
			}
		})
	})
}

func (a *app) hubStop() *cobra.Command {
	return a.command(api.StopHub.Info, "stop", "orch hub stop", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if err := a.client().StopHub(ctx, a.requestID); err != nil {
			return err
		}
		return a.finish(api.Hub{}, nil, func() { a.out.Printf("The hub is stopped.\n") })
	})
}

// untilSignalled is the life of a command that serves until it is stopped. Handling the signals also gives
// its children their defaults back, if it was started with them ignored.
func untilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
}

func (a *app) hubServe() *cobra.Command {
	return &cobra.Command{
		Use: "serve GIT-COMMON-DIR", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			const started = 3
			syscall.CloseOnExec(started)
			return hub.Serve(ctx, project.Project{CommonDir: args[0]}, os.NewFile(started, "started"))
		},
	}
}

func (a *app) hubStandby() *cobra.Command {
	return &cobra.Command{
		Use: "standby GIT-COMMON-DIR", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			const lock = 3
			syscall.CloseOnExec(lock)
			return hub.StandBy(cmd.Context(), project.Project{CommonDir: args[0]}, os.Stdin)
		},
	}
}

func (a *app) requestShow() *cobra.Command {
	return a.command(api.ShowReceipt.Info, "show ID", "orch request show deploy-7", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.ShowReceipt, api.RequestRef{ID: args[0]}, func(r api.Receipt) {
			switch {
			case r.State == api.Completed:
				a.out.Printf("completed: %s\n%s\n", r.Operation, string(r.Result))
			case r.Running:
				a.out.Printf("pending: %s is still running.\nNext: repeat the command with the same --request-id, which waits for it\n", r.Operation)
			case r.State == api.Pending:
				a.out.Printf("pending: %s was begun, and did not finish.\nNext: repeat the command with the same --request-id, which goes on with it\n", r.Operation)
			default:
				a.out.Printf("absent: it never came, or was refused.\nNext: repeat the command with the same --request-id\n")
			}
			if r.Task != nil {
				render.Tasks(a.out, []work.Task{*r.Task})
			}
		})
	})
}

func (a *app) keeper() *cobra.Command {
	return &cobra.Command{
		Use: "keeper NAME", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			link, err := net.FileConn(os.Stdin)
			if err != nil {
				return err
			}
			os.Stdin.Close() // so that closing link ends the stream
			return keeper.Serve(ctx, link)
		},
	}
}

func (a *app) mcp() *cobra.Command {
	return &cobra.Command{
		Use: "mcp", Short: "Serve orch's tools to an agent, over MCP on standard input and output",
		Example: "  claude mcp add orch -- orch mcp", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return mcp.Serve(cmd.Context(), client.New(cmd.Context(), a.dir, a.env, api.Chair), a.env)
		},
	}
}
