// Package gate decides whether the machine and the provider have room for one more worker.
// It comes before any branch, tree or process. A task that it holds waits, and is told why.
package gate

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"
)

// Settings are the user's own limits.
type Settings struct {
	MinMemory, MinDisk uint64         // bytes that must be free
	MaxUsage           int            // percent of a provider's window
	Concurrency        map[string]int // workers at once by provider, in all of the user's projects
	Allow              []string       // commands that agents may run although a tool gate would refuse them
}

// Defaults are the Settings of a user who has given none.
func Defaults() Settings {
	return Settings{MinMemory: 200e6, MinDisk: 200e6, MaxUsage: 95, Concurrency: map[string]int{"claude": 8, "codex": 8}}
}

// Outcome is what a gate says.
type Outcome string

// The outcomes.
const (
	Pass   Outcome = "pass"
	Wait   Outcome = "wait"
	Refuse Outcome = "refuse"
)

// Decision is one gate's word.
type Decision struct {
	Gate    string  `json:"gate"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
}

// Launch is a worker that is about to start.
type Launch struct {
	Settings
	State    string // orch's folder for all projects, which holds their trees
	Provider string // "" for a command
	Mandate  string // names the one whose MaxUsage this is, if it is not the user's own
	Starting int    // agents that have only just started, and have yet to take their memory
}

// Narrow holds the launch to a Mandate's share of its provider's window, if that is less than the user's own.
func (l *Launch) Narrow(share *int64, mandate string) {
	if share != nil && int(*share) < l.MaxUsage {
		l.MaxUsage, l.Mandate = int(*share), mandate
	}
}

// Decide asks each gate, and takes nothing.
func (l Launch) Decide() []Decision {
	decisions := []Decision{l.memory(), l.disk()}
	if l.Provider != "" {
		decisions = append(decisions, l.quota(), l.leases())
	}
	return decisions
}

// Admit returns the worker's lease, which may be nil, or the Decision that it must wait for.
func (l Launch) Admit() (*Lease, *Decision) {
	for _, decide := range []func() Decision{l.memory, l.disk, l.quota} {
		if d := decide(); d.Outcome != Pass {
			return nil, &d
		}
	}
	return l.lease()
}

func room(gate string, free, needed uint64, setting string) Decision {
	d := Decision{gate, Pass, humanize.Bytes(free) + " is free"}
	if free < needed {
		d.Outcome, d.Detail = Wait, fmt.Sprintf("%s, and a worker starts at %s (gates.%s)", d.Detail, humanize.Bytes(needed), setting)
	}
	return d
}

func (l Launch) memory() Decision {
	free, known := freeMemory(os.DirFS("/"))
	if !known {
		return Decision{"memory", Pass, "how much is free is unknown"}
	}
	return room("memory", free, l.MinMemory*uint64(1+l.Starting), "min_memory")
}

func (l Launch) disk() Decision {
	var disk syscall.Statfs_t
	for dir := l.State; syscall.Statfs(dir, &disk) != nil; dir = filepath.Dir(dir) { // it may not have been made yet
		if dir == filepath.Dir(dir) {
			return Decision{"disk", Pass, "how much is free is unknown"}
		}
	}
	return room("disk", disk.Bavail*uint64(disk.Bsize), l.MinDisk, "min_disk")
}
