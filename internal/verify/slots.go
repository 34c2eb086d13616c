package verify

import (
	"context"
	"sync"
	"sync/atomic"
)

// slots hands out check trees, the lowest first, so that few stay warm rather than many cold.
type slots struct {
	mu    sync.Mutex
	taken map[int]bool
	freed chan struct{}

	wanted atomic.Int32 // by those that are in take
}

// take waits for one of the first limit slots.
func (s *slots) take(ctx context.Context, limit int) (int, error) {
	s.wanted.Add(1)
	defer s.wanted.Add(-1)
	for {
		slot, freed := s.try(limit)
		if freed == nil {
			return slot, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func (s *slots) try(limit int) (slot int, freed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.init()
	for slot := range limit {
		if !s.taken[slot] {
			s.taken[slot] = true
			return slot, nil
		}
	}
	return 0, s.freed
}

// load counts the slots that are taken, and those who wait for one.
func (s *slots) load() (busy, waiting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.taken), int(s.wanted.Load())
}

func (s *slots) init() {
	if s.taken == nil {
		s.taken, s.freed = map[int]bool{}, make(chan struct{})
	}
}

// claim takes one particular slot, if it is free.
func (s *slots) claim(slot int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.init()
	free := !s.taken[slot]
	s.taken[slot] = true
	return free
}

func (s *slots) free(slot int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.taken, slot)
	close(s.freed)
	s.freed = make(chan struct{})
}
