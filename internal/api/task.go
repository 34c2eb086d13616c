package api

import (
	"cmp"
	"strings"
	"unicode"

	"orch/internal/fault"
	"orch/internal/gate"
	"orch/internal/plan"
	"orch/internal/work"
)

// Operations on tasks.
var (
	Dispatch = define[TaskRequest, Dispatched](Info{
		Name: "dispatch_worker", Roles: leaders, Effect: Starts,
		Summary: "Give one task to one worker; its work is checked but not promoted",
		Tools:   chair("Start a worker on one task, in its own git worktree, and return at once.", "run", "check_timeout", "allow_empty", "base", "allow_commands"),
	})
	AddTask = define[TaskRequest, Dispatched](Info{
		Name: "task_add", Roles: leaders, Effect: Spawns,
		Summary: "Add a task without starting it",
		Tools: []Tool{{
			For: Chair, Bare: true, Hide: []string{"run", "check_timeout", "allow_empty", "base", "allow_commands", "worker", "force"},
			Text: "Add a task as dispatch_worker does, but start it later with task_run.",
		}},
	})
	RunTasks = define[StartRequest, Begun](Info{
		Name: "task_run", Roles: leaders, Effect: Starts,
		Summary: "Start tasks, each as soon as what it needs is promoted",
		Tools:   chair("Start added or interrupted tasks.", "run"),
	})
	ListTasks = define[RunRef, Tasks](Info{
		Name: "task_list", Roles: anyone,
		Summary: "List a Run's tasks",
	})
	ShowTask = define[ShowRequest, TaskDetail](Info{
		Name: "task_show", Roles: anyone,
		Summary: "Show a task with its attempts, reports and check output",
		Tools:   chair("Show a task's last report, verdict and check output.", "run"),
	})
	EditTask = define[EditRequest, work.Task](Info{
		Name: "task_edit", Roles: leaders, Effect: Spawns,
		Summary: "Change a task; a worker that has it is told, and spends no attempt",
		Tools:   []Tool{{For: Chair, Bare: true, Hide: []string{"run"}, Text: "Change a task. Each field that you give replaces the old one. Its worker is told, and goes on."}},
	})
	WaiveCheck = define[WaiveRequest, Begun](Info{
		Name: "task_waive", Roles: operator, Effect: Changes,
		Summary: "Let one task land without passing one check; the reason shows in its verdict",
	})
	RetryTask = define[RetryRequest, Begun](Info{
		Name: "task_retry", Roles: leaders, Effect: Starts,
		Summary: "Give a task that has ended, however it did, one more attempt, on the same worker",
		Tools:   chair("Send a task that has ended back to its worker for one more attempt.", "run"),
	})
	RecheckTask = define[TaskRef, Begun](Info{
		Name: "task_recheck", Roles: leaders, Effect: Spawns,
		Summary: "Run the checks again on a failed task's reported work, with no agent",
	})
	AcceptTask = define[AcceptRequest, work.Task](Info{
		Name: "task_accept", Roles: leaders, Effect: Changes,
		Summary: "Accept work that failed only on criteria that have no check, or record your review of accepted work",
		Tools:   chair("Accept work that failed only on criteria that have no check. It cannot waive a check.", "run"),
	})
	CancelTask = define[TaskRef, work.Task](Info{
		Name: "task_cancel", Roles: leaders, Effect: Changes,
		Summary: "Cancel a task, stopping its worker and keeping its work",
		Tools:   chair("Cancel a task and stop its worker. Its work is kept.", "run"),
	})
	Report = define[work.Report, Reported](Info{
		Name: "verify_report", Roles: workers, Effect: Changes,
		Summary: "Report on your task, once; orch commits your work and checks it",
		Tools: []Tool{{For: Worker, Text: "Report that your task is finished. Call it once for each attempt, after your last edit, then end your turn. " +
			"orch commits your worktree and runs the checks itself, so claim only what is true."}},
	})
)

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

// Criterion is an acceptance criterion of a TaskRequest.
type Criterion struct {
	Text  string `json:"text"`
	Check string `json:"check,omitempty" jsonschema:"Shell command that proves it"`
}

// slug makes a key from a text's first words.
func slug(text string) string {
	words := strings.FieldsFunc(strings.ToLower(work.Headline(text, 24)), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	return cmp.Or(strings.Join(words[:min(len(words), 3)], "-"), "task")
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

// AcceptRequest puts the caller's word to a task's work.
type AcceptRequest struct {
	TaskRef
	Reason string `json:"reason"`
}

// Dispatched is one new task. It has a worker unless it was only added.
type Dispatched struct {
	Run     string `json:"run"`
	Task    string `json:"task"`
	Session string `json:"session"`
	Branch  string `json:"branch"`
	Path    string `json:"path"` // "" on another machine
	On      string `json:"on,omitempty"`
	Target  string `json:"target"`
	Base    string `json:"base"`           // the target's tip now; a task that has to wait starts from the tip then
	From    string `json:"from,omitempty"` // what it starts on instead
	Mandate string `json:"mandate,omitempty"`
	After   int64  `json:"after"`
	Unseen  Unseen `json:"unseen,omitzero"`

	Terminal bool `json:"terminal_managed,omitempty"`
}

// Decisions are what the gates would say of a request.
type Decisions struct {
	Decisions []gate.Decision `json:"decisions"`
	Refusal   *fault.Error    `json:"-"`
}

// Tasks is a list of tasks.
type Tasks struct {
	Tasks []work.Task `json:"tasks"`
}

// TaskDetail is everything about one task.
type TaskDetail struct {
	work.Task
	Needs      []string        `json:"needs"`
	Definition work.Definition `json:"definition"`
	Result     string          `json:"result,omitempty"` // of a read-only task that is done, in Markdown
	History    []work.Attempt  `json:"history"`
	Feedback   string          `json:"feedback,omitempty"` // what its next attempt would be told

	Submission *Submission `json:"submission,omitempty"` // in place of a History, if it is terminal-managed
}

// Reported answers a worker's report.
type Reported struct {
	Commit string `json:"commit,omitempty"`
	Next   string `json:"next"`
}
