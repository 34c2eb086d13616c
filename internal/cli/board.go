package cli

import (
	"context"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"orch/internal/api"
	"orch/internal/board/tui"
	"orch/internal/board/web"
	"orch/internal/console"
	"orch/internal/fault"
)

// webFlags say how to serve a board.
type webFlags struct {
	on, noOpen bool
	port       uint16
}

func (f *webFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.on, "web", false, "serve the board to a browser on this machine")
	cmd.Flags().Uint16Var(&f.port, "port", 0, "with --web: the `PORT` on loopback; by default a free one")
	cmd.Flags().BoolVar(&f.noOpen, "no-open", false, "with --web: only print the link")
}

func (f *webFlags) check() error {
	if !f.on && *f != (webFlags{}) {
		return fault.New(fault.Usage, "--port and --no-open are for the web board").Then("add --web")
	}
	return nil
}

func (a *app) board() *cobra.Command {
	var req api.BoardRequest
	var serve webFlags
	cmd := a.command(api.GetBoard.Info, "board", "orch board --web", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		switch err := serve.check(); {
		case err != nil:
			return err
		case serve.on:
			ctx, stop := untilSignalled(ctx)
			defer stop()
			return a.serveBoard(ctx, req.Run, serve)
		case a.json:
			return show(ctx, a, api.GetBoard, req, nil)
		case !a.out.Terminal || !term.IsTerminal(syscall.Stdin):
			return fault.New(fault.Usage, "the board needs a terminal").Then("use `orch board --web`, `orch board --json` or plain `orch`")
		}
		return tui.Show(ctx, req.Run, tui.Options{Client: a.client(), Out: a.out, Dir: a.dir, Env: a.env})
	})
	serve.add(cmd)
	cmd.Flags().StringVar(&req.Run, "run", "", "show only this `RUN`")
	return cmd
}

// serveBoard serves until ctx ends. A link works once, so each that is used is followed by another.
func (a *app) serveBoard(ctx context.Context, run string, f webFlags) error {
	if _, err := call(ctx, a, api.GetBoard, api.BoardRequest{InRun: api.InRun{Run: run}}); err != nil { // so that a refusal comes here, and not in the page
		return err
	}
	server, err := web.Listen(a.client(), run, f.port)
	if err != nil {
		return err
	}
	var offer func(words string)
	offer = func(words string) {
		link := server.Link(func() { offer("For another browser:") })
		_ = a.finish(struct {
			URL string `json:"url"`
		}{link}, nil, func() { a.out.Printf("%s %s\n", words, console.Bold.Paint(link)) })
	}
	offer("The board is open until Ctrl-C, at")
	if !f.noOpen && a.out.Terminal && !a.json {
		defer server.OpenBrowser()()
	}
	return server.Serve(ctx)
}
