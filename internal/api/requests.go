package api

import (
	"cmp"
	"strings"
	"unicode"

	"orch/internal/fault"
	"orch/internal/plan"
	"orch/internal/work"
)

// None is the request of an operation that takes no arguments.
type None struct{}

// Forcing is part of each request that can start a worker.
type Forcing struct {
	Force bool `json:"force,omitempty" jsonschema:"Start despite the ledger's open points"`
}

// Forced reports whether the request is to pass the ledger.
func (f Forcing) Forced() bool { return f.Force }

// InRun is part of each request that is about one Run. A Chair's is by default its own,
// and anyone else's the one that changed last.
type InRun struct {
	Run string `json:"run,omitempty"`
}

// Default sets the Run, unless the request names one.
func (r *InRun) Default(run string) { r.Run = cmp.Or(r.Run, run) }

// PlanRequest submits a plan, or the file that holds one.
type PlanRequest struct {
	Forcing
	Granting
	File       string     `json:"file"`
	Plan       *plan.Plan `json:"plan,omitempty"`
	Unattended bool       `json:"unattended,omitempty"`
}

// Submitted returns the plan, if it is valid.
func (r PlanRequest) Submitted() (plan.Plan, error) {
	if r.Plan != nil {
		return *r.Plan, r.Plan.Validate()
	}
	if r.File == "-" { // standard input may be an MCP client's
		return plan.Plan{}, fault.New(fault.Usage, "the plan must be a file").Then("write it to one, and pass its path")
	}
	return plan.Read(r.File)
}

// TaskRequest submits one task.
type TaskRequest struct {
	Forcing
	Granting
	InRun
	Prompt        string      `json:"prompt" jsonschema:"The whole task; the worker has not seen this conversation"`
	Name          string      `json:"name,omitempty" jsonschema:"The task's key, such as fix-login"`
	Title         string      `json:"title,omitempty" jsonschema:"Subject of its commit"`
	Context       string      `json:"context,omitempty" jsonschema:"Background that the worker needs"`
	Criteria      []Criterion `json:"acceptance_criteria,omitempty"`
	Checks        []string    `json:"checks,omitempty" jsonschema:"Shell commands that must exit 0, besides the project's"`
	Scope         []string    `json:"scope,omitempty" jsonschema:"Globs of the only paths it may change"`
	Guards        []string    `json:"guards,omitempty" jsonschema:"Globs of tests that it must not edit"`
	AllowCommands []string    `json:"allow_commands,omitempty" jsonschema:"The only commands it may run"`
	Needs         []string    `json:"needs,omitempty" jsonschema:"Keys of tasks that must be promoted first"`
	Agent         string      `json:"agent,omitempty" jsonschema:"Such as claude or codex"`
	Model         string      `json:"model,omitempty"`
	On            string      `json:"on,omitempty" jsonschema:"Launcher, if the user names one"`
	Command       string      `json:"command,omitempty" jsonschema:"A shell command to run in place of an agent"`
	Target        string      `json:"target,omitempty"`
	Base          string      `json:"base,omitempty"`
	From          string      `json:"from,omitempty" jsonschema:"Task whose unpromoted work it starts on, or a git ref"`
	Review        string      `json:"review,omitempty" jsonschema:"Agent that reviews its diff before it is accepted"`
	Attach        []string    `json:"attach,omitempty" jsonschema:"Paths of files to give it"`
	Worker        string      `json:"worker,omitempty" jsonschema:"Session of a finished worker to reuse, with its conversation"`
	ReadOnly      bool        `json:"read_only,omitempty"`

	AllowEmpty   bool   `json:"allow_empty,omitempty"`
	Attempts     int    `json:"attempts,omitempty"`
	Timeout      string `json:"timeout,omitempty" jsonschema:"Such as 30m"`
	CheckTimeout string `json:"check_timeout,omitempty"`
}

// Criterion is an acceptance criterion of a TaskRequest.
type Criterion struct {
	Text  string `json:"text"`
	Check string `json:"check,omitempty" jsonschema:"Shell command that proves it"`
}

// Submitted returns a plan of the one task, if it is valid.
func (r TaskRequest) Submitted() (plan.Plan, error) {
	if strings.TrimSpace(r.Prompt+r.Command) == "" {
		return plan.Plan{}, fault.New(fault.Usage, "the task has no prompt and no command").
			Then("say what to do with --prompt TEXT, or --prompt - to read it from standard input")
	}
	t := plan.Task{
		Key: cmp.Or(r.Name, slug(cmp.Or(r.Title, r.Prompt, r.Command))), Title: r.Title, Spec: r.Prompt, Context: r.Context,
		Command: r.Command, Agent: r.Agent, Model: r.Model, On: r.On, Needs: r.Needs, Scope: r.Scope, Attempts: r.Attempts, Timeout: r.Timeout,
		From: r.From, Review: r.Review, Attach: r.Attach, Guards: r.Guards, AllowCommands: r.AllowCommands, ReadOnly: r.ReadOnly, AllowEmpty: r.AllowEmpty, Promote: work.Manual,
	}
	for _, c := range r.Criteria {
		criterion := plan.Criterion{Text: c.Text}
		if c.Check != "" {
			criterion.Check = &plan.Check{Run: c.Check, Timeout: r.CheckTimeout}
		}
		t.Criteria = append(t.Criteria, criterion)
	}
	for _, run := range r.Checks {
		t.Checks = append(t.Checks, plan.Check{Run: run, Timeout: r.CheckTimeout})
	}
	return plan.Plan{Target: r.Target, Base: r.Base, Tasks: []plan.Task{t}}, t.Validate()
}

