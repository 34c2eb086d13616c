// Package git is the only place where git is run. It offers verbs, and parses their output.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"orch/internal/fault"
	"orch/internal/proc"
)

// oldest is the first release whose merge-tree can merge without a checkout.
var oldest = []int{2, 38}

// Repo runs git in one folder, with one environment.
type Repo struct {
	Dir string
	Env proc.Env

	// Hooks lets the repository's hooks run. Only a keeper sets it, and with it the Sandbox.
	Hooks   bool
	Sandbox proc.Sandbox

	// Journal is a folder in which to note the ref locks that git may take, or "". See ClearLocks.
	Journal string

	durable bool
}

// Error is a git command that ended with a failing status.
type Error struct {
	Verb   string
	Exit   proc.Exit
	Stderr string
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git %s: %s", e.Verb, e.Exit)
	}
	return fmt.Sprintf("git %s: %s", e.Verb, e.Stderr)
}

// With returns the Repo with more NAME=value variables.
func (r Repo) With(pairs ...string) Repo {
	r.Env = r.Env.With(pairs...)
	return r
}

// Unhooked returns the Repo with its hooks off.
func (r Repo) Unhooked() Repo {
	r.Hooks = false
	return r
}

// Durable returns the Repo with the refs and loose objects that it writes synced to disk, which git does not do by default.
func (r Repo) Durable() Repo {
	r.durable = true
	return r
}

// hooksOf lists the hooks that a verb of orch's can run: see githooks(5).
func hooksOf(verb string) []string {
	hooks := []string{"reference-transaction", "post-index-change"}
	switch verb {
	case "checkout", "restore":
		return append(hooks, "post-checkout")
	case "commit", "merge", "cherry-pick":
		return append(hooks, "pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-merge")
	case "gc":
		return append(hooks, "pre-auto-gc")
	}
	return hooks
}

func (r Repo) spec(args []string) proc.Spec {
	argv := []string{"git"}
	if !r.Hooks {
		argv = append(argv, "-c", "core.hooksPath=/dev/null")
		for _, hook := range hooksOf(verb(args)) { // those that the configuration defines are in no folder
			argv = append(argv, "-c", "hook."+hook+".enabled=false")
		}
	}
	if r.durable {
		argv = append(argv, "-c", "core.fsync=loose-object,reference")
	}
	// Without optional locks, looking at a tree never makes someone's commit fail. A full disk is known by its English words.
	env := r.Env.With("GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "LANGUAGE=en")
	return proc.Spec{Argv: append(argv, args...), Dir: r.Dir, Env: env, Sandbox: r.Sandbox}
}

func (r Repo) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	spec := r.spec(args)
	spec.Stdin, spec.Stdout = stdin, stdout
	wait, err := start(spec, verb(args))
	if err != nil {
		return err
	}
	return wait(ctx)
}

func verb(args []string) string {
	for args[0] == "-c" {
		args = args[2:]
	}
	return args[0]
}

// start starts git. wait tells its refusal, which is an *Error, from its death and from the disk's refusal.
func start(spec proc.Spec, verb string) (wait func(context.Context) error, err error) {
	var stderr proc.Excerpt
	spec.Stderr = &stderr
	p, err := proc.Start(spec)
	if err != nil {
		return nil, fmt.Errorf("cannot run git %s: %w", verb, err)
	}
	return func(ctx context.Context) error {
		exit, err := p.Wait(ctx)
		refusal := &Error{Verb: verb, Exit: exit, Stderr: stderr.String()}
		switch {
		case err != nil:
			return fmt.Errorf("cannot run git %s: %w", verb, err)
		case exit.OK():
			return nil
		case exit.Signal != "" || exit.Code == 128 && strings.Contains(refusal.Stderr, "died of signal"):
			p.EndGroup()
			return fault.New(fault.CutShort, "git %s was killed (%s)", verb, exit).Then("try again")
		case exit.Code != 1 && fault.BlamesDisk(refusal.Stderr): // a hook's refusal is 1
			return fault.Disk(refusal.Error())
		}
		return refusal
	}, nil
}

// lockless are the verbs that take no lock and move nothing, so that one which is killed is simply run again.
var lockless = []string{
	"cat-file", "check-ignore", "commit-tree", "config", "diff", "diff-index", "diff-tree", "for-each-ref", "hash-object", "ls-files",
	"merge-base", "merge-tree", "rev-list", "rev-parse", "status", "symbolic-ref", "var", "version", "worktree",
}

// feed runs git with input, and returns its output less the last newline, also when it fails.
func (r Repo) feed(ctx context.Context, input string, args ...string) (string, error) {
	for tries := 1; ; tries++ {
		var stdin io.Reader
		if input != "" {
			stdin = strings.NewReader(input)
		}
		var stdout bytes.Buffer
		err := r.stream(ctx, stdin, &stdout, args...)
		if tries == 5 || !fault.Is(err, fault.CutShort) || !slices.Contains(lockless, verb(args)) {
			return strings.TrimSuffix(stdout.String(), "\n"), err
		}
	}
}

func (r Repo) output(ctx context.Context, args ...string) (string, error) {
	return r.feed(ctx, "", args...)
}

func (r Repo) run(ctx context.Context, args ...string) error {
	return r.stream(ctx, nil, nil, args...)
}

// fields runs git and splits its NUL-terminated output.
func (r Repo) fields(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.output(ctx, args...)
	return splitNUL(out), err
}

func splitNUL(s string) []string {
	if s == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(s, "\x00"), "\x00")
}

// answer turns the status of a git command that exits 1 for "no" into a bool.
func answer(err error) (bool, error) {
	if e, ok := errors.AsType[*Error](err); ok && e.Exit.Code == 1 {
		return false, nil
	}
	return err == nil, err
}

// Version returns git's version, or an error for the user if git is missing or too old.
func Version(ctx context.Context, env proc.Env) (string, error) {
	install := fmt.Sprintf("install git %d.%d or newer, and put it first on your PATH", oldest[0], oldest[1])
	out, err := Repo{Dir: "/", Env: env}.output(ctx, "version")
	words := strings.Fields(out)
	if err != nil || len(words) < 3 {
		return "", fault.New(fault.BadGit, "git is not installed, or does not run").Then("%s", install)
	}
	var numbers []int
	for part := range strings.SplitSeq(words[2], ".") {
		n, _ := strconv.Atoi(part)
		numbers = append(numbers, n)
	}
	if slices.Compare(numbers, oldest) < 0 {
		return "", fault.New(fault.BadGit, "git %s is too old for orch", words[2]).Then("%s", install)
	}
	return words[2], nil
}
