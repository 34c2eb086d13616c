package gate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"orch/internal/work"
)

// A provider's files lie above the user's projects, so that all of them count together.
func (l Launch) file(name string) string {
	return filepath.Join(l.State, "providers", l.Provider+"."+name)
}

// A Lease is one of a provider's slots: a file that is taken for as long as anyone has a shared lock on
// it. The worker's keeper has one too, so a lease outlasts the hub, and ends with whoever dies last.
type Lease struct{ file *os.File }

// Share joins in holding the lease at path.
func Share(path string) (*Lease, error) { return lock(path, os.O_CREATE, syscall.LOCK_SH) }

func lock(path string, create, how int) (*Lease, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|create, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Lease{file}, nil
}

// Path names the lease, or is "" for none.
func (l *Lease) Path() string {
	if l == nil {
		return ""
	}
	return l.file.Name()
}

// Release lets go of a lease, if there is one.
func (l *Lease) Release() {
	if l != nil {
		l.file.Close()
	}
}

func (l Launch) slot(i int) string { return l.file(fmt.Sprint("lease-", i)) }

func (l Launch) lease() (*Lease, *Decision) {
	limit := l.Concurrency[l.Provider]
	if limit == 0 {
		return nil, nil
	}
	// Sharing a lock that was exclusive is two steps, between which no other hub may look.
	err := os.MkdirAll(filepath.Dir(l.slot(0)), 0o700)
	turn, turnErr := lock(l.file("turn"), os.O_CREATE, syscall.LOCK_EX)
	if err := errors.Join(err, turnErr); err != nil {
		return nil, &Decision{"lease", Wait, err.Error()}
	}
	defer turn.Release()
	for i := range limit {
		if lease, err := lock(l.slot(i), os.O_CREATE, syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			_ = syscall.Flock(int(lease.file.Fd()), syscall.LOCK_SH)
			return lease, nil
		}
	}
	return nil, new(l.describeLeases(limit))
}

func (l Launch) leases() Decision {
	taken := 0
	for i := range l.Concurrency[l.Provider] {
		lease, err := lock(l.slot(i), 0, syscall.LOCK_EX|syscall.LOCK_NB)
		if lease.Release(); errors.Is(err, syscall.EWOULDBLOCK) {
			taken++
		}
	}
	return l.describeLeases(taken)
}

func (l Launch) describeLeases(taken int) Decision {
	limit := l.Concurrency[l.Provider]
	if limit == 0 {
		return Decision{"lease", Pass, l.Provider + " has no limit"}
	}
	d := Decision{"lease", Pass, fmt.Sprintf("%s has %d of %d workers, in all your projects (gates.concurrency)", l.Provider, taken, limit)}
	if taken == limit {
		d.Outcome = Wait
	}
	return d
}

// Quota is how much of its window a provider says is used.
type Quota struct {
	Percent float64
	Resets  time.Time
}

// QuotaFile is where the provider's Quota is recorded, or "" for a command.
func (l Launch) QuotaFile() string {
	if l.Provider == "" {
		return ""
	}
	return l.file("quota")
}

// Record writes the quota down for all projects. A reader that meets half of it finds none.
func (q Quota) Record(file string) {
	if data, err := json.Marshal(q); err == nil && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = os.WriteFile(file, data, 0o600)
	}
}

// ForgetQuotas has each provider asked again, since the user may have bought more or changed their login.
func ForgetQuotas(state string) {
	files, _ := os.ReadDir(filepath.Join(state, "providers"))
	for _, f := range files {
		if filepath.Ext(f.Name()) == ".quota" {
			_ = os.Remove(filepath.Join(state, "providers", f.Name()))
		}
	}
}

func (l Launch) quota() Decision {
	var q Quota
	if data, _ := os.ReadFile(l.QuotaFile()); json.Unmarshal(data, &q) != nil || time.Now().After(q.Resets) {
		return Decision{"quota", Pass, l.Provider + " has not said how much is used"}
	}
	d := Decision{"quota", Pass, fmt.Sprintf("%s has used %.0f%% of its window, which resets at %s", l.Provider, q.Percent, work.Moment(q.Resets))}
	if q.Percent >= float64(l.MaxUsage) {
		d.Outcome, d.Detail = Wait, fmt.Sprintf("%s, and work starts below %d%% (%s)", d.Detail, l.MaxUsage, cmp.Or(l.Mandate, "gates.max_usage"))
	}
	return d
}
