// Package ssh starts keepers on hosts that the user's own ssh can reach.
package ssh

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"orch/internal/fault"
	"orch/internal/launch"
	"orch/internal/proc"
	"orch/internal/work"
)

// Host is the transport to one host.
type Host struct {
	Destination string
	Config      string // a file in place of ~/.ssh/config, or ""
	Binary      string // the orch to put there
	Named       bool   // the user chose it, so it need not be for this machine's system
	Env         proc.Env
}

// argv runs a line of shell on the host. No option bears on host keys, which are checked as the user has it.
func (h Host) argv(line string) []string {
	argv := []string{"ssh", "-T", "-a", "-x"} // no terminal, and neither the user's keys nor their display
	if h.Config != "" {
		argv = append(argv, "-F", h.Config)
	}
	for _, option := range []string{
		"BatchMode=yes", // nobody is there to answer
		// A master's ssh lasts as long as any session that shares it, and ending it would cut them all. The user's own is still used.
		"ControlMaster=no",
		"PermitLocalCommand=no", // it would run for each call, and print into the link
		"ClearAllForwardings=yes", "GSSAPIDelegateCredentials=no", "RemoteCommand=none", "ConnectTimeout=20", "ServerAliveInterval=20",
	} {
		argv = append(argv, "-o", option)
	}
	// The login shell can be of any family, and they agree only on plain text in single quotes.
	return append(argv, "--", h.Destination, "sh -c '"+line+"'")
}

// answerMark begins the line that is the answer, since a login script may print others.
const answerMark = "orch-answer "

// run returns the answer of a line of shell.
func (h Host) run(ctx context.Context, line string, stdin io.Reader) (string, error) {
	var out bytes.Buffer
	var complaint proc.Excerpt
	exit, err := proc.Run(ctx, proc.Spec{Argv: h.argv(line), Dir: "/", Env: h.Env, Stdin: stdin, Stdout: &out, Stderr: &complaint})
	if err == nil && !exit.OK() {
		err = errors.New(cmp.Or(work.Headline(strings.Join(strings.Fields(complaint.String()), " "), 1000), exit.String()))
	}
	_, answer, found := strings.Cut(out.String(), answerMark)
	if err == nil && !found {
		err = errors.New("it ran no command")
	}
	if err != nil {
		return "", fault.New(fault.Unreachable, "ssh %s: %v", h.Destination, err).
			Then("see that `ssh %s true` works without asking anything", work.ShellWord(h.Destination))
	}
	answer, _, _ = strings.Cut(answer, "\n")
	return answer, nil
}

// orch runs one of `orch place`'s commands on the host, and puts orch there first if need be.
func (h Host) orch(ctx context.Context, result any, args ...string) error {
	path, err := h.path()
	if err != nil {
		return err
	}
	line := fmt.Sprintf(`if test -x %[1]s; then a=$(%[1]s place %[2]s) && echo "%[3]s$a"; else echo "%[3]s%[4]s$(uname -sm)"; fi`,
		path, strings.Join(args, " "), answerMark, missing)
	answer, err := h.run(ctx, line, nil)
	if system, lacks := strings.CutPrefix(answer, missing); lacks {
		if err = h.install(ctx, system); err == nil {
			answer, err = h.run(ctx, line, nil)
		}
	}
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal([]byte(answer), result)
}

// Claim starts the keeper apart from the connection, which it outlives.
func (h Host) Claim(ctx context.Context, c launch.Claim) error {
	return h.orch(ctx, nil, "start", c.ID())
}

// Open runs the relay.
func (h Host) Open(_ context.Context, p launch.Place) (io.ReadWriteCloser, error) {
	path, err := h.path()
	if err != nil {
		return nil, err
	}
	return launch.Pipe(h.argv("exec "+path+" "+strings.Join(p.RelayArgs(), " ")), h.Env)
}

// State asks the host whether anything holds the keeper's lock.
func (h Host) State(ctx context.Context, p launch.Place) (s launch.State) {
	if err := h.orch(ctx, &s, "state", p.ID()); err != nil {
		return launch.State{Phase: launch.Unreachable, Cause: err.Error()}
	}
	return s
}

// Remove ends the place's processes, and deletes its folder.
func (h Host) Remove(ctx context.Context, p launch.Place) error {
	return h.orch(ctx, nil, "remove", p.ID())
}

// List returns the project's places that have a folder on the host.
func (h Host) List(ctx context.Context, project string) (places []launch.Place, err error) {
	err = h.orch(ctx, &places, "list", project)
	return places, err
}

// Examine changes nothing on the host.
func (h Host) Examine(ctx context.Context) (string, error) {
	answer, err := h.run(ctx, `echo "`+answerMark+`$(uname -sm), $(git version)"`, nil)
	if err != nil {
		return "", err
	}
	system, git, _ := strings.Cut(answer, ", ")
	if git == "" {
		return "", fault.New(fault.BadGit, "%s has no git on the PATH that ssh gives a command", h.Destination).Then("install git there")
	}
	return answer, h.suits(system)
}
