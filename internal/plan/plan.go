// Package plan reads and validates plans: the tasks that a user asks for, as the user
// wrote them. It looks at no repository and no agent.
package plan

import (
	"slices"
	"strings"

	"orch/internal/fault"
	"orch/internal/userfile"
	"orch/internal/work"
)

// The limits of a plan.
const (
	MaxBytes      = 16 << 20
	MaxTasks      = 10_000
	MaxJobs       = 256
	MaxAttempts   = 100
	MaxKeyBytes   = 100
	MaxShellBytes = 100 << 10 // it is one argument of `sh -c`, and Linux caps those at 128 KiB
	maxModelBytes = 256
	MaxCriteria   = 200
	MaxChecks     = 200 // in one list
)

// Plan is an objective and its tasks. A zero field asks for the default.
type Plan struct {
	Objective string       `json:"objective,omitempty" jsonschema:"What the tasks achieve together"`
	Agent     string       `json:"agent,omitempty" jsonschema:"The agent for tasks that name none"`
	Model     string       `json:"model,omitempty" jsonschema:"The model for tasks that name no model and no other agent"`
	On        string       `json:"on,omitempty" jsonschema:"The launcher for tasks that name none"`
	Target    string       `json:"target,omitempty" jsonschema:"The branch on which accepted work lands"`
	Base      string       `json:"base,omitempty" jsonschema:"What a new target starts from, and its pull request is for"`
	Jobs      int          `json:"jobs,omitempty" jsonschema:"How many workers run at once"`
	Attempts  int          `json:"attempts,omitempty" jsonschema:"How many times each task may be tried"`
	Checks    []Check      `json:"checks,omitempty" jsonschema:"Checks for every task and for the merged tree"`
	Promote   work.Mode    `json:"promote,omitempty" jsonschema:"auto or manual"`
	Landing   work.Landing `json:"landing,omitempty" jsonschema:"merge or squash"`
	Tasks     []Task       `json:"tasks,omitempty"`
	Source    string       `json:"-"` // the file's name, for messages
}

// ModelOf returns the model that the plan asks for a task, or "". The plan's own is not for a task that names another agent.
func (p Plan) ModelOf(t Task) string {
	if t.Model != "" || t.Agent != "" && !strings.EqualFold(t.Agent, p.Agent) {
		return t.Model
	}
	return p.Model
}

// Task is one piece of work for one worker.
type Task struct {
	Key           string      `json:"key,omitempty" jsonschema:"A short unique name, valid as a git branch name"`
	Title         string      `json:"title,omitempty"`
	Spec          string      `json:"spec,omitempty" jsonschema:"What to do"`
	Context       string      `json:"context,omitempty" jsonschema:"What the worker should know first"`
	Command       string      `json:"command,omitempty" jsonschema:"A line of shell to run in place of an agent"`
	Agent         string      `json:"agent,omitempty"`
	Model         string      `json:"model,omitempty" jsonschema:"In place of its agent's own"`
	On            string      `json:"on,omitempty" jsonschema:"The launcher on which it runs, or local"`
	Needs         []string    `json:"needs,omitempty" jsonschema:"Keys of the tasks that must land first"`
	From          string      `json:"from,omitempty" jsonschema:"A task whose unpromoted work it starts on, or a git ref"`
	Review        string      `json:"review,omitempty" jsonschema:"An agent that judges its diff before it is accepted"`
	Attach        []string    `json:"attach,omitempty" jsonschema:"Files to give its worker, by their paths from the root of the checkout"`
	Scope         []string    `json:"scope,omitempty" jsonschema:"Globs of the only paths that it may change"`
	Guards        []string    `json:"guards,omitempty" jsonschema:"Globs of files that its checks rest on; only you can land a change to one"`
	AllowCommands []string    `json:"allow_commands,omitempty" jsonschema:"The only commands that its agent may run, each by its first words"`
	Criteria      []Criterion `json:"acceptance_criteria,omitempty"`
	Checks        []Check     `json:"checks,omitempty"`
	Attempts      int         `json:"attempts,omitempty" jsonschema:"How many times it may be tried"`
	Timeout       string      `json:"timeout,omitempty" jsonschema:"The longest that one attempt may take, such as 30m"`
	Promote       work.Mode   `json:"promote,omitempty" jsonschema:"auto or manual"`
	ReadOnly      bool        `json:"read_only,omitempty" jsonschema:"True if it must change no file"`
	AllowEmpty    bool        `json:"allow_empty,omitempty" jsonschema:"True if it may change no file"`
	Line          int         `json:"-"` // where it starts in its file, or 0
}

