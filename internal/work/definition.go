package work

import (
	"cmp"
	"time"
)

// Defaults, for whatever a plan and the project leave unsaid.
const (
	DefaultJobs            = 4
	DefaultAgentAttempts   = 3
	DefaultCommandAttempts = 1
	DefaultTimeout         = 2 * time.Hour    // of one attempt
	DefaultCheckTimeout    = 20 * time.Minute // also of set-up, and of commit hooks
	DefaultStallAfter      = 10 * time.Minute
)

// The project's configuration, at the root of its checkout.
const (
	ConfigFile  = "orch.yaml"
	IncludeFile = ".worktreeinclude"
)

// Criterion is one thing that must hold of a task's work.
type Criterion struct {
	Text  string `json:"text"`
	Check *Check `json:"check,omitempty"` // without one, the worker's word is all there is
}

// Definition is what a task asks for. Only `orch task edit` and `orch task waive` change it.
type Definition struct {
	Spec          string        `json:"spec,omitempty"`
	Context       string        `json:"context,omitempty"`
	Command       string        `json:"command,omitempty"` // in place of an agent
	Model         string        `json:"model,omitempty"`   // in place of its agent's own
	On            string        `json:"on,omitempty"`      // its launcher, or "" for this machine
	Criteria      []Criterion   `json:"criteria,omitempty"`
	Checks        []Check       `json:"checks,omitempty"`
	Scope         []string      `json:"scope,omitempty"`
	Guards        []string      `json:"guards,omitempty"`         // files that its checks rest on
	AllowCommands []string      `json:"allow_commands,omitempty"` // the only ones that its agent may run
	ReadOnly      bool          `json:"read_only,omitempty"`
	AllowEmpty    bool          `json:"allow_empty,omitempty"`
	Squash        bool          `json:"squash,omitempty"` // it lands as one commit, without its own
	Timeout       time.Duration `json:"timeout_ns"`
	Review        string        `json:"review,omitempty"` // the agent that judges it before it is accepted
	Attached      []string      `json:"attached,omitempty"`

	// From is what it starts on in place of its target's tip: another task's work, or a commit.
	From       string `json:"from,omitempty"`
	FromTask   int64  `json:"from_task,omitempty"`
	FromCommit string `json:"from_commit,omitempty"`

	Edits    int      `json:"edits,omitempty"`
	Weakened []string `json:"weakened,omitempty"` // by a Chair's edits
	Waivers  []Waiver `json:"waivers,omitempty"`
}

// Attachment is a file that comes with a task.
type Attachment struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// DefaultTitle is the title of a task that was given none.
func DefaultTitle(d Definition) string { return Headline(cmp.Or(d.Spec, d.Command), 60) }

// Policy is what the user's checkout said when tasks were created. No worker can change it.
type Policy struct {
	Checkout     string            `json:"checkout"`
	Head         string            `json:"head"` // the base of a task that has no target
	Checks       []Check           `json:"checks"`
	CheckJobs    int               `json:"check_jobs"`
	StallAfter   time.Duration     `json:"stall_after_ns"`
	Setup        *Setup            `json:"setup"`
	Teardown     *Check            `json:"teardown"`
	Env          map[string]string `json:"env"`
	Clarify      bool              `json:"clarify"` // no worker starts while the ledger has open points
	Protected    []string          `json:"protected"`
	Includes     Paths             `json:"includes"`         // ignored files to copy into each tree
	Instructions Paths             `json:"instructions"`     // uncommitted ones for agents, to copy into workers' trees
	Spares       *int              `json:"spares,omitempty"` // if the project names a number
	Trial        *Trial            `json:"trial,omitempty"`  // if the project is a trial's sample
}

// Order asks the hub for new tasks, with every default filled in.
type Order struct {
	Objective string    `json:"objective"`
	Target    string    `json:"target"` // "" on a detached HEAD
	Pinned    bool      `json:"pinned"` // the target was named, and is not just the branch checked out
	Base      string    `json:"base"`   // what a target of its own branches off
	BaseGiven bool      `json:"base_given"`
	Jobs      int       `json:"jobs"`
	Checks    []Check   `json:"checks"`
	Tasks     []NewTask `json:"tasks"`
	Policy    Policy    `json:"policy"`
}

// NewTask is one task of an Order.
type NewTask struct {
	Key         string       `json:"key"`
	Title       string       `json:"title"`
	Agent       string       `json:"agent"`
	Needs       []string     `json:"needs"`
	Attempts    int          `json:"attempts"`
	Promote     Mode         `json:"promote"`
	Definition  Definition   `json:"definition"`
	Attachments []Attachment `json:"attachments,omitempty"`
}

// Job is all that is needed to work on a task.
type Job struct {
	Task       Task
	Run        Run
	Definition Definition
	Policy     Policy
	Mandate    Mandate  // zero if it has none
	Env        []string // nil if a reboot has removed it
}
