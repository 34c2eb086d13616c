package codex

import (
	"orch/internal/agent"
	"orch/internal/work"
)

type tokens struct{ InputTokens, OutputTokens int64 } // input includes cached

// A meter keeps two tallies of what this process has used. A thread's running total
// grows only after a reply's tools have run. The turnstile hears of each reply at once.
type meter struct {
	before  work.Usage // the worker's, at launch
	growth  work.Usage // of the thread's total
	replies work.Usage
	last    tokens // the thread's total
}

func (m *meter) total() work.Usage { return m.before.Plus(agent.Higher(m.growth, m.replies)) }

// read takes the thread's total, and reports whether the worker's grew. A total that
// is not from the running turn, as a resume gives, has been counted before.
func (m *meter) read(thread tokens, running bool) bool {
	more := tokens{max(0, thread.InputTokens-m.last.InputTokens), max(0, thread.OutputTokens-m.last.OutputTokens)}
	m.last = thread
	return running && m.add(&m.growth, more)
}

// add adds to one of the tallies, and reports whether the worker's total grew.
func (m *meter) add(tally *work.Usage, t tokens) bool {
	more := work.Usage{Known: true, InputTokens: t.InputTokens, OutputTokens: t.OutputTokens}
	if !agent.Plausible(more) || t == (tokens{}) {
		return false
	}
	was := m.total()
	*tally = tally.Plus(more)
	return m.total() != was
}
