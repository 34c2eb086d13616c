package taskcontrol

import (
	"cmp"
	"encoding/json"
	"strings"
)

// TurnInput is the part of a turn that a user or a model may influence. It has no place for a Mandate's id.
type TurnInput struct {
	ClientConversationID string          `json:"client_conversation_id"`
	ClientTurnID         string          `json:"client_turn_id"`
	UserMessageID        string          `json:"user_message_id"`
	UserInput            string          `json:"user_input"`
	PageContext          json.RawMessage `json:"page_context,omitempty"`
	Renderers            []string        `json:"renderers,omitempty"`
}

// Validate implements [Validator].
func (t TurnInput) Validate() error {
	control := func(r rune) bool { return r == 0x7f || r < ' ' && r != '\t' && r != '\r' && r != '\n' }
	return cmp.Or(
		idField("client_conversation_id", t.ClientConversationID),
		idField("client_turn_id", t.ClientTurnID),
		idField("user_message_id", t.UserMessageID),
		notBlank("user_input", t.UserInput, MaxUserInput),
		must(!strings.ContainsFunc(t.UserInput, control), "user_input", "must have no control characters but tab, CR and LF"),
		page(t.PageContext, t.Renderers),
	)
}

func page(pageContext json.RawMessage, renderers []string) error {
	return cmp.Or(
		optionalObject("page_context", pageContext, MaxPageContextBytes, CodePageContextTooLarge),
		names("renderers", renderers, 0, 20, func(field, s string) error {
			return cmp.Or(idField(field, s), length(field, s, 1, 64))
		}),
	)
}

// TurnRequest is the body of POST /workspaces/{slug}/turns.
type TurnRequest struct {
	TurnInput
	TaskBinding *TaskBinding `json:"task_binding,omitempty"`
}

// Validate implements [Validator].
func (t TurnRequest) Validate() error {
	return cmp.Or(t.TurnInput.Validate(), optional("task_binding", t.TaskBinding))
}

// TurnContext is the reply to a [TurnRequest].
type TurnContext struct {
	SchemaVersion      string       `json:"schema_version"`
	RunID              string       `json:"run_id"`
	ProfileRevision    string       `json:"profile_revision"`
	CapabilityRevision string       `json:"capability_revision"`
	TaskBinding        *TaskBinding `json:"task_binding,omitempty"`
	Context            RunContext   `json:"context"`
	ActiveTools        Tools        `json:"active_tools"`
}

// Validate implements [Validator].
func (t TurnContext) Validate() error {
	return cmp.Or(
		oneOf("schema_version", t.SchemaVersion, SchemaTurnContext),
		uuidField("run_id", t.RunID),
		hexField("profile_revision", t.ProfileRevision),
		hexField("capability_revision", t.CapabilityRevision),
		optional("task_binding", t.TaskBinding),
		within("context", t.Context.Validate()),
		within("active_tools", t.ActiveTools.Validate()),
	)
}

// RunContext is what the server gives the host for its model. It may be empty.
type RunContext struct {
	Instructions  string          `json:"instructions,omitempty"`
	PageContext   json.RawMessage `json:"page_context,omitempty"`
	Renderers     []string        `json:"renderers,omitempty"`
	Memory        Any             `json:"memory,omitempty"`
	MemoryRefs    json.RawMessage `json:"memory_refs,omitempty"`
	Knowledge     json.RawMessage `json:"knowledge,omitempty"`
	KnowledgeRefs json.RawMessage `json:"knowledge_refs,omitempty"`
	Governance    json.RawMessage `json:"governance,omitempty"`
}

// Validate implements [Validator].
func (c RunContext) Validate() error {
	const limit = 64 << 10
	array := func(field string, raw json.RawMessage) error {
		return must(len(raw) == 0 || strings.HasPrefix(strings.TrimSpace(string(raw)), "["), field, "must be an array")
	}
	shared := c
	shared.Instructions, shared.PageContext, shared.Renderers = "", nil, nil
	together, err := marshal(shared)
	return cmp.Or(
		length("instructions", c.Instructions, 0, 100_000),
		must(!strings.Contains(c.Instructions, "\x00"), "instructions", "must have no NUL"),
		page(c.PageContext, c.Renderers),
		array("memory_refs", c.MemoryRefs),
		array("knowledge", c.Knowledge),
		array("knowledge_refs", c.KnowledgeRefs),
		optionalObject("governance", c.Governance, limit, ""),
		must(err == nil && len(together) <= limit, "", "must have at most 64 KiB of JSON in memory, knowledge and governance"),
	)
}

