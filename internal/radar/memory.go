package radar

import "sync"

// memory keeps what was worked out from commits, which never goes stale.
type memory struct {
	footprints memo[footprint]
	merges     memo[[]string]
}

// age begins a look. What the last one did not use is forgotten, so that memory follows the open work and not the history.
func (m *memory) age() {
	m.footprints.age()
	m.merges.age()
}

type memo[T any] struct {
	mu          sync.Mutex
	used, older map[string]T
}

func (m *memo[T]) age() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used, m.older = map[string]T{}, m.used
}

func (m *memo[T]) recall(key string, workOut func() (T, error)) (value T, err error) {
	m.mu.Lock()
	value, ok := m.used[key]
	if !ok {
		value, ok = m.older[key]
	}
	m.mu.Unlock()
	if !ok {
		value, err = workOut()
	}
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.used[key] = value
	}
	return value, err
}
