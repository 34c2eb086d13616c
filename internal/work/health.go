package work

import (
	"fmt"
	"strings"
	"time"
)

// LoopRepeats is how often one call must fail, with none succeeding in between, for its worker to be looping.
const LoopRepeats = 5

// Condition says how a worker is getting on. None of them says that it is done, and none ends it.
type Condition string

// The conditions.
const (
	Progressing Condition = "working"
	Asking      Condition = "asking"  // it has an open question
	AtDialog    Condition = "dialog"  // its last output asks for input, which orch does not give
	Limited     Condition = "limited" // it waits for its provider's usage limit to reset
	Looping     Condition = "looping"
	Stalled     Condition = "stalled" // it is alive, and nothing new has come of it
	Ended       Condition = "ended"   // it has no process
	Uncertain   Condition = "unknown" // its keeper lives, and does not answer

	// Only a worker on another machine is in one of these.
	Pending     Condition = "pending"     // its place has yet to start
	Unreachable Condition = "unreachable" // it may well be at work

	// Only a terminal-managed worker is in one of these.
	Starting Condition = "starting" // it has not taken its task yet
	Unready  Condition = "unready"  // nor has it by its deadline
	Idle     Condition = "idle"     // its screen is at rest
	Attended Condition = "attended" // its task has ended, and a person is still attached
)

// OfPlace reports whether the Condition is that of a worker's place, and says nothing of its agent.
func (c Condition) OfPlace() bool { return c == Pending || c == Unreachable }

// Health is a Condition, and what the judgement rests on.
type Health struct {
	Condition Condition `json:"condition"`
	Evidence  string    `json:"evidence"`
}

func (h Health) String() string {
	if h.Evidence == "" {
		return string(h.Condition)
	}
	return string(h.Condition) + ": " + h.Evidence
}

// Signs are what a keeper has seen of a turn.
type Signs struct {
	Since    time.Time `json:"since"`
	Output   string    `json:"last_output,omitempty"`
	OutputAt time.Time `json:"last_output_at,omitzero"`
	File     string    `json:"last_change,omitempty"`
	FileAt   time.Time `json:"last_change_at,omitzero"`
	Failing  string    `json:"failing_call,omitempty"`
	Repeats  int       `json:"repeats,omitempty"` // of that call
	Gone     bool      `json:"folder_gone,omitempty"`
	Progress int64     `json:"progress"` // rises with each changed file, and each output that is not a repeat
}

var dialog = Pattern(`(?i)([\[(]y(es)?/no?[\])]\W*$|press (enter|any key)|pass(word|phrase)[^:]*:$|do you (trust|want to) .*\?)`)

// Health judges the signs. stalled says that there has been no progress for the project's stall_after.
func (s Signs) Health(now time.Time, stalled bool) Health {
	h := Health{Progressing, s.describe(now)}
	silent := now.Sub(s.OutputAt) > 2*time.Second && !s.FileAt.After(s.OutputAt)
	switch {
	case s.Repeats >= LoopRepeats:
		h = Health{Looping, fmt.Sprintf("the same call has failed %d times: %q", s.Repeats, Headline(s.Failing, 120))}
	case silent && dialog().MatchString(s.Output):
		h.Condition = AtDialog
	case stalled:
		h.Condition = Stalled
	}
	return h
}

func (s Signs) describe(now time.Time) string {
	ago := func(t time.Time) time.Duration { return max(0, now.Sub(t)).Round(time.Second) }
	parts := []string{fmt.Sprintf("no output in %s", ago(s.Since)), fmt.Sprintf("no file changed in %s", ago(s.Since))}
	if s.Output != "" {
		parts[0] = fmt.Sprintf("last output %s ago: %q", ago(s.OutputAt), Headline(s.Output, 120))
	}
	if s.File != "" {
		parts[1] = fmt.Sprintf("%s changed %s ago", s.File, ago(s.FileAt))
	}
	if s.Gone {
		parts[1] = "its folder is gone"
	}
	return strings.Join(parts, "; ")
}
