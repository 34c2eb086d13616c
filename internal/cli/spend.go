package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"orch/internal/api"
	"orch/internal/work"
)

// printSpend lists what was used by task, and then by agent with the logins that paid.
func (a *app) printSpend(spend []work.Spend) {
	var rows []row
	byAgent := map[string][]work.Spend{}
	for _, s := range spend {
		rows, byAgent[s.Agent] = append(rows, row{s.Task, s.Agent, s.Usage}), append(byAgent[s.Agent], s)
	}
	for _, agent := range slices.Sorted(maps.Keys(byAgent)) {
		if len(byAgent) > 1 {
			rows = append(rows, row{paint(dim, "all"), agent, usage(byAgent[agent])})
		}
	}
	a.section("Spend", rows)
}

// printBudget ends a status or a summary with the Run's usage, who paid, and how its Mandates stand.
func (a *app) printBudget(s api.Status) {
	a.out.printf("\nUsage: %s\n", usage(s.Spend))
	var logins []string
	for _, one := range s.Spend {
		if line := one.Agent + ": " + one.Login; one.Login != "" && !slices.Contains(logins, line) {
			logins = append(logins, line)
		}
	}
	if len(logins) > 0 {
		a.out.printf("Paid by: %s\n", strings.Join(logins, "; "))
	}
	for _, m := range s.Mandates {
		if a.out.printf("%s (%s): %s", m, paintMandate(m), used(m)); len(m.Warnings) > 0 && m.Hold == nil {
			a.out.printf(" %s", paint(yellow, "(warning: 80% or more of a limit)"))
		}
		a.out.write("\n")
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
