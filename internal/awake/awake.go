// Package awake measures time in which this process could run, so that a laptop's sleep times nothing out.
//
// Go's timers already stand still while the OS is suspended. They do not for a paused virtual machine
// or a stopped process, so a wait is made of slices, and one that overruns counts only as itself.
package awake

import (
	"context"
	"errors"
	"time"
)

// Sleep waits for d. If ctx ends first, it returns what was left.
func Sleep(ctx context.Context, d time.Duration) (left time.Duration) {
	for slice := min(max(d/20, 10*time.Millisecond), time.Minute); d > 0; {
		step, start := min(slice, d), time.Now()
		select {
		case <-time.After(step):
			d -= step
		case <-ctx.Done():
			return max(1, d-min(step, time.Since(start)))
		}
	}
	return 0
}

// WithTimeout is context.WithTimeout in waking time. Expired tells whether that is what ended it.
func WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		if Sleep(ctx, d) == 0 {
			cancel(context.DeadlineExceeded)
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Expired reports whether a context's time ran out.
func Expired(ctx context.Context) bool {
	return errors.Is(context.Cause(ctx), context.DeadlineExceeded)
}

// Alarm fires at a time of day or, if that is far off, after a while: a sleep may have brought it nearer.
func Alarm(at time.Time) <-chan time.Time {
	return time.After(min(time.Until(at.Round(0)), 30*time.Second))
}
