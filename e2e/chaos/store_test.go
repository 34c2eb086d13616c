//go:build linux

package chaos

import (
	"database/sql"

	_ "modernc.org/sqlite"
)

// ask runs one query on the store, and calls scan for each row. It is read-only and keeps nothing open,
// so that a new hub still has to recover the store by itself.
func (m *machine) ask(query string, scan func(*sql.Rows) error) error {
	db, err := sql.Open("sqlite", "file:"+m.path("repo/.git/orch/orch.db")+"?mode=ro&_pragma=busy_timeout(10000)")
	if err != nil {
		return err
	}
	defer db.Close()
	rows, err := db.Query(query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (m *machine) column(query string) (values []string) {
	m.t.Helper()
	m.must(m.ask(query, func(rows *sql.Rows) error {
		values = append(values, "")
		return rows.Scan(&values[len(values)-1])
	}))
	return values
}

// finds reports whether a query has any row. While a hub recovers the store, it has none.
func (m *machine) finds(query string) (found bool) {
	_ = m.ask(query, func(*sql.Rows) error { found = true; return nil })
	return found
}

// progress is how the Run stands.
type progress struct {
	run    string // "" until it is stored
	events int
	busy   bool // work goes on without being asked
	open   int  // tasks that are not promoted
	paused bool // as after a reboot, and not resumed since
}

func (m *machine) progress() (p progress, err error) {
	if !exists(m.path("repo/.git/orch/orch.db-wal")) { // the first hub is still making the store
		return p, nil
	}
	err = m.ask(`SELECT coalesce((SELECT min(id) FROM run), ''), (SELECT count(*) FROM event),
		EXISTS (SELECT 1 FROM task WHERE state IN ('running', 'verifying') OR state = 'ready' AND NOT held OR queued) OR
		EXISTS (SELECT 1 FROM worker WHERE state IN ('starting', 'working', 'reported')) OR EXISTS (SELECT 1 FROM landing),
		(SELECT count(*) FROM task WHERE state != 'promoted'),
		coalesce((SELECT text != 'resumed' FROM event WHERE text = 'resumed' OR text LIKE 'paused,%reboot' ORDER BY seq DESC LIMIT 1), FALSE)`,
		func(rows *sql.Rows) error { return rows.Scan(&p.run, &p.events, &p.busy, &p.open, &p.paused) })
	return p, err
}

type storedTask struct{ key, state, reason, accepted, landed, tree string }

func (m *machine) storedTasks() (tasks []storedTask) {
	m.must(m.ask(`SELECT key, task.state, reason, accepted, landed, coalesce(path, '') FROM task LEFT JOIN worker USING (session)`, func(rows *sql.Rows) error {
		var t storedTask
		err := rows.Scan(&t.key, &t.state, &t.reason, &t.accepted, &t.landed, &t.tree)
		tasks = append(tasks, t)
		return err
	}))
	return tasks
}
