package project

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"orch/internal/awake"
	"orch/internal/proc"
)

// A Lock is a file that one process holds. The OS releases it when that process dies, however it dies, so a
// free lock is proof of death. The holder writes its identity there, and erases it when it ends in good order.
type Lock string

// Held is a Lock that this process has.
type Held struct {
	// Crashed says that the last holder did not let go by itself.
	Crashed bool

	file *flock.Flock
}

// Take waits for the lock.
func (l Lock) Take(ctx context.Context, patience time.Duration) (*Held, error) {
	ctx, cancel := awake.WithTimeout(ctx, patience)
	defer cancel()
	file := flock.New(string(l))
	if _, err := file.TryLockContext(ctx, 2*time.Millisecond); awake.Expired(ctx) && err != nil {
		return nil, fmt.Errorf("process %d holds %s: %w", l.Holder().PID, l, context.DeadlineExceeded)
	} else if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", l, err)
	}
	held, self := &Held{Crashed: l.Holder().PID != 0, file: file}, proc.Self()
	// It is overwritten in place, which works on a full disk and makes no file system sync.
	if f, err := os.OpenFile(string(l), os.O_WRONLY, 0); err == nil {
		fmt.Fprintf(f, holderFormat, self.PID, self.Started)
		f.Close()
	}
	return held, nil
}

const holderFormat = "%20d %20d\n"

// Release lets go in good order.
func (h *Held) Release() {
	if f, err := os.OpenFile(h.file.Path(), os.O_WRONLY, 0); err == nil {
		fmt.Fprintf(f, holderFormat, 0, 0)
		f.Close()
	}
	_ = h.file.Close()
}

// Holder is the process that took the lock last, unless it has released it.
func (l Lock) Holder() (id proc.ID) {
	data, _ := os.ReadFile(string(l))
	_, _ = fmt.Sscan(string(data), &id.PID, &id.Started)
	return id
}

// Taken reports whether a live process holds the lock.
func (l Lock) Taken() bool {
	f, err := os.Open(string(l))
	if err != nil {
		return false
	}
	defer f.Close()
	return errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
