package keeper

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"orch/internal/git"
	"orch/internal/project"
	"orch/internal/wire"
)

// How commits reach a far keeper's cache.
const (
	// want keeps the commits if the cache has them, and otherwise says what it does have.
	want wire.Method[wanted, offer] = "want"
	// feed takes a pack, a piece at a time.
	feed wire.Method[fed, wire.None] = "feed"
)

type wanted struct {
	Commits []string
	Shallow []byte // where the project's history is cut off
}

type offer struct {
	Enough bool
	Have   []string
}

type fed struct {
	Offset  int64
	Data    []byte
	Commits []string // with the last piece
}

// Supply gives a far keeper the commits, sending only what its machine lacks. A keeper here has them already.
func (l *Link) Supply(ctx context.Context, repo git.Repo, commits ...string) error {
	if l.far == nil {
		return nil
	}
	select {
	case l.far.Cache <- struct{}{}:
		defer func() { <-l.far.Cache }()
	case <-l.Done():
		return wire.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	w := wanted{Commits: slices.DeleteFunc(commits, func(id string) bool { return id == "" })}
	w.Shallow, _ = os.ReadFile(filepath.Join(l.spec.Home.CommonDir, "shallow"))
	there, err := want.Call(ctx, l.Peer, w)
	if err != nil || there.Enough {
		return err
	}
	f := &feeder{ctx: ctx, link: l}
	pieces := bufio.NewWriterSize(f, chunkBytes)
	if err := repo.PackAll(ctx, pieces, w.Commits, there.Have); f.err != nil || err != nil || pieces.Flush() != nil {
		return fmt.Errorf("cannot send the commits: %w", errors.Join(f.err, err))
	}
	_, err = feed.Call(ctx, l.Peer, fed{Offset: f.offset, Commits: w.Commits})
	return err
}

type feeder struct {
	ctx    context.Context
	link   *Link
	offset int64
	err    error
}

func (f *feeder) Write(p []byte) (int, error) {
	_, f.err = feed.Call(f.ctx, f.link.Peer, fed{Offset: f.offset, Data: p})
	f.offset += int64(len(p))
	return len(p), f.err
}

func (f *far) cache() git.Repo {
	repo := f.place.home.Project().Repo(project.Plain(f.env))
	repo.Journal = ""
	return repo
}

func (f *far) want(ctx context.Context, w wanted) (o offer, err error) {
	f.feeding.Lock()
	defer f.feeding.Unlock()
	cache, format := f.cache(), map[int]string{40: "sha1", 64: "sha256"}[len(w.Commits[0])]
	if _, err := os.Stat(filepath.Join(cache.Dir, "objects")); err != nil {
		if err := errors.Join(os.MkdirAll(cache.Dir, 0o700), cache.InitBare(ctx, format)); err != nil {
			return o, fmt.Errorf("cannot make the cache of objects there: %w", err)
		}
	}
	// A cut stays even if the project is deepened, since what is cached still ends at it.
	if cuts, _ := os.ReadFile(filepath.Join(cache.Dir, "shallow")); !bytes.Contains(cuts, w.Shallow) {
		if err := project.WriteFile(filepath.Join(cache.Dir, "shallow"), append(cuts, w.Shallow...)); err != nil {
			return o, err
		}
	}
	if o.Have, err = cache.Cached(ctx); err == nil && len(o.Have) > 0 {
		o.Enough = !slices.ContainsFunc(w.Commits, func(id string) bool { return !slices.Contains(o.Have, id) }) || cache.Cache(ctx, w.Commits) == nil
	}
	return o, err
}

func (f *far) feed(ctx context.Context, piece fed) (none wire.None, err error) {
	f.feeding.Lock()
	defer f.feeding.Unlock()
	if piece.Offset == 0 {
		f.fed.Close()
		if f.fed, err = os.CreateTemp(f.place.home.State, "pack-"); err != nil {
			return none, err
		}
		_ = os.Remove(f.fed.Name())
	}
	if _, err := f.fed.WriteAt(piece.Data, piece.Offset); err != nil || piece.Commits == nil {
		return none, err
	}
	defer f.fed.Close()
	if err := f.cache().IndexPack(ctx, io.NewSectionReader(f.fed, 0, piece.Offset)); err != nil {
		return none, err
	}
	return none, f.cache().Cache(ctx, piece.Commits)
}
