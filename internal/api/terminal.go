package api

import (
	"orch/internal/fault"
	"orch/internal/project"
	"orch/internal/terminal"
	"orch/internal/transcript"
	"orch/internal/work"
)

// Operations on terminal-managed workers, and for a person who is attached to any worker.
var (
	UseTerminal = define[TerminalRequest, Screen](Info{
		Name: "worker_terminal", Roles: leaders, Effect: Changes, Repeatable: true,
		Summary: "Type to a terminal-managed worker",
		Tools: []Tool{{For: Chair, Terminal: true, Bare: true, Hide: []string{"deliver"},
			Text: "Show a terminal-managed worker's screen, after typing any text, then keys (enter, esc, ctrl-c), and waiting up to wait (30s) for idle. Idle is not done."}},
	})
	SubmitTask = define[SubmitRequest, Begun](Info{
		Name: "task_submit", Roles: leaders, Effect: Changes,
		Summary: "Say that a terminal-managed worker has finished; orch commits its work and checks it",
		Tools: []Tool{{For: Chair, Terminal: true, Hide: []string{"run"},
			Text: "Have a terminal-managed task's work checked. met: numbers of the criteria with no check that you vouch for."}},
	})
	Watch = define[AttachRequest, Watched](Info{
		Name: "attach", Roles: operator,
		Summary: "Watch a worker live, and type to it; Ctrl-] detaches, and it goes on",
	})
	PressKeys = define[KeysRequest, None](Info{
		Name: "attach_keys", Roles: operator,
		Summary: "Pass an attached person's keys and window size to a terminal-managed worker",
	})
)

// TerminalRequest does whichever of its parts are set, in order, and reads the screen.
type TerminalRequest struct {
	Session string   `json:"session"`
	Text    string   `json:"text,omitempty"`
	Keys    []string `json:"keys,omitempty"`
	Deliver bool     `json:"deliver,omitempty"` // type its task now, whatever its screen looks like
	Wait    string   `json:"wait,omitempty"`
}

// Screen is what a terminal-managed worker shows.
type Screen struct {
	Session   string      `json:"session"`
	Health    work.Health `json:"health"`
	Delivered bool        `json:"has_task"`
	Text      string      `json:"screen"`
	TimedOut  bool        `json:"timed_out,omitempty"`
	Next      string      `json:"next,omitempty"`
}

func (s Screen) failure() *fault.Error {
	if !s.TimedOut {
		return nil
	}
	return fault.New(fault.Timeout, "%s is not idle yet, and goes on", s.Session).Then("orch worker wait %s", work.ShellWord(s.Session))
}

// SubmitRequest asks for a verdict on a terminal-managed worker's tree as it stands.
type SubmitRequest struct {
	TaskRef
	Summary string `json:"summary,omitempty"`
	Met     []int  `json:"met,omitempty"`
}

// Submission is the latest verdict that someone asked for on a terminal-managed worker's tree.
type Submission struct {
	Seal    work.Seal    `json:"seal,omitzero"`
	Verdict work.Verdict `json:"verdict"`
}

// AttachRequest waits until a worker has something that its watcher has not seen.
type AttachRequest struct {
	Session  string   `json:"session"`
	Standing Standing `json:"standing"`
	Cursor   int64    `json:"cursor"`
	Framed   bool     `json:"framed"`  // a terminal-managed worker's screen is wanted in place of its transcript
	Version  int64    `json:"version"` // of that screen
}

// Standing is where a worker and its task are.
type Standing struct {
	Task     work.State       `json:"task_state"`
	Reason   string           `json:"reason"`
	Worker   work.WorkerState `json:"worker_state"`
	Health   work.Health      `json:"health,omitzero"`
	Question work.MessageID   `json:"question,omitempty"`
}

// Watched is the news of a worker.
type Watched struct {
	Standing
	transcript.Page
	Terminal bool             `json:"terminal_managed,omitempty"`
	Step     string           `json:"next_command,omitempty"`
	Ask      *work.Message    `json:"open_question,omitempty"`
	Frame    *terminal.Frame  `json:"frame,omitempty"`
	Version  int64            `json:"version,omitempty"`
	Presence project.Presence `json:"presence"` // for the watcher to join
}

// KeysRequest is what a person's terminal has sent, or become.
type KeysRequest struct {
	Session string        `json:"session"`
	ID      string        `json:"id"` // so that keys which are sent again are typed once
	Raw     []byte        `json:"raw,omitempty"`
	Size    terminal.Size `json:"size"`
}

// Waiting is a terminal-managed worker that will do no more until someone acts.
type Waiting struct {
	Session  string      `json:"session"`
	Health   work.Health `json:"health"`
	Attached bool        `json:"attached,omitempty"`
	Next     string      `json:"next"`
}