// slug makes a key from a text's first words.
func slug(text string) string {
	words := strings.FieldsFunc(strings.ToLower(work.Headline(text, 24)), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	return cmp.Or(strings.Join(words[:min(len(words), 3)], "-"), "task")
}

// RunRef names a Run.
type RunRef struct{ InRun }

// OverviewRequest asks where a Run stands.
type OverviewRequest struct {
	InRun
	Skip int `json:"skip,omitempty" jsonschema:"Tasks to leave out, to see more"`
}

// ResumeRequest sets a Run going again.
type ResumeRequest struct {
	Forcing
	Granting
	InRun
	Unattended bool `json:"unattended,omitempty"`
}

// TaskRef names a task. With no Run it is the newest of that key.
type TaskRef struct {
	InRun
	Key string `json:"key"`
}

// ShowRequest asks for all about a task.
type ShowRequest struct {
	TaskRef
	Full bool `json:"full,omitempty" jsonschema:"Every attempt, uncut"`
}

// Selection names tasks of one Run. With no keys it is the whole Run.
type Selection struct {
	InRun
	Keys []string `json:"keys"`
}

// StartRequest starts the named tasks.
type StartRequest struct {
	Forcing
	Selection
}

// RetryRequest sends a task back to its worker.
type RetryRequest struct {
	Forcing
	TaskRef
	Note string `json:"note,omitempty" jsonschema:"What the worker must change"`
}

// EditRequest changes a task. What it leaves out stays, and an empty list is not left out.
type EditRequest struct {
	TaskRef
	Prompt   string      `json:"prompt,omitempty"`
	Context  string      `json:"context,omitempty"`
	Criteria []Criterion `json:"acceptance_criteria,omitzero"`
	Checks   []string    `json:"checks,omitzero"`
	Scope    []string    `json:"scope,omitzero"`
	Guards   []string    `json:"guards,omitzero"`
	Needs    []string    `json:"needs,omitzero"`
	Agent    string      `json:"agent,omitempty"`
}

// Submitted returns a plan whose one task has the new values, if they are valid.
func (r EditRequest) Submitted() (plan.Plan, error) {
	t := TaskRequest{Name: "edit", Prompt: cmp.Or(r.Prompt, "unchanged"), Context: r.Context, Criteria: r.Criteria, Checks: r.Checks, Scope: r.Scope, Guards: r.Guards, Agent: r.Agent}
	if r.Agent == "" {
		t.Command = "true" // so that no agent is looked for
	}
	return t.Submitted()
}

// WaiveRequest lets a task past one of its checks.
type WaiveRequest struct {
	TaskRef
	Check  string `json:"check"`
	Reason string `json:"reason"`
}

// CheckRequest asks for the checks to be run: a worker's, or with no session the project's.
type CheckRequest struct {
	Session string `json:"session,omitempty"`
}

// AcceptRequest puts the caller's word to a task's work.
type AcceptRequest struct {
	TaskRef
	Reason string `json:"reason"`
}

// FollowRequest waits for the selected tasks' events after a given one.
type FollowRequest struct {
	Selection
	After int64 `json:"after"`
}

// EventsRequest asks for the events after a given one, of one Run or of all.
type EventsRequest struct {
	Run   string `json:"run,omitempty"`
	After int64  `json:"after"`
	Wait  bool   `json:"wait,omitempty"` // until there is one
}

// WorkersRequest picks the workers to list.
type WorkersRequest struct {
	Run  string `json:"run,omitempty"`
	Live bool   `json:"live,omitempty"`
	Fast bool   `json:"fast,omitempty"` // from the store alone, with no look at any tree
}

// SessionRef names a worker.
type SessionRef struct {
	Session string `json:"session"`
}

// SettleRequest ends a worker for good.
type SettleRequest struct {
	Session string `json:"session"`
	Reason  string `json:"reason"`
	Force   bool   `json:"force,omitempty"`   // without proof of its death
	Destroy bool   `json:"destroy,omitempty"` // its tree too, once that is saved
}

// RequestRef names a request.
type RequestRef struct {
	ID string `json:"id"`
}

// ReadRequest asks for a stretch of a transcript.
type ReadRequest struct {
	Session string `json:"session"`
	Cursor  int64  `json:"cursor,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

// DiffRequest asks for a stretch of a worker's changes.
type DiffRequest struct {
	Session string   `json:"session"`
	Task    int64    `json:"task,omitempty"` // an earlier task of a worker that was reused
	Stat    bool     `json:"stat,omitempty" jsonschema:"Only the files' names and sizes"`
	Paths   []string `json:"paths,omitempty"`
	Cursor  int      `json:"cursor,omitempty"`
	Limit   int      `json:"limit,omitempty"`
}

// PromoteRequest lands workers' accepted work, in the order given.
type PromoteRequest struct {
	Sessions []string `json:"sessions"`
	Target   string   `json:"target,omitempty" jsonschema:"Only for work dispatched from a detached HEAD"`
}

// PruneRequest removes the named workers' trees or, with no names, all that can go.
type PruneRequest struct {
	Sessions []string `json:"sessions,omitempty"`
	Force    bool     `json:"force,omitempty"`
	DryRun   bool     `json:"dry_run,omitempty"`
}
