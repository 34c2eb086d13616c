package codex

import (
	"orch/internal/agent"
	"orch/internal/work"
)

type tokens struct{ InputTokens, OutputTokens int64 } // input includes cached

// A meter turns a thread's running totals into the worker's. The two differ
// once a worker has had more than one thread.
type meter struct {
	total work.Usage
	last  tokens
}

// read takes the thread's total, and reports whether the worker's grew. A total that
// is not from the running turn, as a resume gives, has been counted before.
func (m *meter) read(thread tokens, running bool) bool {
	more := work.Usage{
		Known:        true,
		InputTokens:  max(0, thread.InputTokens-m.last.InputTokens),
		OutputTokens: max(0, thread.OutputTokens-m.last.OutputTokens),
	}
	m.last = thread
	if !running || !agent.Plausible(more) || more.InputTokens+more.OutputTokens == 0 {
		return false
	}
	m.total = m.total.Plus(more)
	return true
}
