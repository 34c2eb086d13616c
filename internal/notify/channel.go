package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"orch/internal/config"
	"orch/internal/proc"
	"orch/internal/work"
)

// patience is how long one try may take.
const patience = 10 * time.Second

// Notification is what a webhook or a command is sent.
type Notification struct {
	Project string `json:"project"`
	Path    string `json:"path"`
	Title   string `json:"title"`
	Text    string `json:"text"` // the title and a line for each item, with &, < and > as entities, as chat services take it
	Items   []Item `json:"items"`
}

// Item is one need, or one Run's end.
type Item struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`
	Run  string `json:"run,omitempty"`
	Task string `json:"task,omitempty"`
	Text string `json:"text"`
	Next string `json:"next"`
}

const ended = "ended"

func compose(project, path string, items []Item) Notification {
	n := Notification{Project: project, Path: path, Title: project + " needs you", Items: items}
	if items[0].Kind == ended { // those come last
		n.Title = project + ": a Run has ended"
	}
	n.Text = escape(n.Title + "\n" + n.body())
	return n
}

func (n Notification) body() string {
	const most = 5
	var lines []string
	for _, item := range n.Items[:min(len(n.Items), most)] {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s (%s): %s", cmp.Or(item.Task, item.Run), item.Kind, item.Text)))
	}
	if len(n.Items) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(n.Items)-most))
	}
	return strings.Join(lines, "\n")
}

func escape(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}

type sender func(context.Context, Notification) error

// A channel is one way to reach the user. open returns nil if it is off.
type channel struct {
	name string
	open func(config.Notify, proc.Env) sender
}

func desktop(settings config.Notify, env proc.Env) sender {
	if settings.NoDesktop {
		return nil
	}
	if runtime.GOOS == "darwin" {
		return func(ctx context.Context, n Notification) error {
			script := "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
			return run(ctx, proc.Spec{Argv: []string{"osascript", "-e", script, "--", n.Title, n.body()}, Env: env})
		}
	}
	_, missing := env.LookPath("notify-send")
	_, noBus := os.Stat(filepath.Join(cmp.Or(env.Get("XDG_RUNTIME_DIR"), "/nonexistent"), "bus"))
	if missing != nil || noBus != nil && env.Get("DBUS_SESSION_BUS_ADDRESS") == "" {
		return nil
	}
	return func(ctx context.Context, n Notification) error {
		// A body may hold markup, and notify-send reads backslashes in it as C does.
		body := strings.ReplaceAll(escape(n.body()), `\`, `\\`)
		return run(ctx, proc.Spec{Argv: []string{"notify-send", "--app-name=orch", "--", n.Title, body}, Env: env})
	}
}

func command(settings config.Notify, env proc.Env) sender {
	if settings.Command == "" {
		return nil
	}
	return func(ctx context.Context, n Notification) error {
		input, err := json.Marshal(n)
		if err != nil {
			return err
		}
		return run(ctx, proc.Spec{
			Argv: proc.Shell(settings.Command), Dir: env.Get("HOME"), Stdin: bytes.NewReader(append(input, '\n')),
			Env: env.With("ORCH_TITLE="+n.Title, "ORCH_BODY="+n.body()),
		})
	}
}

func run(ctx context.Context, spec proc.Spec) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var output proc.Excerpt
	spec.Output = &output
	p, err := proc.Start(spec)
	if err != nil {
		return err
	}
	exit, err := p.Wait(ctx)
	if p.Drain(); err == nil && !exit.OK() {
		err = fmt.Errorf("%s: %s", exit, work.LastLine(output.String()))
	}
	return err
}

func webhook(settings config.Notify, _ proc.Env) sender {
	if settings.Webhook == "" {
		return nil
	}
	return func(ctx context.Context, n Notification) error {
		err := post(ctx, settings.Webhook, n)
		if failure, ok := errors.AsType[*url.Error](err); ok { // it would quote the address, which is a secret
			return failure.Err
		}
		return err
	}
}

func post(ctx context.Context, address string, n Notification) error {
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	client := http.Client{Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	if resp.Body.Close(); resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", resp.StatusCode)
	}
	return nil
}
