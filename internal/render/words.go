// Package render lays out orch's results for a person, where more than one command or view shows them.
package render

import (
	"cmp"
	"strings"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/work"
)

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

func State(s work.State) console.Painted { return StateColour(s).Paint(string(s)) }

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

func Used(m api.MandateView) string {
	return cmp.Or(strings.Join(m.Used, ", "), work.Count(int(m.Attempts), "attempt")+", with no limit on those")
}

func Health(h work.Health) console.Painted {
	if h.Condition == work.Progressing || h.Condition == work.Ended {
		return console.Dim.Paint(h.String())
	}
	return console.Yellow.Paint(h.String())
}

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
