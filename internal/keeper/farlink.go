package keeper

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/launch"
	"orch/internal/project"
	"orch/internal/sandbox"
	"orch/internal/wire"
)

const (
	// A stream is closed if a ping, sent after each pulse, has no answer within pulsePatience. Nothing else tells of a dead network.
	pulse         = 10 * time.Second
	pulsePatience = 30 * time.Second

	// maxMirror bounds the copy of a transcript, whatever the far side sends.
	maxMirror = 256 << 20
)

// Far is what a Link must know of a keeper on another machine.
type Far struct {
	launch.Launcher
	Cache chan struct{} // with room for one: whoever is sending commits to its cache
}

type farLink struct {
	Far
	joined
	mirroring sync.Mutex
}

// alwaysSent are the variables that go to every machine: orch's own, and the name on commits.
var alwaysSent = []string{
	project.EnvRole, project.EnvSession, project.EnvTask, project.EnvBase, project.EnvSlot, project.EnvPort,
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
}

// sent leaves out the caller's variables that the user has not named.
func (f Far) sent(v Variables) Variables {
	v.Env = v.Env.Without(func(name string) bool { return !slices.Contains(alwaysSent, name) && !slices.Contains(f.Env, name) })
	return v
}

// Join makes a Link of a relay's stream, and opens its keeper if that is new. It closes the stream if it fails.
// If the stream was the trouble, the error is a wire.ErrClosed.
func Join(ctx context.Context, stream io.ReadWriteCloser, f Far, spec Spec, mux wire.Mux) (_ *Link, err error) {
	stuck := time.AfterFunc(2*pulsePatience, func() { stream.Close() })
	defer stuck.Stop()
	defer context.AfterFunc(ctx, func() { stream.Close() })()
	defer func() {
		if err != nil {
			stream.Close()
		}
	}()
	rest, err := greeted(stream)
	if err != nil {
		return nil, err
	}
	l := &Link{Peer: wire.NewPeer(rest, mux), spec: spec, far: &farLink{Far: f}}
	j := joining{
		Spec:   Spec{Session: spec.Session, Variables: f.sent(spec.Variables), Sandbox: sandbox.Settings{Off: f.Unsandboxed}},
		Worker: spec.Records != "", HubHome: spec.Env.Get("HOME"),
	}
	if info, err := os.Stat(filepath.Join(spec.Records, TranscriptFile)); err == nil && j.Worker {
		j.Transcript = info.Size()
	}
	if l.far.joined, err = join.Call(ctx, l.Peer, j); err != nil {
		return nil, err
	}
	l.beat()
	return l, nil
}

// greeted reads a stream up to the end of the relay's greeting, and returns the rest.
func greeted(stream io.ReadWriteCloser) (io.ReadWriteCloser, error) {
	in := bufio.NewReaderSize(stream, 512)
	for range 1000 {
		line, err := in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, fmt.Errorf("%w: %w", wire.ErrClosed, err)
		}
		if version, ok := strings.CutPrefix(strings.TrimSpace(string(line)), greeting); ok {
			if protocol, build, _ := strings.Cut(version, " "); protocol != fmt.Sprint(farProtocol) {
				return nil, fault.New(fault.Mismatch, "the orch there, %s, cannot work with this one", build).Then("put this version of orch there")
			}
			return struct {
				io.Reader
				io.WriteCloser
			}{in, stream}, nil
		}
	}
	return nil, errors.New("what answers there is not orch")
}

func (l *Link) beat() {
	time.AfterFunc(pulse, func() {
		dead := time.AfterFunc(pulsePatience, l.Close)
		defer dead.Stop()
		if _, err := ping.Call(context.Background(), l.Peer, wire.None{}); err == nil {
			l.beat()
		}
	})
}

// Far reports whether the keeper is on another machine.
func (l *Link) Far() bool { return l.far != nil }

// Tree is the path of the tree, on the keeper's machine.
func (l *Link) Tree() string {
	if l.far != nil {
		return l.far.Tree
	}
	return l.spec.Tree
}

// Attached is the folder of the worker's attachments, on the keeper's machine.
func (l *Link) Attached() string {
	if l.far != nil {
		return filepath.Join(l.far.Records, AttachedDir)
	}
	return filepath.Join(l.spec.Records, AttachedDir)
}

// Prepare makes a worker's tree ready for an attempt, or a check tree for checks. repo is the project.
func (l *Link) Prepare(ctx context.Context, repo git.Repo, p Preparation) (done Prepared, err error) {
	if l.far != nil {
		p.Variables, p.Lease = l.far.sent(p.Variables), ""
		if p.Parcel, err = p.Start.Source.Wrap(l.far.Includes); err != nil {
			return done, err
		}
	}
	if err := l.Supply(ctx, repo, p.Start.Commit, p.Start.Base, p.Start.Saved, p.Merge); err != nil {
		return done, err
	}
	if done, err = prepare.Call(ctx, l.Peer, p); err == nil && p.Merge != "" && !git.IsID(done.Base) {
		err = fmt.Errorf("its keeper gave %q for a commit", done.Base)
	}
	return done, err
}

// Tail returns once the transcript on this machine is longer than the cursor.
func (l *Link) Tail(ctx context.Context, cursor int64) error {
	if _, err := tail.Call(ctx, l.Peer, cursor); err != nil {
		return err
	}
	_, err := l.Mirror(ctx)
	return err
}

// Mirror brings this machine's copy of a far worker's transcript up to date, and returns its length.
func (l *Link) Mirror(ctx context.Context) (size int64, err error) {
	if l.far == nil {
		return 0, nil
	}
	l.far.mirroring.Lock()
	defer l.far.mirroring.Unlock()
	file, err := os.OpenFile(filepath.Join(l.spec.Records, TranscriptFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for size, err = file.Seek(0, io.SeekEnd); err == nil && size < maxMirror; {
		var data []byte
		if data, err = stretch.Call(ctx, l.Peer, size); err == nil {
			_, err = file.WriteAt(data, size) // an earlier link may be writing the same
		}
		if size += int64(len(data)); len(data) < chunkBytes {
			return size, err
		}
	}
	return size, errors.Join(err, errors.New("the transcript cannot be copied"))
}
