package render

import (
	"fmt"

	"orch/internal/console"
	"orch/internal/work"
)

// CallState names the state of a call to an outside tool.
func CallState(c work.Call) console.Painted {
	switch {
	case c.State == work.CallExecuted:
		return console.Green.Paint(string(c.State))
	case c.Resumable && c.Approval == work.ApprovalGiven:
		return console.Yellow.Paint("approved, and not sent")
	case c.Next() != "" || c.State == work.CallRunning:
		return console.Yellow.Paint(string(c.State))
	}
	return console.Red.Paint(string(c.State))
}

// OpenCalls prints the calls that wait for someone, each with its next command.
func OpenCalls(out *console.Screen, calls []work.Call) {
	var rows []console.Row
	for _, c := range calls {
		rows = append(rows, console.Row{c.ID, fmt.Sprintf("%s, by %s", c.Name(), c.Caller), CallState(c)}, console.Row{"", console.Dim.Paint(c.Next())})
	}
	if len(rows) > 0 {
		out.Printf("\n%s\n", console.Bold.Paint("Calls that wait:"))
	}
	for _, r := range rows {
		out.Table("  ", []console.Row{r})
	}
}
