package keeper

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"orch/internal/agent"
	"orch/internal/launch"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/sandbox"
	"orch/internal/wire"
)

// farProtocol rises when a hub and a keeper on another machine could misread each other.
const farProtocol = 1

// unusedLinger is how long a far keeper that holds no worker waits to hear from a hub.
const unusedLinger = 10 * time.Minute

// What the hub asks only of a far keeper.
const (
	// join is the first call on each stream. Only the first of all opens the keeper.
	join wire.Method[joining, joined] = "join"
	// stretch returns the transcript's bytes from a cursor on.
	stretch wire.Method[int64, []byte] = "stretch"
)

type joining struct {
	Spec       Spec
	Worker     bool
	HubHome    string // the user's home folder where the hub is
	Transcript int64  // the length of the hub's copy
}

type joined struct{ Tree, Records string }

// far is what a keeper has besides, if its hub is on another machine.
type far struct {
	place    Place
	env      proc.Env // this machine's own
	sandbox  sandbox.Settings
	vanished *time.Timer

	joining sync.Mutex
	hubHome string

	feeding sync.Mutex
	fed     *os.File
}

// Keep is the whole life of the place's keeper. settings are those of this machine's user.
func (p Place) Keep(ctx context.Context, env proc.Env, settings sandbox.Settings) error {
	if err := p.home.Make(); err != nil {
		return err
	}
	lock, err := p.lock().Take(ctx, time.Second)
	if err != nil {
		return err
	}
	defer lock.Release()
	k, err := newKeeper(ctx)
	if err := errors.Join(err, p.home.KeepBinary(), project.WriteFile(p.home.KeyFile(), []byte(rand.Text()))); err != nil {
		return err
	}
	k.spec, k.home = p.spec(), p.home
	k.far = &far{place: p, sandbox: settings, vanished: time.AfterFunc(unusedLinger, k.quit)}
	k.far.env = project.Untied(env).Without(func(name string) bool { return strings.HasPrefix(name, "SSH_") })
	if err := k.makeSocket(k.spec.controlSocket(), k.serveHub); err != nil {
		return err
	}

	select {
	case <-k.done:
	case <-ctx.Done():
		// The hub must not hear of the agent's end, and blame it for what the machine did.
		k.stopListening()
		if peer, _ := k.hub.get(); peer != nil {
			peer.Close()
		}
	}
	if k.far.joining.Lock(); ctx.Err() != nil && k.lingers() {
		defer time.Sleep(containerLinger)
	}
	return k.close()
}

func (k *keeper) join(_ context.Context, j joining) (joined, error) {
	f := k.far
	f.joining.Lock()
	defer f.joining.Unlock()
	if !proc.Within(0, k.opened) {
		spec := f.place.spec()
		spec.Session, spec.Variables, spec.Sandbox, f.hubHome = j.Spec.Session, j.Spec.Variables, f.sandbox, j.HubHome
		spec.Sandbox.Off = spec.Sandbox.Off || j.Spec.Sandbox.Off
		var err error
		if j.Worker {
			err = alignTranscript(spec.Records, j.Transcript)
		} else {
			spec.Records = ""
			peer, _ := k.hub.get()
			go func() { <-peer.Done(); k.quit() }()
		}
		if err == nil {
			_, err = k.open(k.life, spec)
		}
		if err != nil {
			time.AfterFunc(time.Second, k.quit)
			return joined{}, err
		}
	}
	k.heard()
	return joined{k.spec.Tree, k.spec.Records}, nil
}

// heard puts off the end of a keeper whose hub has vanished.
func (k *keeper) heard() {
	switch {
	case k.far == nil:
	case k.worker == nil:
		k.far.vanished.Reset(unusedLinger)
	default:
		k.far.vanished.Reset(launch.Linger)
	}
}

// alignTranscript leaves a hole for what earlier places wrote, so that a cursor is the same on both machines.
func alignTranscript(records string, size int64) error {
	if err := os.MkdirAll(records, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(records, TranscriptFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if have, err := file.Seek(0, io.SeekEnd); err != nil || have >= size {
		return err
	}
	return file.Truncate(size)
}

func (k *keeper) stretch(_ context.Context, cursor int64) ([]byte, error) {
	file, err := os.Open(filepath.Join(k.spec.Records, TranscriptFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, cursor, chunkBytes))
}

// variables puts the few that the hub sent on top of this machine's own.
func (f *far) variables(v Variables) Variables {
	v.Env = withOrch(f.env.With(v.Env...), f.place.home)
	return v
}

// agent reads what lay in the user's home folder as lying in the one here.
func (f *far) agent(a agent.Agent) agent.Agent {
	here := func(path string) string {
		if rest, ok := strings.CutPrefix(path, f.hubHome+"/"); ok && f.hubHome != "" {
			return f.env.Get("HOME") + "/" + rest
		}
		return path
	}
	if a.State = slices.Clone(a.State); a.Protocol != agent.Command {
		a.Command = here(a.Command)
	}
	for i, path := range a.State {
		a.State[i] = here(path)
	}
	return a
}
