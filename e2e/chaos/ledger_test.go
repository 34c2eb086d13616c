//go:build linux

package chaos

import (
	"fmt"
	"slices"
	"strconv"
)

// writeBudget is less than most rounds' workers ask for.
const writeBudget = 12

// grant is the Mandate of a round's plan. Unknown calls keep their permits, so it has one for each write.
var grant = []string{"--tool", "shop.write", "--max-write-calls", fmt.Sprint(writeBudget), "--max-concurrent-calls", fmt.Sprint(writeBudget), "--max-attempts", "1000"}

// judgeLedger holds the outside server's own log against what workers were told, and what the Mandate has counted.
func (r *round) judgeLedger() {
	var sent []string
	for _, call := range r.shop.Calls() {
		sent = append(sent, call.ID)
	}
	for id, n := range tally(sent) {
		if n > 1 {
			r.violate(sentTwice, "%s, %d times", id, n)
		}
	}
	if len(sent) > writeBudget {
		r.violate(overspent, "%d writes of %d", len(sent), writeBudget)
	}
	const calls = `SELECT arguments ->> 'id' FROM call JOIN payload ON call = id WHERE `
	executed, possible := r.column(calls+`state = 'executed'`), r.column(calls+`budget != 'released'`)
	for _, id := range sent {
		if !slices.Contains(possible, id) {
			r.violate(overspent, "%s was sent, and is not counted", id)
		}
	}
	for _, id := range executed {
		if !slices.Contains(sent, id) {
			r.violate(miscounted, "%s is executed, and was never sent", id)
		}
	}
	for _, n := range r.notes("executed") {
		if !slices.Contains(executed, n.what) {
			r.violate(forgotten, "the call %s", n.what)
		}
	}
	for counter, rows := range map[string]string{
		"reserved": `count(*) FROM call WHERE budget = 'reserved'`,
		"consumed": `count(*) FROM call WHERE budget = 'consumed'`,
		"active":   `count(*) FROM call WHERE permit IN ('held', 'unknown')`,
		"attempts": `sum(attempts) FROM task`,
	} {
		if got, want := r.column(`SELECT `+counter+` FROM mandate WHERE implicit AND id IN (SELECT mandate FROM task)`), r.column(`SELECT `+rows); !slices.Equal(got, want) {
			r.violate(miscounted, "%s is %v, and its rows come to %v", counter, got, want)
		}
	}
	if unknown, _ := strconv.Atoi(r.column(`SELECT count(*) FROM call WHERE permit = 'unknown'`)[0]); unknown > 0 && r.count(hub, either, reboot, wipe) == 0 {
		r.violate(miscounted, "%d calls are unknown, and no hub was killed", unknown)
	}
}
