package acp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"orch/internal/agent"
	"orch/internal/work"
)

type permissionRequest struct {
	ToolCall json.RawMessage
	Options  []struct{ OptionID, Kind string }
}

// option finds an answer by its kind, since each agent has its own ids. It is "" if there is none.
func (r permissionRequest) option(kind string) string {
	for _, o := range r.Options {
		if o.Kind == kind {
			return o.OptionID
		}
	}
	return ""
}

// onPermission answers for the gate, and never with "always", which the agent would save.
// A tool's result leads to the next model call, so leave to run it also waits for the budget.
func (s *session) onPermission(m agent.Incoming) {
	var r permissionRequest
	agent.Decode(m.Params, &r)
	t := s.turn
	if t == nil || t.cancelled || t.interrupted || t.prompt == "" {
		s.choose(m.ID, "")
		return
	}
	t.hear()
	t.asked = append(t.asked, m.ID)
	answer := func(option string) {
		if i := slices.IndexFunc(t.asked, func(id json.RawMessage) bool { return bytes.Equal(id, m.ID) }); i >= 0 {
			t.asked = slices.Delete(t.asked, i, i+1)
			s.choose(m.ID, option)
		}
	}
	c := s.scribe.merge(r.ToolCall)
	s.scribe.announce(c)
	why := s.objection(c)
	allow, reject := r.option("allow_once"), r.option("reject_once")
	if why == "" && allow == "" {
		why = "it could be allowed only for good, which orch never does. Try it another way."
	}
	if why == "" {
		s.whenAllowed(t, func() { answer(allow) })
		return
	}
	t.refusals = append(t.refusals, fmt.Sprintf("orch refused `%s`: %s", work.Headline(c.String(s.scribe.prefix), 200), why))
	s.scribe.close(c, agent.Failure, why)
	if s.profile.StopsIfRefused && reject != "" {
		answer(reject)
	} else {
		s.cancel(t) // or the model would go on without the reason
	}
}

// choose answers a permission request. With no option, it says that the prompt was cancelled.
func (s *session) choose(id json.RawMessage, option string) {
	var answer struct {
		Outcome struct {
			Outcome  string `json:"outcome"`
			OptionID string `json:"optionId,omitempty"`
		} `json:"outcome"`
	}
	if answer.Outcome.Outcome, answer.Outcome.OptionID = "selected", option; option == "" {
		answer.Outcome.Outcome = "cancelled"
	}
	s.post(agent.Outgoing{ID: id, Result: answer})
}

// withdraw answers the open permission requests. An agent would wait for them even after a cancel.
func (s *session) withdraw(t *turn) {
	for _, id := range t.asked {
		s.choose(id, "")
	}
	t.asked = nil
}

// objection says why the call may not run, or is "".
func (s *session) objection(c *toolCall) string {
	const unseen = "the agent did not say what it would do. Try it another way."
	switch {
	case s.gate == nil:
	case c.runs() && c.command() == "", c.edits() && len(c.paths()) == 0:
		return unseen
	case c.runs():
		return s.gate.Command(c.dir(s.dir), c.command())
	case c.edits():
		for _, path := range c.paths() {
			if why := s.gate.Edit(s.dir, path); why != "" {
				return why
			}
		}
	}
	return ""
}
