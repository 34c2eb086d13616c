package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// patience bounds every wait, so that a hang is an error.
const patience = 3 * time.Minute

// A shell runs the machine's programs in one folder.
type shell struct {
	*machine
	dir  string
	vars []string // NAME=value pairs that win over the machine's
	exit int      // the status that its commands must end with

	extra time.Duration // that they may take, beyond the usual patience
}

const anyStatus = -1

func (s shell) exiting(status int) shell {
	s.exit = status
	return s
}

func (m *machine) in(dir string) shell { return shell{machine: m, dir: dir} }

func (s shell) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin(), program), args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.dir, s.env.With(s.vars...), time.Second
	return cmd
}

// run times a command from its start to its exit.
func (s shell) run(program string, args ...string) outcome {
	ctx, cancel := context.WithTimeout(s.ctx, patience+s.extra)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := s.command(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	err := cmd.Run()
	o := outcome{m: s.machine, began: began, took: time.Since(began)}
	o.line, o.stdout = program+" "+strings.Join(args, " "), stdout.String()
	if status := cmd.ProcessState.ExitCode(); status < 0 || status != s.exit && s.exit != anyStatus {
		s.fail(fmt.Errorf("%s: %w\n%.2000s%.2000s", o.line, cmp.Or(err, errors.New("it should have failed")), o.stdout, &stderr))
	}
	return o
}

func (s shell) orch(args ...string) outcome { return s.run("orch", args...) }
func (s shell) git(args ...string) outcome  { return s.run("git", args...) }

func (s shell) write(name, content string) {
	if s.ok() {
		s.check(os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o644))
	}
}

// An outcome is a command that has ended.
type outcome struct {
	m            *machine
	line, stdout string
	began        time.Time
	took         time.Duration
}

// saying returns the command's time, if its output holds all of the texts.
func (o outcome) saying(texts ...string) time.Duration {
	for _, text := range texts {
		o.m.expect(strings.Contains(o.stdout, text), "%s did not print %q:\n%.2000s", o.line, text, o.stdout)
	}
	return o.took
}

func (o outcome) text() string { return strings.TrimSpace(o.stdout) }

func decode[T any](o outcome) (result T) {
	err := json.Unmarshal([]byte(o.stdout), &result)
	o.m.expect(err == nil, "%s: %v", o.line, err)
	return result
}

// await polls for something that is not being timed.
func (m *machine) await(what string, holds func() bool) {
	for began := time.Now(); m.ok() && !holds(); m.pause(10 * time.Millisecond) {
		m.expect(time.Since(began) < patience, "gave up waiting for %s", what)
	}
}

func (m *machine) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-m.ctx.Done():
	}
}
