package taskcontrol

import (
	"cmp"
	"slices"
)

// Path prefixes of the agent and session endpoints.
const (
	AgentPrefix = "/agent-api/v1"
	AuthPrefix  = "/agent-auth/v1"
)

// The values of schema_version.
const (
	SchemaCapabilities           = "bailing.agent-task-control-capabilities.v1"
	SchemaTask                   = "bailing.agent-task.v1"
	SchemaTaskBinding            = "bailing.agent-task-binding.v1"
	SchemaInspectionCapabilities = "bailing.agent-invocation-inspection-capabilities.v1"
	SchemaTurnContext            = "bailing.agent-turn-context.v1"
	SchemaInvocation             = "bailing.agent-tool-invocation.v1"
	SchemaReceipt                = "bailing.agent-invocation-receipt.v1"
	SchemaSearch                 = "bailing.agent-capability-search.v1"
	SchemaRunCompletion          = "bailing.agent-run-completion.v1"
	SchemaFeedback               = "bailing.agent-feedback.v1"
)

// Metering is the one unit of a budget: a write call costs 1, however many objects it touches.
const Metering = "write_invocation"

// Mode says whether a session's turns need a [TaskBinding].
type Mode string

// The modes. A session that has been a member of any Mandate is required for good.
const (
	ModeOptional Mode = "optional"
	ModeRequired Mode = "required"
)

// Capabilities is the reply to GET /task-control/capabilities.
type Capabilities struct {
	SchemaVersion     string   `json:"schema_version"`
	Supported         bool     `json:"supported"`
	Mode              Mode     `json:"mode"`
	TaskSchema        string   `json:"task_schema"`
	Metering          string   `json:"metering"`
	SameHubOnly       bool     `json:"same_hub_only"`
	Controls          []string `json:"controls"`
	InspectInvocation bool     `json:"inspect_invocation"`
}

// NewCapabilities is the answer of a server that supports Mandates.
func NewCapabilities(mode Mode) Capabilities {
	return Capabilities{SchemaCapabilities, true, mode, SchemaTask, Metering, true, controls(), true}
}

func controls() []string { return []string{"pause", "resume", "cancel"} }

// Validate implements [Validator].
func (c Capabilities) Validate() error {
	return cmp.Or(
		oneOf("schema_version", c.SchemaVersion, SchemaCapabilities),
		oneOf("mode", c.Mode, ModeOptional, ModeRequired),
		oneOf("task_schema", c.TaskSchema, SchemaTask),
		oneOf("metering", c.Metering, Metering),
		must(c.SameHubOnly, "same_hub_only", "must be true"),
		must(slices.Equal(c.Controls, controls()), "controls", "must be pause, resume and cancel"),
		must(c.InspectInvocation || !c.Supported, "inspect_invocation", "must be true when supported is"),
	)
}

// TaskState is a Mandate's state. None means completed or expired.
type TaskState string

// The states of a Mandate.
const (
	TaskActive    TaskState = "active"
	TaskPaused    TaskState = "paused"
	TaskBlocked   TaskState = "blocked"
	TaskCancelled TaskState = "cancelled"
)

// Member is one conversation of one session in one workspace, with the tools that it may call.
type Member struct {
	SessionID            string   `json:"session_id"`
	ClientAppID          string   `json:"client_app_id"`
	Workspace            string   `json:"workspace"`
	ClientConversationID string   `json:"client_conversation_id"`
	AllowedTools         []string `json:"allowed_tools"`
}

// Validate implements [Validator].
func (m Member) Validate() error {
	return cmp.Or(
		uuidField("session_id", m.SessionID),
		appField(m.ClientAppID),
		workspaceField("workspace", m.Workspace),
		idField("client_conversation_id", m.ClientConversationID),
		names("allowed_tools", m.AllowedTools, 1, MaxAllowedTools, toolField),
	)
}

// Policy holds a Mandate's limits.
type Policy struct {
	MaxWriteCalls *int64 `json:"max_write_calls"` // 0 is read-only; nil is unlimited
	MaxConcurrent int64  `json:"max_concurrent"`
	ExpiresAt     *Time  `json:"expires_at"` // nil is never
}