// Risk is how much harm a tool can do.
type Risk string

// The risks.
const (
	RiskLow    Risk = "low"
	RiskMedium Risk = "medium"
	RiskHigh   Risk = "high"
)

// Tool describes a tool. Being listed is not permission to call it.
type Tool struct {
	Name             string          `json:"name"`
	Description      string          `json:"description"`
	InputSchema      json.RawMessage `json:"input_schema"`
	Scope            string          `json:"scope"`
	Risk             Risk            `json:"risk"`
	ApprovalRequired bool            `json:"approval_required"`
	Readonly         bool            `json:"readonly"`
	Idempotent       bool            `json:"idempotent"`
}

// Validate implements [Validator].
func (t Tool) Validate() error {
	return cmp.Or(
		toolField("name", t.Name),
		notBlank("description", t.Description, MaxToolDescription),
		object("input_schema", t.InputSchema, MaxInputSchemaBytes, ""),
		oneOf("input_schema.type", textField(t.InputSchema, "type"), "object"),
		length("scope", t.Scope, 1, 256),
		oneOf("risk", t.Risk, RiskLow, RiskMedium, RiskHigh),
	)
}

// Tools is a list of at most [MaxActiveTools] tools with distinct names.
type Tools []Tool

// MarshalJSON writes nil as [].
func (ts Tools) MarshalJSON() ([]byte, error) { return marshal(append([]Tool{}, ts...)) }

// Validate implements [Validator].
func (ts Tools) Validate() error {
	var all []string
	for _, t := range ts {
		if err := t.Validate(); err != nil {
			return err
		}
		all = append(all, t.Name)
	}
	return names("", all, 0, MaxActiveTools, toolField)
}

// SearchRequest is the body of POST /workspaces/{slug}/capabilities/search.
type SearchRequest struct {
	Limit int    `json:"limit"`
	Query string `json:"query,omitempty"`
	RunID string `json:"run_id,omitempty"` // needed under a Mandate
}

// Validate implements [Validator].
func (s SearchRequest) Validate() error {
	err := cmp.Or(between("limit", s.Limit, 1, MaxActiveTools), length("query", s.Query, 0, 2000))
	if s.RunID != "" {
		err = cmp.Or(err, uuidField("run_id", s.RunID))
	}
	return err
}

// SearchResult is the reply to a [SearchRequest].
type SearchResult struct {
	SchemaVersion      string `json:"schema_version"`
	CapabilityRevision string `json:"capability_revision"`
	Tools              Tools  `json:"tools"`
}

// Validate implements [Validator].
func (s SearchResult) Validate() error {
	return cmp.Or(
		oneOf("schema_version", s.SchemaVersion, SchemaSearch),
		hexField("capability_revision", s.CapabilityRevision),
		within("tools", s.Tools.Validate()),
	)
}

// RunStatus is how a run ended.
type RunStatus string

// The ends of a run.
const (
	RunCompleted RunStatus = "completed"
	RunFailed    RunStatus = "failed"
	RunCancelled RunStatus = "cancelled"
)

// Validate implements [Validator].
func (s RunStatus) Validate() error { return oneOf("", s, RunCompleted, RunFailed, RunCancelled) }

// CompleteRequest is the body of POST /runs/{uuid}/complete.
type CompleteRequest struct {
	AssistantMessageID string          `json:"assistant_message_id"`
	Content            string          `json:"content"`
	Status             RunStatus       `json:"status"`
	Model              string          `json:"model,omitempty"`
	Runtime            string          `json:"runtime,omitempty"`
	Usage              json.RawMessage `json:"usage,omitempty"`
}

// Validate implements [Validator].
func (c CompleteRequest) Validate() error {
	return cmp.Or(
		idField("assistant_message_id", c.AssistantMessageID),
		within("status", c.Status.Validate()),
		length("model", c.Model, 0, 256),
		length("runtime", c.Runtime, 0, 256),
		optionalObject("usage", c.Usage, 16<<10, ""),
	)
}

// RunCompletion is the reply to a [CompleteRequest].
type RunCompletion struct {
	SchemaVersion string    `json:"schema_version"`
	RunID         string    `json:"run_id"`
	Status        RunStatus `json:"status"`
}

// Validate implements [Validator].
func (r RunCompletion) Validate() error {
	return cmp.Or(
		oneOf("schema_version", r.SchemaVersion, SchemaRunCompletion),
		uuidField("run_id", r.RunID),
		within("status", r.Status.Validate()),
	)
}
