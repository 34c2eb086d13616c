package api

import (
	"strings"
	"time"

	"orch/internal/fault"
	"orch/internal/work"
)

// Operations on Mandates. None is a tool: no model creates, chooses, widens or resets one.
var (
	CreateMandate = define[MandateRequest, MandateView](Info{
		Name: "mandate_create", Roles: operator, Effect: Changes,
		Summary: "Grant a budget, for plans, dispatches, seats and hosts to act under",
	})
	ListMandates = define[MandatesRequest, Mandates](Info{
		Name: "mandate_list", Roles: operator,
		Summary: "List the Mandates, the newest first",
	})
	ShowMandate = define[ShowMandateRequest, MandateDetail](Info{
		Name: "mandate_show", Roles: operator,
		Summary: "Show a Mandate's terms, what has been used of them, and its calls",
	})
	ControlMandate = define[ControlRequest, MandateView](Info{
		Name: "mandate_control", Roles: operator, Effect: Changes,
		Summary: "Pause, resume or cancel a Mandate",
	})
	SupersedeMandate = define[SupersedeRequest, MandateView](Info{
		Name: "mandate_supersede", Roles: operator, Effect: Changes,
		Summary: "Go on past a limit: move a Mandate's work to a successor, with the limits that you give and what was left of the others",
	})
	ReconcileCall = define[ReconcileRequest, work.Call](Info{
		Name: "mandate_reconcile", Roles: operator, Effect: Changes,
		Summary: "Say what became of a call whose outcome is unknown, or give up one that was never sent",
	})
)

// Granting is part of each request that can put work under a Mandate. Only the operator fills it in.
type Granting struct {
	Grant Grant `json:"grant,omitzero"`
}

// Granted returns what the request grants.
func (g Granting) Granted() Grant { return g.Grant }

// ErrNotYoursToGrant refuses anyone but the operator who names a Mandate or a limit.
func ErrNotYoursToGrant() error {
	return fault.New(fault.Denied, "only the operator chooses a Mandate or its limits; you act under the one that you were given").Then("leave it out, or ask the user")
}

// Grant names a Mandate, or gives the limits of a new one.
type Grant struct {
	Mandate string  `json:"mandate,omitempty"`
	Limits  *Limits `json:"limits,omitempty"`
}

// Limits are Terms as a person gives them. A tool may be a whole server.
type Limits struct {
	work.Terms
	Expires string `json:"expires,omitempty"` // a duration or a time, as text so that a repeated request is the same one
}

// Terms returns the limits that are granted now, if they are valid.
func (g Grant) Terms(now time.Time) (t work.Terms, err error) {
	if g.Limits == nil {
		return t, nil
	}
	if g.Mandate != "" {
		return t, fault.New(fault.Usage, "both a Mandate and limits are given, and a Mandate's terms never change").Then("leave out one or the other")
	}
	if t = g.Limits.Terms; g.Limits.Expires != "" {
		at, err := time.Parse(time.RFC3339, strings.ToUpper(g.Limits.Expires))
		if span, spanErr := parseSpan(g.Limits.Expires); spanErr == nil {
			at, err = now.Add(span), nil
		}
		if err != nil || !at.After(now) {
			return t, fault.New(fault.Usage, "--expires cannot be %.40q", g.Limits.Expires).Then("pass a duration such as 90m or 7d, or a time to come such as 2030-01-31T18:00:00Z")
		}
		t.ExpiresAt = new(at.UTC().Truncate(time.Millisecond))
	}
	return t, t.Validate()
}

// parseSpan also reads whole days.
func parseSpan(text string) (time.Duration, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok && len(days) <= 4 {
		span, err := time.ParseDuration(days + "h")
		return 24 * span, err
	}
	return time.ParseDuration(text)
}

// Draft is a Mandate that is about to be made.
type Draft struct {
	Terms  work.Terms
	Offers []work.Offer
}

// MandateRequest creates a Mandate.
type MandateRequest struct {
	Granting
	Members []work.Member `json:"members,omitempty"`
	Typed   []string      `json:"typed_members,omitempty"` // more members, as a person gives them to --member
}

// SupersedeRequest moves a Mandate's work to a successor.
type SupersedeRequest struct {
	Granting
	ID string `json:"id"`
}

// Control is a change to a Mandate's state.
type Control string

// The controls.
const (
	PauseMandate  Control = "pause"
	ResumeMandate Control = "resume"
	CancelMandate Control = "cancel"
)

// ControlRequest changes a Mandate's state.
type ControlRequest struct {
	ID       string  `json:"id"`
	Action   Control `json:"action"`
	Revision int64   `json:"expected_revision,omitempty"`
}

// MandatesRequest asks for a page of Mandates.
type MandatesRequest struct {
	Page
	Hosted bool `json:"hosted,omitempty"` // only those with a host as a member
}

// ShowMandateRequest asks for a Mandate, with a page of its calls.
type ShowMandateRequest struct {
	Page
	ID string `json:"id"`
}

// MandateView is a Mandate as it stands.
type MandateView struct {
	work.Mandate
	Used     []string     `json:"used,omitempty"` // of each limit, in words
	Warnings []string     `json:"warnings,omitempty"`
	Hold     *fault.Error `json:"hold,omitempty"`           // why no worker starts
	RateWait time.Time    `json:"rate_wait_until,omitzero"` // calls wait until then, which is not being out of budget
}

// Mandates is a page of Mandates.
type Mandates struct {
	Mandates []MandateView `json:"mandates"`
	Next     string        `json:"next,omitempty"`
}

// MandateDetail is all about a Mandate.
type MandateDetail struct {
	MandateView
	Runs    []string      `json:"runs"`
	Members []work.Member `json:"members"`
	Spend   []work.Spend  `json:"spend"`
	Open    []work.Call   `json:"open_calls"` // those that wait for someone
	Calls   []work.Call   `json:"calls"`
	Next    string        `json:"next,omitempty"`
}

// ReconcileRequest says what became of a call.
type ReconcileRequest struct {
	CallRef
	Finding string `json:"finding"`
	Reason  string `json:"reason"`
}
