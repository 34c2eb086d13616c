package work

import "strings"

// TerminalManaged is how a worker is labelled if orch only holds its terminal, and so does not supervise it.
const TerminalManaged = "terminal-managed"

// ProgramEnded begins the reason of a terminal-managed task whose work nobody has had checked.
const ProgramEnded = "its program has ended"

// Waits reports whether a terminal-managed worker will do no more until someone acts.
func (c Condition) Waits() bool { return c == Idle || c == AtDialog || c == Unready }

// Unsubmitted reports whether a terminal-managed task has lost its program, and waits for someone to judge what that left.
func (t Task) Unsubmitted() bool {
	return t.Terminal && t.State == Ready && t.Held && strings.HasPrefix(t.Reason, ProgramEnded)
}

// TerminalNext is the command that moves on a terminal-managed task whose worker is in a Condition.
func (t Task) TerminalNext(c Condition) string {
	switch c {
	case Idle, Ended:
		return "orch task submit " + ShellWord(t.Key)
	case AtDialog, Unready:
		return "orch attach " + ShellWord(t.Session)
	case Attended:
		return "orch worker stop " + ShellWord(t.Session)
	}
	return "orch worker wait " + ShellWord(t.Session)
}

// Spare gives the task an attempt in place of one that is not held against it.
func (t *Task) Spare() {
	if !t.Terminal {
		t.MaxAttempts++
	}
}
