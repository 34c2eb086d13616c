// Package board is what the terminal's board and the web's have in common: the stream of what to show, and the acts.
package board

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/work"
)

const (
	// gap lets a burst of changes come as one update.
	gap = 40 * time.Millisecond
	// pause is how long a board waits before it looks for a lost hub again.
	pause = time.Second
)

// States is the order in which a board groups its cards.
var States = []work.State{work.Running, work.Verifying, work.Accepted, work.Failed, work.Ready, work.Waiting, work.Blocked, work.Promoted, work.Done, work.Cancelled}

// Update is the board after a change. If it has a Problem it has nothing else, and what was shown is stale.
type Update struct {
	api.Board
	All     []api.Card `json:"-"` // every card, by States and then oldest first
	Whole   bool       `json:"whole"`
	Proved  string     `json:"proved"`
	Spend   string     `json:"spend"`
	Alert   bool       `json:"alert,omitempty"` // a person is newly needed, or a Run has ended
	Problem string     `json:"problem,omitempty"`
}

// Follow passes on each update until ctx ends. After a fault it starts afresh, so a board comes back in step by itself.
// Only a fault of the very first call is returned.
func Follow(ctx context.Context, c *client.Client, run string, show func(Update)) error {
	req, cards := api.BoardRequest{InRun: api.InRun{Run: run}}, map[int64]api.Card{}
	var last *api.Board
	for rest := time.Duration(0); !proc.Within(rest, ctx.Done()); {
		b, err := client.Call(ctx, c, api.GetBoard, "", req)
		if err != nil && ctx.Err() == nil && last == nil {
			return err
		}
		if rest = gap; err != nil {
			show(Update{Problem: fault.From(err).Message})
			req.Cursor, rest = api.BoardCursor{}, pause
			continue
		}
		u := Update{Board: b, Whole: req.Cursor.Pulse == 0, Alert: last != nil && alerts(*last, b)}
		if u.Whole {
			clear(cards)
		}
		for _, card := range b.Cards {
			cards[card.ID] = card
		}
		u.All = slices.SortedFunc(maps.Values(cards), func(a, b api.Card) int {
			return cmp.Or(slices.Index(States, a.State)-slices.Index(States, b.State), cmp.Compare(a.ID, b.ID))
		})
		u.Proved, u.Spend = proved(u.All), spend(u.All)
		req.Cursor, last = b.Cursor, &b
		show(u)
	}
	return nil
}

func alerts(before, now api.Board) bool {
	had := map[string]bool{}
	for _, n := range before.Needs {
		had[n.ID] = n.Alerts()
	}
	return slices.ContainsFunc(now.Needs, func(n api.Need) bool { return n.Alerts() && !had[n.ID] }) ||
		slices.ContainsFunc(now.Runs, func(r api.BoardRun) bool {
			return r.Settled && !r.Chaired && slices.ContainsFunc(before.Runs, func(was api.BoardRun) bool { return was.ID == r.ID && !was.Settled })
		})
}

func proved(cards []api.Card) string {
	counts := map[work.Proof]int{}
	for _, c := range cards {
		for _, proof := range c.Proofs {
			if c.State != work.Cancelled && !c.Review {
				counts[proof]++
			}
		}
	}
	return work.Proofs(counts)
}

// spend sums what the agents have said. If some have named no cost, the sum says so.
func spend(cards []api.Card) string {
	var total work.Usage
	var unpriced bool
	for _, c := range cards {
		total = total.Plus(c.Usage)
		unpriced = unpriced || c.Agent != "" && (c.Worked > 0 || c.Usage.Known) && c.Usage.CostUSD == nil
	}
	switch {
	case total.CostUSD != nil && unpriced:
		return "at least " + total.Brief() + total.Label()
	case !total.Known && unpriced:
		return "unknown"
	}
	return total.Brief() + total.Label()
}
