package project

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// A Presence is a file that any number of processes lock while they are there. It needs no hub, and no clean-up after one that dies.
type Presence string

// Join lasts until the file is closed.
func (p Presence) Join() (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(string(p)), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(string(p), os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lockFile(f, syscall.LOCK_SH); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Anyone reports whether a process has joined.
func (p Presence) Anyone() bool { return errors.Is(p.alone(syscall.LOCK_NB), syscall.EWOULDBLOCK) }

// Empty returns a channel that is closed once nobody is there.
func (p Presence) Empty() <-chan struct{} {
	empty := make(chan struct{})
	go func() {
		defer close(empty)
		_ = p.alone(0)
	}()
	return empty
}

func (p Presence) alone(flags int) error {
	f, err := os.Open(string(p))
	if err != nil {
		return err
	}
	defer f.Close()
	return lockFile(f, syscall.LOCK_EX|flags)
}

func lockFile(f *os.File, how int) error {
	for {
		if err := syscall.Flock(int(f.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
