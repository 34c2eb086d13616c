package hub

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/schedule"
	"orch/internal/store"
)

// standby keeps a process beside the hub for as long as there is work, to start the next hub if this one
// is killed. It is also how a new hub tells that from a reboot: the standby holds a lock until then.
type standby struct {
	db   *store.DB
	home project.Home

	mu      sync.Mutex
	pipe    *os.File // to the process, or nil if there is none
	retired bool
}

func standbyLock(home project.Home) string { return filepath.Join(home.Runtime, "standby.lock") }

// stopNote is left by `orch hub stop`, in place of a standby, if it leaves no keeper either.
func stopNote(home project.Home) string { return filepath.Join(home.Runtime, "stopped") }

// survived reports whether the last hub ended alone.
func (s *standby) survived() bool {
	if os.Remove(stopNote(s.home)) == nil {
		return true
	}
	lock, err := os.Open(standbyLock(s.home))
	if err != nil {
		return false
	}
	defer lock.Close()
	return errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// serve keeps the process in step with the work, until ctx ends.
func (s *standby) serve(ctx context.Context) {
	for ctx.Err() == nil {
		changed := s.db.Changed(store.Work)
		s.review(true)
		proc.Within(50*time.Millisecond, ctx.Done()) // one look will do for a burst of changes
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// review starts the process if there is work and, if asked to, dismisses it if there is none.
func (s *standby) review(dismiss bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired || s.pipe != nil && !dismiss {
		return
	}
	pending, err := store.Read(s.db, schedule.Pending)
	if err == nil && !pending {
		s.dismiss()
	} else if err == nil && s.pipe == nil {
		if err := s.start(); err != nil {
			log.Printf("cannot start a standby: %v", err)
		}
	}
}

func (s *standby) start() error {
	lock, err := os.OpenFile(standbyLock(s.home), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	r, w, err := os.Pipe()
	if err := errors.Join(err, syscall.Flock(int(lock.Fd()), syscall.LOCK_SH)); err != nil {
		return err
	}
	defer r.Close()
	p, err := proc.Start(proc.Spec{
		Argv: []string{s.home.Orch(), "hub", "standby", s.home.CommonDir},
		Dir:  "/", Env: os.Environ(), Stdin: r, Stderr: os.Stderr, Files: []*os.File{lock},
	})
	if err != nil {
		return errors.Join(err, w.Close())
	}
	s.pipe = w
	go func() {
		<-p.Done()
		s.mu.Lock()
		defer s.mu.Unlock()
		if w.Close(); s.pipe == w {
			s.pipe = nil
			s.db.Notify(store.Work)
		}
	}()
	return nil
}

func (s *standby) dismiss() {
	if s.pipe != nil {
		_, _ = s.pipe.WriteString("\n")
		s.pipe = nil
	}
}

// retire dismisses the process for good, because the hub was asked to stop.
func (s *standby) retire(keepers bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dismiss()
	if s.retired = true; !keepers {
		_ = os.WriteFile(stopNote(s.home), nil, 0o600)
	}
}

// StandBy is a standby's whole life. The hub writes to the pipe to dismiss it.
func StandBy(ctx context.Context, p project.Project, pipe io.Reader) error {
	if n, _ := pipe.Read(make([]byte, 1)); n > 0 {
		return nil
	}
	time.Sleep(project.Settling)
	home, ok := p.Home()
	if !ok { // the repository has been moved or deleted
		return nil
	}
	conn, _, err := p.Connect(ctx, home.Binary(), os.Environ())
	if err != nil {
		return err
	}
	return conn.Close()
}
