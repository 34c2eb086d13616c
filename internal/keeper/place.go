package keeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"orch/internal/launch"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/work"
	"orch/internal/worktree"
)

// greeting is a relay's first line. Whatever a login script printed before it is not part of the stream.
const greeting = "orch-relay "

// Place is the files and processes that another machine's hub has on this one.
type Place struct {
	launch.Place
	home project.Home
}

// PlaceOf returns a place, which need not exist.
func PlaceOf(env proc.Env, id string) (Place, error) {
	p, ok := launch.ParseID(id)
	if !ok {
		return Place{}, fmt.Errorf("%q names no place", id)
	}
	home, err := project.FarHome(env, p.Project, id)
	return Place{p, home}, err
}

// Places lists a project's places.
func Places(env proc.Env, projectID string) ([]launch.Place, error) {
	home, err := project.FarHome(env, projectID, "")
	if err != nil {
		return nil, err
	}
	folders, err := os.ReadDir(home.Shared())
	places := []launch.Place{}
	for _, folder := range folders {
		id, far := strings.CutPrefix(folder.Name(), project.FarPrefix)
		if p, ok := launch.ParseID(id); far && ok && p.Project == projectID {
			places = append(places, p)
		}
	}
	return places, err
}

// spec is the part of a keeper's Spec that only this machine knows.
func (p Place) spec() Spec {
	return Spec{
		Home: p.home, Name: "k", Tree: filepath.Join(p.home.Trees(), p.Name), Records: p.home.Records(),
		Lock: project.Lock(filepath.Join(p.home.State, "tree.lock")),
	}
}

// lock is held by its keeper from before it listens.
func (p Place) lock() project.Lock { return project.Lock(filepath.Join(p.home.State, "place.lock")) }

// State proves by the lock whether its keeper runs.
func (p Place) State() launch.State {
	if p.lock().Taken() {
		return launch.State{Phase: launch.Running}
	}
	s := launch.State{Phase: launch.Gone, Cause: "its keeper was ended", Files: worktree.At(p.spec().Tree, nil, nil).Exists()}
	if _, err := os.Stat(p.home.State); err != nil {
		s.Cause = "its folder has been removed"
	} else if p.lock().Holder().PID != 0 {
		s.Cause = "its keeper was killed, or its host has restarted"
	}
	return s
}

// Start starts its keeper as a daemon, unless one runs, and returns once that listens.
func (p Place) Start(ctx context.Context, env proc.Env) error {
	orch, err := os.Executable()
	if err := errors.Join(err, p.home.Make()); err != nil || p.lock().Taken() {
		return err
	}
	logFile := filepath.Join(p.home.State, "keeper.log")
	log, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := proc.Daemonize(ctx, proc.Spec{Argv: append([]string{orch}, p.KeepArgs()...), Dir: "/", Env: env, Stdout: log, Stderr: log}); err != nil {
		return err
	}
	for began := time.Now(); !proc.Within(2*time.Millisecond, ctx.Done()); {
		if conn, err := project.Dial(p.spec().controlSocket()); err == nil {
			return conn.Close()
		}
		if said, _ := os.ReadFile(logFile); len(said) > 0 && !p.lock().Taken() || time.Since(began) > time.Minute {
			return fmt.Errorf("its keeper did not start: %s", work.Headline(string(said), 500))
		}
	}
	return ctx.Err()
}

// Remove ends its processes and deletes its files. The cache stays.
func (p Place) Remove(ctx context.Context) error {
	spec := p.spec()
	err := unended(proc.End(func() []proc.ID {
		if p.lock().Taken() {
			return []proc.ID{p.lock().Holder()}
		}
		return Processes(spec)
	}))
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	_ = os.Rename(spec.Tree, spec.Tree+".removed") // or half of it could pass for the worker's files, if this is cut short
	return errors.Join(worktree.RemoveAll(p.home.Runtime), worktree.RemoveAll(p.home.State))
}

// Relay joins a hub's stream to the keeper, until either ends. build is this binary's version.
func (p Place) Relay(in io.Reader, out io.Writer, build string) error {
	spec := p.spec()
	conn, err := Dial(spec.controlSocket(), spec.bell())
	if err != nil {
		return err
	}
	defer conn.Close()
	key, err := os.ReadFile(p.home.KeyFile())
	if err == nil {
		_, err = conn.Write(key)
	}
	if err == nil {
		_, err = fmt.Fprintf(out, "\n%s%d %s\n", greeting, farProtocol, build)
	}
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, in)
		conn.Close()
	}()
	_, _ = io.Copy(out, conn) // however it ends, the hub asks how the place stands
	return nil
}
