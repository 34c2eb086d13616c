// Package render lays out orch's results for a person, where more than one command or view shows them.
package render

import (
	"cmp"
	"strings"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/work"
)

// StateColour is the colour of a task's state.
func StateColour(s work.State) console.Colour {
	switch {
	case s.Succeeded():
		return console.Green
	case s.Stuck():
		return console.Red
	case s.Active():
		return console.Cyan
	case s == work.Accepted:
		return console.Yellow
	}
	return console.Dim
}

// State names a task's state.
func State(s work.State) console.Painted { return StateColour(s).Paint(string(s)) }

// Need names what is needed, and says if the Chair has it.
func Need(n api.Need) console.Painted {
	switch {
	case n.Chaired:
		return console.Dim.Paint(string(n.Kind) + " (Chair)")
	case n.Kind == api.NeedPromote:
		return console.Green.Paint(string(n.Kind))
	case n.Kind == api.NeedRetry || n.Kind == api.NeedMerge || n.Kind == api.NeedEscalation:
		return console.Red.Paint(string(n.Kind))
	}
	return console.Yellow.Paint(string(n.Kind))
}

// MandateState names a Mandate's state and, since they leave that as it is, its expiry or a spent budget.
func MandateState(m api.MandateView) console.Painted {
	switch {
	case m.Successor != "":
		return console.Dim.Paint("superseded")
	case m.State != work.MandateActive:
		return console.Yellow.Paint(string(m.State))
	case m.Hold != nil:
		return console.Red.Paint(strings.ReplaceAll(strings.TrimPrefix(string(m.Hold.Code), "mandate_"), "_", " "))
	}
	return console.Green.Paint(string(m.State))
}

// Used says how much of a Mandate's limits has gone.
func Used(m api.MandateView) string {
	return cmp.Or(strings.Join(m.Used, ", "), work.Count(int(m.Attempts), "attempt")+", with no limit on those")
}

// Health describes a worker's health.
func Health(h work.Health) console.Painted {
	if h.Condition == work.Progressing || h.Condition == work.Ended {
		return console.Dim.Paint(h.String())
	}
	return console.Yellow.Paint(h.String())
}

// Waiting says what a terminal-managed worker waits for.
func Waiting(session string, h work.Health) string {
	who := session + " (" + work.TerminalManaged + ")"
	switch h.Condition {
	case work.AtDialog, work.Unready:
		return who + " waits for a person: " + h.Evidence
	case work.Idle:
		return who + " is idle, and only you can say that it has finished"
	case work.Ended:
		return who + " has ended (" + h.Evidence + "), and its work is kept"
	}
	return who + " is " + h.String()
}
