package glance

import (
	"cmp"
	"slices"
	"time"

	"orch/internal/api"
	"orch/internal/store"
	"orch/internal/work"
)

// changedCards returns all the cards of the Runs that are new to a board, and of the others those that have changed.
func (e Eye) changedCards(r *store.Reader, has api.BoardCursor, runs []string) ([]api.Card, error) {
	cards, stirred := []api.Card{}, e.Workers.ActiveSince(has.Pulse)
	var err error
	if len(has.Runs) > 0 {
		cards, err = e.cards(r, `task.id IN (SELECT id FROM task INDEXED BY task_changed WHERE changed >= ? UNION SELECT value FROM json_each(?))
			AND +run IN (SELECT value FROM json_each(?))`, has.Event, store.JSON(&stirred), store.JSON(&has.Runs))
	}
	for _, run := range runs {
		if err == nil && !slices.Contains(has.Runs, run) {
			var whole []api.Card
			whole, err = e.cards(r, `task.id IN (`+tasksShown+`)`, run, mostCards)
			cards = append(cards, whole...)
		}
	}
	return cards, err
}

// tasksShown picks the newest ?2 tasks of the Run ?1, and any older ones that are under way.
const tasksShown = `SELECT id FROM (SELECT id FROM task WHERE run = ?1 ORDER BY id DESC LIMIT ?2)
	UNION SELECT id FROM task INDEXED BY task_begun WHERE run = ?1 AND ` + store.Begun

func (e Eye) cards(r *store.Reader, where string, args ...any) ([]api.Card, error) {
	type row struct {
		work.Task
		since  time.Time
		worked int64
		spend  []work.Usage // by agent and Mandate
	}
	rows, err := store.All(r, func(t *row) []any {
		return []any{
			&t.ID, &t.Run, &t.Key, &t.Title, &t.State, &t.Reason, &t.Agent, &t.Session, &t.Seat, &t.Terminal, &t.Held, &t.Queued, &t.Behind, &t.Barred, &t.Reviews,
			store.JSON(&t.Criteria), store.Millis(&t.since), &t.worked, store.JSON(&t.spend),
		}
	}, `SELECT task.id, run, key, title, task.state, reason, agent, task.session, seat, terminal, held, queued, behind, barred, reviews,
		criteria, since, worked, (SELECT json_group_array(json(usage)) FROM spend WHERE spend.task = task.id)
		FROM task WHERE `+where+` ORDER BY task.id`, args...)

	cards := make([]api.Card, len(rows))
	for i, t := range rows {
		c := api.Card{
			ID: t.ID, Run: t.Run, Key: t.Key, Title: work.Headline(t.Title, 120), State: t.State, Agent: t.Agent, Session: t.Session, Terminal: t.Terminal,
			Review: t.Reviews != 0, Doing: work.Headline(t.Reason, 200), Worked: t.worked, Acts: acts(t.Task),
		}
		for _, used := range t.spend {
			c.Usage = c.Usage.Plus(used)
		}
		if c.Spent = c.Usage.Brief(); t.State.Active() {
			c.Since = t.since
		}
		if t.State == work.Running {
			c.Doing = cmp.Or(e.Workers.Activity(t.ID), c.Doing)
		}
		for _, f := range t.Criteria {
			c.Proofs = append(c.Proofs, f.State)
		}
		cards[i] = c
	}
	return cards, err
}

// acts lists what a person can do to a task as it stands, the likeliest first.
func acts(t work.Task) []api.ActName {
	switch {
	case t.State == work.Running && t.Terminal:
		return []api.ActName{api.ActAttach, api.ActSubmit, api.ActStop}
	case t.State == work.Running:
		return []api.ActName{api.ActSteer, api.ActAttach, api.ActStop}
	case t.State == work.Verifying:
		return []api.ActName{api.ActStop}
	case t.Reviews != 0: // it goes on with the task that it judges
		return nil
	case t.Unsubmitted():
		return []api.ActName{api.ActSubmit, api.ActStart, api.ActCancel}
	case t.State == work.Ready && t.Held && !t.Barred:
		return []api.ActName{api.ActStart, api.ActCancel}
	case t.State == work.Accepted && t.Queued:
		return nil
	case t.State == work.Accepted && t.Behind:
		return []api.ActName{api.ActRetry, api.ActPromote, api.ActCancel}
	case t.State == work.Accepted:
		return []api.ActName{api.ActPromote, api.ActRetry, api.ActCancel}
	case t.State == work.Promoted:
		return []api.ActName{api.ActUndo, api.ActRetry}
	case t.State == work.Failed:
		return []api.ActName{api.ActRetry, api.ActCancel}
	case t.State == work.Cancelled, t.State == work.Done:
		return []api.ActName{api.ActRetry}
	}
	return []api.ActName{api.ActCancel}
}
