package acp

import (
	"fmt"
	"strconv"
	"strings"

	"orch/internal/agent"
	"orch/internal/work"
)

type tokens struct{ InputTokens, OutputTokens, ThoughtTokens int64 } // input includes cached

type money struct {
	Amount   float64
	Currency string
}

// A meter adds up what an agent says it used. The protocol defines only the cost, so tokens are read where the profile says.
type meter struct {
	tokens Metering
	total  work.Usage
	cost   float64 // the conversation's running total, as far as it is in total
	sizes  int64   // of the context after each model call for this prompt
}

// A conversation is a session's id, and what the worker had cost when it began. An agent gives only the
// session's running cost, and does not repeat it on a load, so both are kept in what orch takes for the id.
type conversation struct {
	id      string
	earlier float64
}

const costMark = " after $"

func parseConversation(l agent.Launch) conversation {
	if l.Conversation == "" {
		return conversation{earlier: l.Usage.Cost()}
	}
	id, cost, _ := strings.Cut(l.Conversation, costMark)
	earlier, _ := strconv.ParseFloat(cost, 64)
	return conversation{id, earlier}
}

func (c conversation) saved() string {
	if c.earlier == 0 {
		return c.id
	}
	return fmt.Sprint(c.id, costMark, c.earlier)
}

func newMeter(used work.Usage, c conversation, tokens Metering) meter {
	return meter{tokens: tokens, total: used.Plus(work.Usage{Login: agent.UnknownLogin}), cost: max(0, used.Cost()-c.earlier)}
}

func (u update) dollars() (float64, bool) {
	if u.Cost == nil {
		return 0, false
	}
	return u.Cost.Amount, u.Cost.Currency == "USD" && u.Cost.Amount >= 0
}

// read reports whether the update added to the total. A cost of 0 stays unknown, since it is what an agent with no prices says.
func (m *meter) read(u update) (grew bool) {
	if cost, ok := u.dollars(); ok && cost > m.cost && m.add(work.Usage{Known: true, CostUSD: new(cost - m.cost)}) {
		m.cost, grew = cost, true
	}
	switch t := u.Meta.Usage; {
	case m.tokens == PerCall && t != nil:
		return m.addTokens(t.InputTokens, t.OutputTokens) || grew
	case m.tokens == PerTurn && u.SessionUpdate == "usage_update":
		m.sizes += u.Used
	}
	return grew
}

// endPrompt takes the usage in a prompt's answer. One that was cancelled or failed has none,
// and then the sizes of the context give the sum of its tokens, though not how many were output.
func (m *meter) endPrompt(t *tokens) (grew bool) {
	sizes := m.sizes
	m.sizes = 0
	switch {
	case m.tokens != PerTurn:
		return false
	case t == nil:
		return m.addTokens(sizes, 0)
	}
	return m.addTokens(t.InputTokens, t.OutputTokens+t.ThoughtTokens)
}

func (m *meter) addTokens(input, output int64) bool {
	return (input != 0 || output != 0) && m.add(work.Usage{Known: true, InputTokens: input, OutputTokens: output})
}

func (m *meter) add(more work.Usage) bool {
	if !agent.Plausible(more) {
		return false
	}
	m.total = m.total.Plus(more)
	return true
}
