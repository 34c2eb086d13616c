package work

import (
	"fmt"
	"time"

	"orch/internal/fault"
)

// MandateState is where a Mandate is in its life. Expiry and a spent budget leave it as it is.
type MandateState string

// The states of a Mandate.
const (
	MandateActive    MandateState = "active"
	MandatePaused    MandateState = "paused"
	MandateBlocked   MandateState = "blocked" // a member was revoked or rebound; until it is repaired, paused and resumed
	MandateCancelled MandateState = "cancelled"
)

// Mandate is a person's grant, and what has been used of it.
type Mandate struct {
	ID        string       `json:"id"`
	State     MandateState `json:"state"`
	Revision  int64        `json:"revision"`        // rises with each change of state
	Sequence  int64        `json:"ledger_sequence"` // rises with every change
	Terms     Terms        `json:"terms"`
	Attempts  int64        `json:"attempts"`
	Usage     Usage        `json:"usage"`
	Counters  Counters     `json:"counters"`
	Successor string       `json:"successor,omitempty"`
	Implicit  bool         `json:"implicit,omitempty"` // it was made along with its plan, dispatch or seat
	CreatedAt time.Time    `json:"created_at"`
	UpdatedAt time.Time    `json:"updated_at"`

	ScopeHash string   `json:"-"`
	Permits   int64    `json:"-"` // ever granted
	Told      []string `json:"-"` // the warnings that have been given
}

// Counters follow from a Mandate's calls.
type Counters struct {
	WriteReserved int64 `json:"write_reserved"`
	WriteConsumed int64 `json:"write_consumed"`
	ActivePermits int64 `json:"active_permits"`
}

// Member is one conversation of a host's session, in one workspace.
type Member struct {
	Session      string   `json:"session_id"`
	ClientApp    string   `json:"client_app_id"`
	Workspace    string   `json:"workspace"`
	Conversation string   `json:"client_conversation_id"`
	Tools        []string `json:"allowed_tools"`
}

// Slot says how a task's next attempt is paid for.
type Slot string

// The slots. With none, the attempt has yet to be asked for.
const (
	SlotReserved Slot = "reserved" // its Mandate has set one aside
	SlotCarried  Slot = "carried"  // it goes on from one that its Mandate cut short
)

// ShortID is how a Mandate is named to people. Any unique beginning of its id names it.
func ShortID(id string) string { return id[:min(len(id), 8)] }

func (m Mandate) String() string { return "Mandate " + ShortID(m.ID) }

// Gauge is one limit that gets used up.
type Gauge struct {
	Flag  string  `json:"flag"` // that sets it
	Used  float64 `json:"used"`
	Limit float64 `json:"limit"`
	Text  string  `json:"text"`
}

// slack absorbs the rounding in a sum of costs.
const slack = 1e-9

// Reached reports whether the given share of the limit is used.
func (g Gauge) Reached(share float64) bool { return g.Used+slack >= share*g.Limit }

// Gauges lists the limits that the Mandate has.
func (m Mandate) Gauges(now time.Time) (gauges []Gauge) {
	count := func(flag string, used int64, limit *int64, noun string) {
		if limit != nil {
			gauges = append(gauges, Gauge{flag, float64(used), float64(*limit), fmt.Sprintf("%d of %s", used, Count(int(*limit), noun))})
		}
	}
	t := m.Terms
	count(FlagAttempts, m.Attempts, t.MaxAttempts, "attempt")
	count(FlagTokens, m.Usage.Tokens(), t.MaxTokens, "token")
	if t.MaxCost != nil {
		gauges = append(gauges, Gauge{FlagCost, m.Usage.Cost(), *t.MaxCost, Dollars(m.Usage.Cost()) + " of " + Dollars(*t.MaxCost) + m.Usage.Label()})
	}
	count(FlagWrites, m.Counters.WriteReserved+m.Counters.WriteConsumed, t.MaxWriteCalls, "write call")
	if t.ExpiresAt != nil {
		used, span := now.Sub(m.CreatedAt), t.ExpiresAt.Sub(m.CreatedAt)
		text := fmt.Sprintf("%s of its %s", min(used, span).Round(time.Second), span.Round(time.Second))
		gauges = append(gauges, Gauge{FlagExpires, used.Seconds(), span.Seconds(), text})
	}
	return gauges
}

// Raise is the step by which the operator goes on past a limit.
func (m Mandate) Raise(flag string) string {
	value := "N"
	if flag == FlagExpires {
		value = "1h"
	}
	return fmt.Sprintf("orch mandate supersede %s --%s %s", ShortID(m.ID), flag, value)
}

// Closed returns why the Mandate permits nothing new, or nil.
func (m Mandate) Closed(now time.Time) *fault.Error {
	id := ShortID(m.ID)
	switch {
	case m.Successor != "":
		return fault.New(fault.MandateCancelled, "%s is superseded by %s", m, ShortID(m.Successor)).Then("orch mandate show %s", ShortID(m.Successor))
	case m.State == MandateCancelled:
		return fault.New(fault.MandateCancelled, "%s is cancelled", m).Then("%s", m.Raise(FlagAttempts))
	case m.State == MandatePaused:
		return fault.New(fault.MandatePaused, "%s is paused", m).Then("orch mandate resume %s", id)
	case m.State == MandateBlocked:
		return fault.New(fault.MandateBlocked, "%s is blocked, because a member was revoked or rebound", m).
			Then("repair the member that `orch mandate show %s` names, then pause and resume the Mandate", id)
	case m.Terms.ExpiresAt != nil && !now.Before(*m.Terms.ExpiresAt):
		return fault.New(fault.MandateExpired, "%s expired at %s", m, Moment(*m.Terms.ExpiresAt)).Then("%s", m.Raise(FlagExpires))
	}
	return nil
}

// Halt returns why no worker may run under the Mandate, or nil. Attempts that have begun are paid for, so they do not count here.
func (m Mandate) Halt(now time.Time) *fault.Error {
	if closed := m.Closed(now); closed != nil {
		return closed
	}
	for _, g := range m.Gauges(now) {
		if (g.Flag == FlagTokens || g.Flag == FlagCost) && g.Reached(1) {
			return m.Exhausted(g.Flag, g.Text)
		}
	}
	return nil
}

// Exhausted is the refusal at a limit.
func (m Mandate) Exhausted(flag, used string) *fault.Error {
	return fault.New(fault.BudgetExhausted, "%s is out of budget: it has used %s", m, used).Then("%s", m.Raise(flag))
}

// Left returns the terms, less what has been used.
func (m Mandate) Left() Terms {
	t := m.Terms
	t.MaxAttempts, t.MaxTokens, t.MaxCost = less(t.MaxAttempts, m.Attempts), less(t.MaxTokens, m.Usage.Tokens()), less(t.MaxCost, m.Usage.Cost())
	t.MaxWriteCalls = less(t.MaxWriteCalls, m.Counters.WriteReserved+m.Counters.WriteConsumed)
	return t
}

func less[N int64 | float64](limit *N, used N) *N {
	if limit == nil {
		return nil
	}
	return new(max(0, *limit-used))
}
