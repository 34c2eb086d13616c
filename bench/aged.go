package main

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the store's driver

	"orch/internal/api"
	"orch/internal/project"
)

// age is how much a project has behind it, and around it.
type age struct{ runs, tasksPerRun, events, workers int }

func (a age) String() string {
	return fmt.Sprintf("%d promoted tasks in %d Runs, %d events, and %d live workers that sleep", a.runs*a.tasksPerRun, a.runs, a.events, a.workers)
}

// agedRepo runs one Run for real, and copies all that it leaves: rows, refs and workers' records. Running every one would take hours.
func (m *machine) agedRepo(a age) (r repo, rest func()) {
	r = m.smallRepo()
	p := m.writePlan(a.tasksPerRun, 4, addFile)
	r.orch("run", p.path)
	r.awaitRelease()
	r.git(append([]string{"rm", "-q", "--"}, p.keys...)...) // so that its trees are as small as a new project's
	r.git("commit", "-qm", "Tidy")
	r.orch("hub", "stop")
	r.copyRows(a)
	r.copyWorkers(a.runs - 1)
	m.expect(len(decode[api.Workers](r.orch("worker", "list", "--run", r.lastCopy(a), "--json")).Workers) == a.tasksPerRun, "the copied Runs have no workers")

	live := decode[api.Begun](r.orch("run", "--detach", "--json", m.writePlan(a.workers, a.workers, "sleep 86400").path)).Run
	m.await("the workers to start", func() bool {
		return len(slices.DeleteFunc(r.liveWorkers(), func(w api.WorkerDetail) bool { return w.PID == 0 })) == a.workers
	})
	return r, func() { r.orch("runs", "cancel", live); r.awaitRest() }
}

func (r repo) awaitRelease() {
	r.await("promoted workers to be released", func() bool {
		left := strings.Count(r.git("branch", "--list", "orch/*").stdout, "\n")
		r.pause(time.Duration(left) * 10 * time.Millisecond) // so that the looking does not slow it
		return left == 0
	})
	r.awaitDeletion()
}

func (r repo) lastCopy(a age) string { return fmt.Sprint("run-copy", a.runs-1) }

// copyRows changes the columns that tell one copy from another. In each expression, n is the copy's number.
func (r repo) copyRows(a age) {
	db, err := sql.Open("sqlite", filepath.Join(r.dir, ".git", "orch", "orch.db"))
	if r.check(err); !r.ok() {
		return
	}
	defer db.Close()
	const run, fresh = `'run-copy' || n`, "NULL"
	shift := func(column string) string { return fmt.Sprintf("%s + n * %d", column, a.tasksPerRun) }
	rename := func(column string) string { return column + ` || '-' || n` }
	for _, table := range []struct {
		name    string
		changed map[string]string
	}{
		{"run", map[string]string{"id": run}},
		{"task", map[string]string{"id": shift("id"), "run": run, "key": rename("key"), "session": rename("session")}},
		{"definition", map[string]string{"task": shift("task")}},
		{"attempt", map[string]string{"id": fresh, "task": shift("task")}},
		{"landed", map[string]string{"id": fresh, "task": shift("task"), "request": rename("request")}},
		{"message", map[string]string{"id": fresh, "inbox": `'run/' || ` + run, "sender": rename("sender")}},
		{"event", map[string]string{"seq": fresh, "run": run, "task": `iif(task = '', '', ` + rename("task") + `)`}},
		{"worker", map[string]string{
			"id": shift("id"), "task": shift("task"), "number": shift("number"),
			"session": rename("session"), "folded": rename("folded"), "branch": rename("branch"), "path": rename("path"),
		}},
	} {
		var columns string
		r.check(db.QueryRow(`SELECT group_concat(name) FROM pragma_table_info(?)`, table.name).Scan(&columns))
		var values []string
		for column := range strings.SplitSeq(columns, ",") {
			values = append(values, cmp.Or(table.changed[column], column))
		}
		_, err := db.Exec(fmt.Sprintf(`%s INSERT INTO %s SELECT %s FROM series CROSS JOIN %[2]s`, series, table.name, strings.Join(values, ", ")), a.runs-1)
		r.check(err)
	}
	var events int
	r.check(db.QueryRow(`SELECT count(*) FROM event`).Scan(&events))
	_, err = db.Exec(series+` INSERT INTO event SELECT NULL, since, run, key, 'gate', '', 'refused a command, for the time number ' || n FROM task CROSS JOIN series`,
		(a.events-events)/(a.runs*a.tasksPerRun)+1)
	r.check(err)
}

// series is a table whose n counts from 1 to the first parameter.
const series = `WITH RECURSIVE series(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series WHERE n < ?)`

// copyWorkers leaves the refs loose, as they are until the user's next `git gc`.
func (r repo) copyWorkers(copies int) {
	home, _ := project.Project{CommonDir: filepath.Join(r.dir, ".git")}.Home()
	records, _ := filepath.Glob(filepath.Join(home.Records(), "*"))
	pins, _ := filepath.Glob(filepath.Join(r.dir, ".git", "refs", "orch", "workers", "*"))
	r.expect(len(records) > 0 && len(pins) == len(records), "%d workers left records, and %d left refs", len(records), len(pins))
	for n := 1; n <= copies && r.ok(); n++ {
		for _, dir := range pins {
			r.check(os.CopyFS(fmt.Sprint(dir, "-", n), os.DirFS(dir)))
		}
		for _, dir := range records {
			r.check(os.Mkdir(fmt.Sprint(dir, "-", n), 0o700))
		}
	}
}
