package radar

import "sync"

// memory keeps what was worked out from commits, which never goes stale.
type memory struct {
	footprints memo[footprint]
	merges     memo[[]string]
}

// mostMemos is where a memo starts afresh.
const mostMemos = 8192

type memo[T any] struct {
	mu    sync.Mutex
	known map[string]T
}

func (m *memo[T]) recall(key string, workOut func() (T, error)) (T, error) {
	m.mu.Lock()
	value, ok := m.known[key]
	m.mu.Unlock()
	if ok {
		return value, nil
	}
	value, err := workOut()
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.known == nil || len(m.known) == mostMemos {
			m.known = map[string]T{}
		}
		m.known[key] = value
	}
	return value, err
}
