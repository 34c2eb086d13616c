package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/work"
)

// tmuxPatience is how long tmux may take to answer.
const tmuxPatience = 5 * time.Second

func (a *app) tmuxFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.tmux, "tmux", false, "open each worker in a window of the tmux that you are in")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return a.checkTmux(cmd.Context()) }
	return cmd
}

// checkTmux refuses --tmux before anything starts.
func (a *app) checkTmux(ctx context.Context) error {
	if !a.tmux {
		return nil
	}
	if err := api.Watch.Permit(a.role()); err != nil {
		return err
	}
	const instead = "run this inside tmux, or leave out --tmux and use `orch attach SESSION`"
	if a.env.Get("TMUX") == "" {
		return fault.New(fault.Usage, "--tmux opens windows of the tmux that you are in, and you are in none").Then(instead)
	}
	if err := a.runTmux(ctx, "has-session"); err != nil {
		return fault.New(fault.Usage, "--tmux cannot be used: %v", err).Then(instead)
	}
	return nil
}

func (a *app) runTmux(ctx context.Context, args ...string) error {
	for i, arg := range args {
		if rest, ok := strings.CutSuffix(arg, ";"); ok { // tmux would begin another command there
			args[i] = rest + `\;`
		}
	}
	ctx, cancel := context.WithTimeout(ctx, tmuxPatience)
	defer cancel()
	var said proc.Excerpt
	exit, err := proc.Run(ctx, proc.Spec{Argv: append([]string{"tmux"}, args...), Env: a.env, Stderr: &said})
	if err == nil && !exit.OK() {
		return fault.New(fault.Usage, "tmux says: %s", work.LastLine(said.String()))
	}
	return err
}

// openWindow has tmux run `orch attach`. Given more than one word, tmux uses no shell. It does read a name as a format.
func (a *app) openWindow(ctx context.Context, session string) {
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '-'
	}, session)
	args := []string{"new-window", "-d", "-n", name}
	for _, variable := range a.env { // a window has the server's variables, and these say where a project's hub is
		if key, _, _ := strings.Cut(variable, "="); key == "HOME" || key == "PATH" || strings.HasPrefix(key, "XDG_") || strings.HasPrefix(key, "ORCH_") {
			args = append(args, "-e", variable)
		}
	}
	orch, err := os.Executable()
	dir, _ := filepath.Abs(a.dir)
	if err == nil {
		err = a.runTmux(ctx, append(args, "--", orch, "-C", dir, "attach", "--until-accepted", "--", session)...)
	}
	if err != nil {
		a.err.printf("%s no window was opened for %s: %s\n", paint(yellow, "warning:"), session, err)
	}
}

// openWindows opens one for each of the selected workers as it starts, until stop is called.
func (a *app) openWindows(ctx context.Context, which api.Selection, after int64) (stop func()) {
	if !a.tmux {
		return func() {}
	}
	watching, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		opened := map[string]bool{}
		for events := (api.EventsRequest{Run: which.Run, After: after, Wait: true}); ; {
			live, _ := client.Call(watching, a.client(), api.ListWorkers, "", api.WorkersRequest{Run: which.Run, Live: true, Fast: true})
			for _, w := range live.Workers {
				if !opened[w.Session] && (len(which.Keys) == 0 || slices.Contains(which.Keys, w.Key)) {
					opened[w.Session] = true
					a.openWindow(ctx, w.Session)
				}
			}
			news, err := client.Call(watching, a.client(), api.ListEvents, "", events)
			if events.After = news.Next; err != nil {
				return
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
