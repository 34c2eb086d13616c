package hub

import (
	"log"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"orch/internal/proc"
	"orch/internal/store"
)

const (
	// quiet is how long nothing must have changed before the hub tidies its memory.
	quiet = 500 * time.Millisecond
	// worthTidying is how many bytes must have been allocated since the last time, beyond the heap that this has to trace.
	worthTidying = 1 << 20
)

// forget drops old history: soon after the start, but not during the command that caused it, and then each hour.
func (h *hub) forget() {
	for pause := time.Second; !proc.Within(pause, h.life.Done()); pause = time.Hour {
		h.workers.Forget(time.Now())
		if err := h.db.Forget(h.life, time.Now()); err != nil {
			log.Printf("cannot drop old history: %v", err)
		}
	}
}

// tidy gives memory back after a burst of work. Go would keep it for minutes, which is most of a hub's life.
func (h *hub) tidy() {
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	for tidied := uint64(0); ; {
		changed := h.db.Changed(store.Anything)
		if proc.Within(quiet, h.life.Done()) {
			return
		}
		select {
		case <-changed:
			continue
		default:
		}
		if metrics.Read(heap); heap[0].Value.Uint64() > tidied+heap[1].Value.Uint64()+worthTidying {
			tidied = heap[0].Value.Uint64()
			debug.FreeOSMemory()
		}
		select {
		case <-changed:
		case <-h.life.Done():
		}
	}
}