// Validate implements [Validator].
func (p Policy) Validate() error {
	err := between("max_concurrent", p.MaxConcurrent, 1, MaxConcurrent)
	if p.MaxWriteCalls != nil {
		err = cmp.Or(err, between("max_write_calls", *p.MaxWriteCalls, 0, MaxWriteCalls))
	}
	if p.ExpiresAt != nil {
		err = cmp.Or(err, within("expires_at", p.ExpiresAt.Validate()))
	}
	return err
}

// Counters are a Mandate's cumulative counts.
type Counters struct {
	WriteReserved int64 `json:"write_reserved"` // writes admitted and not yet settled
	WriteConsumed int64 `json:"write_consumed"` // writes that the upstream answered
	ActivePermits int64 `json:"active_permits"` // calls in flight, or of unknown outcome
}

// Within checks that the counts keep to p.
func (c Counters) Within(p Policy) error {
	return cmp.Or(
		between("write_reserved", c.WriteReserved, 0, MaxInt),
		between("write_consumed", c.WriteConsumed, 0, MaxInt),
		between("active_permits", c.ActivePermits, 0, p.MaxConcurrent),
		must(p.MaxWriteCalls == nil || c.WriteReserved+c.WriteConsumed <= *p.MaxWriteCalls, "", "exceed max_write_calls"),
	)
}

// Snapshot is a Mandate as one member sees it. It is no promise that the next call is admitted.
type Snapshot struct {
	SchemaVersion                string    `json:"schema_version"`
	TaskID                       string    `json:"task_id"`
	State                        TaskState `json:"state"`
	Revision                     int64     `json:"revision"`
	LedgerSequence               int64     `json:"ledger_sequence"`
	ScopeHash                    string    `json:"scope_hash"`
	MemberCount                  int       `json:"member_count"`
	Member                       Member    `json:"member"`
	Policy                       Policy    `json:"policy"`
	Counters                     Counters  `json:"counters"`
	Metering                     string    `json:"metering"`
	SnapshotIsDispatchPermission bool      `json:"snapshot_is_dispatch_permission"`
}

// Validate implements [Validator].
func (s Snapshot) Validate() error {
	return cmp.Or(
		oneOf("schema_version", s.SchemaVersion, SchemaTask),
		uuidField("task_id", s.TaskID),
		oneOf("state", s.State, TaskActive, TaskPaused, TaskBlocked, TaskCancelled),
		between("ledger_sequence", s.LedgerSequence, 1, MaxInt),
		between("revision", s.Revision, 1, s.LedgerSequence),
		hexField("scope_hash", s.ScopeHash),
		between("member_count", s.MemberCount, 1, MaxMembers),
		within("member", s.Member.Validate()),
		within("policy", s.Policy.Validate()),
		within("counters", s.Counters.Within(s.Policy)),
		oneOf("metering", s.Metering, Metering),
		must(!s.SnapshotIsDispatchPermission, "snapshot_is_dispatch_permission", "must be false"),
	)
}

// TaskBinding ties a run to a Mandate. Only the host supplies it.
type TaskBinding struct {
	SchemaVersion string `json:"schema_version"`
	TaskID        string `json:"task_id"`
	ScopeHash     string `json:"scope_hash"`
}

// NewTaskBinding fills in the schema version.
func NewTaskBinding(taskID, scopeHash string) TaskBinding {
	return TaskBinding{SchemaTaskBinding, taskID, scopeHash}
}

// Validate implements [Validator].
func (b TaskBinding) Validate() error {
	return cmp.Or(
		oneOf("schema_version", b.SchemaVersion, SchemaTaskBinding),
		uuidField("task_id", b.TaskID),
		hexField("scope_hash", b.ScopeHash),
	)
}

// optional validates a field that may be absent.
func optional[T Validator](field string, v *T) error {
	if v == nil {
		return nil
	}
	return within(field, (*v).Validate())
}
