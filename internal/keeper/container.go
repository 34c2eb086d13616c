package keeper

import (
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// containerLinger is how long a container that is ended in mid-turn outlasts its link.
// The cause of an eviction is deleted with the pod, so the hub needs that time to read it.
const containerLinger = 10 * time.Second

// ownsContainer reports whether this keeper is a container's first process, so that all in its cgroup is its tree's.
func ownsContainer() bool { return os.Getpid() == 1 }

var oomKillsSeen atomic.Int64

// ranOutOfMemory reports whether the kernel has killed a process of the container for want of memory, since it
// was last asked. Under cgroup v1 it kills only the largest, so the container lives on and its site sees nothing.
func ranOutOfMemory() bool {
	if !ownsContainer() {
		return false
	}
	for _, file := range []string{"memory.events", "memory/memory.oom_control"} { // of cgroup v2, and of v1
		data, _ := os.ReadFile("/sys/fs/cgroup/" + file)
		for line := range strings.Lines(string(data)) {
			if count, ok := strings.CutPrefix(line, "oom_kill "); ok {
				kills, _ := strconv.ParseInt(strings.TrimSpace(count), 10, 64)
				return oomKillsSeen.Swap(kills) < kills
			}
		}
	}
	return false
}

// lingers reports whether the keeper, if it were ended now, should stay for containerLinger. A hub stops a turn before it removes a place.
func (k *keeper) lingers() bool {
	if !ownsContainer() || k.worker == nil {
		return false
	}
	_, t := k.worker.current()
	return !t.over()
}
