package taskcontrol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// A Selection is one member of a Mandate as the host chose it.
type Selection struct {
	Connection     Connection `json:"connection"`
	ConversationID string     `json:"client_conversation_id"`
}

// A Group is a Mandate whose every member has been verified.
type Group struct {
	Binding   TaskBinding // for [TurnOptions]
	Snapshots []Snapshot  // in the order of the selection
}

// A GroupError is how [Client.VerifyTask] fails. The host keeps its whole selection either way.
type GroupError struct {
	// Blocked is true if the selection cannot be used until a person acts, as when an identity is lost. It is false
	// for a passing fault, after which the same selection may be verified again.
	Blocked bool
	// Member is the index of the selection at fault, or -1 if no single one is.
	Member int
	Err    *Error
}

func (e *GroupError) Error() string {
	if e.Member < 0 {
		return "the selected members: " + e.Err.Error()
	}
	return fmt.Sprintf("selected member %d: %v", e.Member, e.Err)
}

func (e *GroupError) Unwrap() error { return e.Err }

// VerifyTask reads a Mandate through every selected connection, and checks that the selection is exactly its members,
// all on one hub. It never returns a subset. A host that saved a binding earlier compares it with the group's.
func (c *Client) VerifyTask(ctx context.Context, taskID string, selected []Selection) (Group, error) {
	selected = slices.Clone(selected)
	whole := attempt{op: OpScope}
	if err := checkSelection(selected); err != nil {
		return Group{}, &GroupError{true, -1, whole.local(CodeTaskInvalidInput, err)}
	}
	// A passing fault does not end the reading, since it must not hide a lost identity further on.
	var worst *GroupError
	note := func(member int, e *Error) {
		if e != nil && (worst == nil || !worst.Blocked && !e.passing()) {
			worst = &GroupError{!e.passing(), member, e}
		}
	}
	snapshots := make([]Snapshot, len(selected))
	var first *Snapshot
	for i, s := range selected {
		snapshot, err := c.Task(ctx, s.Connection, taskID, s.ConversationID)
		if e, failed := errors.AsType[*Error](err); failed {
			note(i, e)
			continue
		}
		snapshots[i], first = snapshot, cmp.Or(first, &snapshot)
		switch {
		case snapshot.ScopeHash != first.ScopeHash:
			note(i, whole.local(CodeTaskBindingConflict, nil))
		case snapshot.MemberCount != len(selected):
			note(i, whole.local(CodeTaskMemberMismatch, nil))
		}
	}
	for i, s := range selected { // one may have been swapped while a later one was read
		note(i, c.begin(s.Connection, OpScope, "").settle(ctx, nil))
	}
	switch {
	case worst == nil:
		return Group{NewTaskBinding(first.TaskID, first.ScopeHash), snapshots}, nil
	case ctx.Err() != nil:
		return Group{}, &GroupError{false, -1, whole.interrupted(ctx.Err())}
	default:
		return Group{}, worst
	}
}

func checkSelection(selected []Selection) error {
	type member struct {
		session, workspace, conversation string
	}
	seen := map[member]bool{}
	for _, s := range selected {
		id := s.Connection.Binding.identity()
		if id.hub != selected[0].Connection.Binding.identity().hub {
			return &FieldError{Field: "selection", Problem: "must be on one hub"}
		}
		seen[member{id.session, s.Connection.Binding.Workspace, s.ConversationID}] = true
	}
	return cmp.Or(
		must(len(selected) >= 1 && len(selected) <= MaxMembers, "selection", "must have 1 to 64 members"),
		must(len(seen) == len(selected), "selection", "must not repeat a member"),
	)
}

// passing reports whether a failure says nothing of an identity or of the Mandate.
func (e *Error) passing() bool {
	return e.Category == CategoryTransportUnavailable || e.Category == CategoryCancelled || e.Category == CategoryUnknownFailure &&
		(e.Status == http.StatusTooManyRequests || e.Status == http.StatusRequestTimeout || e.Status >= http.StatusInternalServerError)
}
