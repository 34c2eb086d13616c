// Package tmux opens a window on each worker, in the tmux that the caller is in.
package tmux

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/work"
)

// patience is how long tmux may take to answer.
const patience = 5 * time.Second

// Windows runs `orch attach` in a window for each worker. A nil one opens none.
type Windows struct {
	Client *client.Client
	Dir    string
	Env    proc.Env
	Err    *console.Screen
}

// Check refuses --tmux before anything starts.
func Check(ctx context.Context, env proc.Env) error {
	const instead = "run this inside tmux, or leave out --tmux and use `orch attach SESSION`"
	if env.Get("TMUX") == "" {
		return fault.New(fault.Usage, "--tmux opens windows of the tmux that you are in, and you are in none").Then(instead)
	}
	if err := run(ctx, env, "has-session"); err != nil {
		return fault.New(fault.Usage, "--tmux cannot be used: %v", err).Then(instead)
	}
	return nil
}

func run(ctx context.Context, env proc.Env, args ...string) error {
	for i, arg := range args {
		if rest, ok := strings.CutSuffix(arg, ";"); ok { // tmux would begin another command there
			args[i] = rest + `\;`
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var said proc.Excerpt
	exit, err := proc.Run(ctx, proc.Spec{Argv: append([]string{"tmux"}, args...), Env: env, Stderr: &said})
	if err == nil && !exit.OK() {
		return fault.New(fault.Usage, "tmux says: %s", work.LastLine(said.String()))
	}
	return err
}

// Open has tmux run `orch attach`. Given more than one word, tmux uses no shell. It does read a name as a format.
func (t *Windows) Open(ctx context.Context, session string) {
	if t == nil {
		return
	}
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '-'
	}, session)
	args := []string{"new-window", "-d", "-n", name}
	for _, variable := range t.Env { // a window has the server's variables, and these say where a project's hub is
		if key, _, _ := strings.Cut(variable, "="); key == "HOME" || key == "PATH" || strings.HasPrefix(key, "XDG_") || strings.HasPrefix(key, "ORCH_") {
			args = append(args, "-e", variable)
		}
	}
	orch, err := os.Executable()
	dir, _ := filepath.Abs(t.Dir)
	if err == nil {
		err = run(ctx, t.Env, append(args, "--", orch, "-C", dir, "attach", "--until-accepted", "--", session)...)
	}
	if err != nil {
		t.Err.Printf("%s no window was opened for %s: %s\n", console.Yellow.Paint("warning:"), session, err)
	}
}

// Follow opens one for each of the selected workers as it starts, until stop is called.
func (t *Windows) Follow(ctx context.Context, which api.Selection, after int64) (stop func()) {
	if t == nil {
		return func() {}
	}
	watching, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		opened := map[string]bool{}
		for events := (api.EventsRequest{Run: which.Run, After: after, Wait: true}); ; {
			live, _ := client.Call(watching, t.Client, api.ListWorkers, "", api.WorkersRequest{Run: which.Run, Live: true, Fast: true})
			for _, w := range live.Workers {
				if !opened[w.Session] && (len(which.Keys) == 0 || slices.Contains(which.Keys, w.Key)) {
					opened[w.Session] = true
					t.Open(ctx, w.Session)
				}
			}
			news, err := client.Call(watching, t.Client, api.ListEvents, "", events)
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