// Check is a line of shell that passes if it exits 0.
type Check struct {
	Run     string    `json:"run,omitempty" userfile:"short" jsonschema:"A line of shell that passes if it exits 0"`
	Timeout string    `json:"timeout,omitempty" jsonschema:"Such as 10m"`
	Paths   []string  `json:"paths,omitempty" jsonschema:"Globs; it runs only if the work changes one of them"`
	When    work.When `json:"when,omitempty" jsonschema:"task or promote, to run it only then"`
}

// Criterion is one thing that must hold of a task's work.
type Criterion struct {
	Text  string `json:"text,omitempty" userfile:"short" jsonschema:"What must hold"`
	Check *Check `json:"check,omitempty" jsonschema:"What proves it"`
}

// Read returns the valid plan in the file at path, or on stdin for "-".
func Read(path string) (Plan, error) {
	file := &userfile.File{Name: path, Code: fault.InvalidPlan, Limit: MaxBytes, Misplaced: map[string]string{}}
	for _, name := range []string{"mandate", "max_cost", "max_tokens", "budget"} {
		file.Misplaced[name] = "remove it: a model may write a plan, so only the operator's own flags, such as --mandate and --max-cost, give it a budget"
	}
	if path == "-" {
		file.Name = "stdin"
	}
	text, err := file.ReadText(path)
	if err != nil {
		return Plan{}, err
	}
	return parse(file, text)
}

func parse(file *userfile.File, text string) (Plan, error) {
	p := Plan{Source: file.Name}
	if err := file.Decode(text, &p); err != nil {
		return Plan{}, err
	}
	p.Promote, p.Landing = lower(p.Promote), lower(p.Landing)
	for i := range p.Tasks {
		t := &p.Tasks[i]
		t.Line, t.Promote = file.Line(t), lower(t.Promote)
	}
	if err := (rules{file}).plan(&p); err != nil {
		return Plan{}, err
	}
	for i := range p.Tasks {
		p.Tasks[i].Needs = distinct(p.Tasks[i].Needs)
	}
	return p, nil
}

func lower[Word ~string](m Word) Word { return Word(strings.ToLower(strings.TrimSpace(string(m)))) }

func distinct(keys []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(keys, func(key string) bool {
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

// Resolve fills in the default of a valid check.
func (c Check) Resolve() work.Check {
	return work.Check{Run: c.Run, Timeout: userfile.DurationOr(c.Timeout, work.DefaultCheckTimeout), Paths: c.Paths, When: lower(c.When)}
}

// Definition returns what a valid task asks for, with its defaults filled in.
func (t Task) Definition() work.Definition {
	def := work.Definition{
		Spec: t.Spec, Context: t.Context, Command: t.Command, From: t.From, Scope: t.Scope, Guards: t.Guards, AllowCommands: t.AllowCommands,
		ReadOnly: t.ReadOnly, AllowEmpty: t.AllowEmpty, Timeout: userfile.DurationOr(t.Timeout, work.DefaultTimeout),
	}
	for _, c := range t.Criteria {
		criterion := work.Criterion{Text: c.Text}
		if c.Check != nil {
			criterion.Check = new(c.Check.Resolve())
		}
		def.Criteria = append(def.Criteria, criterion)
	}
	for _, c := range t.Checks {
		def.Checks = append(def.Checks, c.Resolve())
	}
	return def
}
