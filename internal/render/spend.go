package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/work"
)

// Spend lists what was used by task, and then by agent with the logins that paid.
func Spend(out *console.Screen, spend []work.Spend) {
	var rows []console.Row
	byAgent := map[string][]work.Spend{}
	for _, s := range spend {
		rows, byAgent[s.Agent] = append(rows, console.Row{s.Task, s.Agent, s.Usage}), append(byAgent[s.Agent], s)
	}
	for _, agent := range slices.Sorted(maps.Keys(byAgent)) {
		if len(byAgent) > 1 {
			rows = append(rows, console.Row{console.Dim.Paint("all"), agent, usage(byAgent[agent])})
		}
	}
	out.Section("Spend", rows)
}

// Budget ends a status or a summary with the Run's usage, who paid, and how its Mandates stand.
func Budget(out *console.Screen, s api.Status) {
	out.Printf("\nUsage: %s\n", usage(s.Spend))
	var logins []string
	for _, one := range s.Spend {
		if line := one.Agent + ": " + one.Login; one.Login != "" && !slices.Contains(logins, line) {
			logins = append(logins, line)
		}
	}
	if len(logins) > 0 {
		out.Printf("Paid by: %s\n", strings.Join(logins, "; "))
	}
	for _, m := range s.Mandates {
		if out.Printf("%s (%s): %s", m, MandateState(m), Used(m)); len(m.Warnings) > 0 && m.Hold == nil {
			out.Printf(" %s", console.Yellow.Paint("(warning: 80% or more of a limit)"))
		}
		out.Write("\n")
	}
}

// usage adds up what agents reported, and says which of them reported nothing.
func usage(spend []work.Spend) string {
	if len(spend) == 0 {
		return "no agent ran"
	}
	var total work.Usage
	var noTokens, noCost int
	for _, s := range spend {
		if total = total.Plus(s.Usage); !s.Known {
			noTokens++
		} else if s.CostUSD == nil {
			noCost++
		}
	}
	text := total.String()
	if total.CostUSD != nil && noCost > 0 {
		text += fmt.Sprintf(" plus an unknown cost for %s", work.Count(noCost, "worker"))
	}
	if total.Known && noTokens > 0 {
		text += fmt.Sprintf("; unknown for %s", work.Count(noTokens, "more worker"))
	}
	return text
}
