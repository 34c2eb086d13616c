// Package fault defines the errors that users see. Each names its cause and the
// next step, and its code decides the exit status.
package fault

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
)

// Code says what kind of thing went wrong. Scripts match on it.
type Code string

// The work failed: exit 1.
const (
	Failed   Code = "failed"
	Conflict Code = "conflict"
	InTheWay Code = "checkout_in_the_way"
)

// Bad usage or input, and nothing changed: exit 2.
const (
	Usage          Code = "usage"
	InvalidPlan    Code = "invalid_plan"
	InvalidConfig  Code = "invalid_config"
	NoRepository   Code = "not_a_repository"
	NoCommits      Code = "no_commits"
	BadGit         Code = "git_unusable"
	BadStore       Code = "store_unusable"
	BadDisk        Code = "disk_unusable"
	Mismatch       Code = "version_mismatch"
	AgentMissing   Code = "agent_missing"
	AgentLoggedOut Code = "agent_logged_out"
	NotFound       Code = "not_found"
	WrongState     Code = "wrong_state"
	NoServer       Code = "tool_server_not_found"
	NoTool         Code = "tool_not_found"
)

// Refused: exit 3.
const (
	Denied        Code = "denied"
	RequestReused Code = "request_reused"
	Inactive      Code = "dispatch_inactive"
	Kept          Code = "kept"
	ChairTaken    Code = "chair_taken"
	Fenced        Code = "consumer_fenced"
	LedgerOpen    Code = "ledger_open"
	MailUnseen    Code = "mail_unseen"
	NoHub         Code = "no_hub"
	BreakerOpen   Code = "breaker_open"
	NoSandbox     Code = "no_sandbox"
	NotProvedDead Code = "not_proved_dead"

	BudgetExhausted  Code = "budget_exhausted"
	Unmetered        Code = "unmetered" // an agent cannot be held to a limit
	MandatePaused    Code = "mandate_paused"
	MandateCancelled Code = "mandate_cancelled"
	MandateExpired   Code = "mandate_expired"
	MandateBlocked   Code = "mandate_blocked"
	StaleRevision    Code = "stale_revision"
	ToolNotAllowed   Code = "tool_not_allowed"
	ToolChanged      Code = "tool_changed"
	NoPermit         Code = "no_permit"
)

// A wait ran out or a person is needed, and nothing is lost: exit 4.
const (
	NeedsPerson Code = "needs_person"
	Interrupted Code = "interrupted"
	Timeout     Code = "timeout"
	RateWait    Code = "rate_wait"
	Unreachable Code = "unreachable" // another machine cannot be used now
)

// orch cannot vouch for the outcome: exit 5.
const (
	Unknown  Code = "unknown"
	CutShort Code = "cut_short" // a process of orch's own was killed, and its step can be repeated

	CallUnknown   Code = "reconciliation_required"
	PermitInDoubt Code = "permit_in_doubt"
)

// Exit is the process exit status for the code.
func (c Code) Exit() int {
	switch c {
	case Failed, Conflict, InTheWay:
		return 1
	case Usage, InvalidPlan, InvalidConfig, NoRepository, NoCommits, BadGit, BadStore, BadDisk, Mismatch,
		AgentMissing, AgentLoggedOut, NotFound, WrongState, NoServer, NoTool:
		return 2
	case Denied, RequestReused, Inactive, Kept, ChairTaken, Fenced, LedgerOpen, MailUnseen, NoHub, BreakerOpen, NoSandbox, NotProvedDead,
		BudgetExhausted, Unmetered, MandatePaused, MandateCancelled, MandateExpired, MandateBlocked, StaleRevision, ToolNotAllowed, ToolChanged, NoPermit:
		return 3
	case NeedsPerson, Interrupted, Timeout, RateWait, Unreachable:
		return 4
	default:
		return 5
	}
}

// Error is a failure as users and scripts see it. It survives the trip between processes.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Next    string `json:"next"`

	Question string `json:"question,omitempty"` // the one to resume, after a wait for its answer ran out
}

// New returns an Error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Then adds the next step.
func (e *Error) Then(format string, args ...any) *Error {
	e.Next = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string { return e.Message }

// From returns err as an Error. One that nobody classified has an unknown outcome.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return &Error{Code: e.Code, Message: err.Error(), Next: e.Next, Question: e.Question}
	}
	if slices.ContainsFunc(diskErrors, func(e syscall.Errno) bool { return errors.Is(err, e) }) {
		return Disk(err.Error())
	}
	return New(Unknown, "%v", err).Then("see what was done with `orch status`, and check the set-up with `orch doctor`")
}

var diskErrors = []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS}

// Disk is the error for a write that the disk refused.
func Disk(message string) *Error {
	return New(BadDisk, "%s", message).Then("free some space on that disk, or make it writable")
}

// BlamesDisk reports whether a program's complaint is that its disk is full or read-only.
func BlamesDisk(complaint string) bool {
	complaint = strings.ToLower(complaint)
	return strings.Contains(complaint, "out of diskspace") || // git's own words
		slices.ContainsFunc(diskErrors, func(e syscall.Errno) bool { return strings.Contains(complaint, ": "+e.Error()) })
}

// Is reports whether err is an Error with the code.
func Is(err error, code Code) bool {
	return err != nil && From(err).Code == code
}
