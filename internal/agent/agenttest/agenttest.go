// Package agenttest holds a driver to what a Sink is promised. Only tests import it.
package agenttest

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"orch/internal/agent"
	"orch/internal/work"
)

// Sink fails its test when it is told something that a keeper could not use.
type Sink struct {
	agent.Discard
	T *testing.T

	used    work.Usage
	limited bool
	ends    int
}

// Used wants totals that never fall, and that can be sent to the hub.
func (s *Sink) Used(total work.Usage) {
	CheckUsage(s.T, s.used, total)
	s.used = total
}

// CheckUsage fails the test if a count has fallen, or the new total cannot be sent.
func CheckUsage(t *testing.T, was, total work.Usage) {
	cost := func(u work.Usage) float64 { return *cmp.Or(u.CostUSD, new(0.0)) }
	_, err := json.Marshal(total)
	if err != nil || total.InputTokens < was.InputTokens || total.OutputTokens < was.OutputTokens || cost(total) < cost(was) {
		t.Errorf("usage went from %+v ($%v) to %+v ($%v): %v", was, cost(was), total, cost(total), err)
	}
}

// Limited wants a time that can be sent to the hub.
func (s *Sink) Limited(until time.Time) {
	if _, err := until.MarshalJSON(); err != nil {
		s.T.Error(err)
	}
	s.limited = true
}

// Quota wants a share and a time that can be stored.
func (s *Sink) Quota(percent float64, resets time.Time) {
	if _, err := json.Marshal(resets); err != nil || !(percent >= 0) {
		s.T.Errorf("a quota of %v until %v", percent, resets)
	}
}

// TurnEnded wants a turn that met a limit to have failed.
func (s *Sink) TurnEnded(failure string) {
	if s.limited && failure == "" {
		s.T.Error("a turn met its limit, and did not fail")
	}
	s.limited = false
	s.ends++
}

// Feed gives handle each line that is valid JSON. No frame may end two turns, or tell of a limit and end none.
func (s *Sink) Feed(frames string, handle func(frame []byte)) {
	for line := range strings.Lines(frames) {
		if frame, before := []byte(line), s.ends; json.Valid(frame) {
			if handle(frame); s.limited || s.ends > before+1 {
				s.T.Errorf("%s ended %d turns, and left limited %v", frame, s.ends-before, s.limited)
			}
		}
	}
}

// Child returns a process that takes whatever it is told, and says nothing.
func Child(f *testing.F) *agent.Child {
	child, err := agent.StartChild(agent.Launch{Agent: agent.Agent{Command: "sh"}}, []string{"-c", "exec cat >/dev/null"}, agent.Discard{})
	if err != nil {
		f.Fatal(err)
	}
	child.Listen(func([]byte) {})
	f.Cleanup(child.Stop)
	return child
}
