package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"orch/internal/fault"
	"orch/internal/seeded"
	"orch/internal/work"
)

func TestMain(m *testing.M) { seeded.Main(m) }

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func openIn(t *testing.T, dir string) *DB {
	db, err := Open(filepath.Join(dir, "a store?.db"), filepath.Join(dir, "env"))
	must(t, err)
	return db
}

func TestNewerStoreIsRefusedAndKept(t *testing.T) {
	dir := t.TempDir()
	db := openIn(t, dir)
	must(t, db.Write(func(tx *Tx) error { return tx.Exec("PRAGMA user_version = 999") }))
	must(t, db.Close())

	path := filepath.Join(dir, "a store?.db")
	before, err := os.ReadFile(path)
	must(t, err)
	if _, err := Open(path, dir); !fault.Is(err, fault.BadStore) || fault.From(err).Next != "upgrade orch" {
		t.Errorf("got %v", err)
	}
	if after, _ := os.ReadFile(path); !slices.Equal(before, after) {
		t.Error("the store was changed")
	}
}

func TestOneWritesFailureSparesItsGroup(t *testing.T) {
	db := openIn(t, t.TempDir())
	defer db.Close()
	refused := errors.New("refused")
	var writers sync.WaitGroup
	for i := range 200 {
		writers.Go(func() {
			want := []error{nil, refused}[i%2]
			if err := db.Write(func(tx *Tx) error { return errors.Join(tx.RunEvent("r", fmt.Sprint(i%2)), want) }); !errors.Is(err, want) {
				t.Errorf("write %d: %v", i, err)
			}
		})
	}
	writers.Wait()
	events, err := Read(db, func(r *Reader) ([]work.Event, error) { return r.Events("", 0, 1000) })
	if err != nil || len(events) != 100 || slices.ContainsFunc(events, func(e work.Event) bool { return e.Text != "0" }) {
		t.Errorf("%d events, %v", len(events), err)
	}
}

// However tasks end and are retried, each that has not started stands as its prerequisites say.
func TestDependantsFollowTheirPrerequisites(t *testing.T) {
	db := openIn(t, t.TempDir())
	defer db.Close()
	undo := errors.New("undo")
	rapid.Check(t, func(t *rapid.T) {
		var needs [][]int
		for i := range rapid.IntRange(2, 7).Draw(t, "tasks") {
			needs = append(needs, rapid.SliceOfN(rapid.IntRange(0, max(0, i-1)), 0, min(i, 3)).Draw(t, "needs"))
		}
		steps := rapid.SliceOfN(rapid.IntRange(0, 1000), 20, 80).Draw(t, "steps")
		if err := db.Write(func(tx *Tx) error { return errors.Join(play(tx, needs, steps), undo) }); err.Error() != undo.Error() {
			t.Fatal(err)
		}
	})
}

func play(tx *Tx, needs [][]int, steps []int) error {
	policy, err := tx.AddPolicy(work.Policy{})
	err = errors.Join(err, tx.SaveRun(work.Run{ID: "r"}))
	tasks := make([]work.Task, len(needs))
	for i := range tasks {
		tasks[i] = work.Task{Run: "r", Key: fmt.Sprint(i), State: work.Ready, Policy: policy}
		err = errors.Join(err, tx.AddTask(&tasks[i], work.Definition{}), tx.SetNeeds(&tasks[i], pick(tasks, needs[i])))
	}
	for _, step := range steps {
		if err != nil {
			return err
		}
		i := step % len(tasks)
		due := standing(pick(tasks, needs[i]))
		choices := map[work.State][]work.State{
			work.Waiting: {work.Cancelled}, work.Blocked: {work.Cancelled}, work.Failed: {due}, work.Cancelled: {due},
			work.Ready: {work.Running}, work.Running: {work.Verifying, work.Verifying, work.Failed},
			work.Verifying: {work.Accepted, work.Done}, work.Accepted: {work.Promoted, work.Ready, work.Cancelled},
		}[tasks[i].State]
		if len(choices) > 0 {
			if err := tx.Move(&tasks[i], choices[step/len(tasks)%len(choices)], ""); err != nil {
				return err
			}
		}
		tasks, err = tx.Tasks(`TRUE ORDER BY id`)
		for i, t := range tasks {
			unstarted := t.State == work.Waiting || t.State == work.Blocked || t.State == work.Ready
			if want := standing(pick(tasks, needs[i])); unstarted && t.State != want {
				return fmt.Errorf("task %d is %s, want %s", i, t.State, want)
			}
		}
	}
	return err
}

func pick(tasks []work.Task, indexes []int) (picked []work.Task) {
	for _, i := range indexes {
		picked = append(picked, tasks[i])
	}
	return picked
}

func standing(prerequisites []work.Task) work.State {
	switch {
	case slices.ContainsFunc(prerequisites, func(t work.Task) bool { return t.State.Stuck() }):
		return work.Blocked
	case slices.ContainsFunc(prerequisites, func(t work.Task) bool { return !t.State.Succeeded() }):
		return work.Waiting
	}
	return work.Ready
}

func TestForgetKeepsTurnsThatAreRecentOrMadeACall(t *testing.T) {
	db := openIn(t, t.TempDir())
	defer db.Close()
	must(t, db.Write(func(tx *Tx) error {
		return errors.Join(
			tx.Exec(`INSERT INTO host VALUES ('h', '', '', '', '', '', 0, 0, 0, 0, 0, '', '')`),
			tx.Exec(`INSERT INTO turn SELECT column1, 'h', '', '', column1, '', '', '', '', '', column2 FROM (VALUES ('old', 0), ('called', 0), ('new', ?))`, time.Now().UnixMilli()),
			tx.Exec(`INSERT INTO call (mandate, caller, invocation, run, task, turn, server, tool, revision, contract, digest, readonly, at, state, budget, permit, attempt, approval, resumable, text, unheard)
				VALUES ('', '', '', '', 0, 'called', '', '', '', '', '', 0, 0, '', '', '', 0, '', 0, '', 0)`))
	}))
	must(t, db.Forget(t.Context(), time.Now()))
	got, err := Read(db, func(r *Reader) (string, error) {
		return One(r, Value[string], `SELECT group_concat(id ORDER BY id) FROM turn`)
	})
	if must(t, err); got != "called,new" {
		t.Errorf("these are left: %s", got)
	}
}

func TestForgetKeepsRecentHistory(t *testing.T) {
	db := openIn(t, t.TempDir())
	defer db.Close()
	const events = leastEvents + 2*forgetBatch + 7
	must(t, db.Write(func(tx *Tx) (err error) {
		for range events {
			err = errors.Join(err, tx.RunEvent("run", "something"))
		}
		return errors.Join(err, tx.Acknowledge(WithRequest(t.Context(), "id", "digest"), "result"))
	}))
	for _, c := range []struct {
		age  time.Duration
		want string
	}{
		{Retention - time.Hour, fmt.Sprintf("events 1-%d, 1 receipts", events)},
		{Retention + time.Hour, fmt.Sprintf("events %d-%d, 0 receipts", events-leastEvents+1, events)},
	} {
		must(t, db.Forget(t.Context(), time.Now().Add(c.age)))
		got, err := Read(db, func(r *Reader) (string, error) {
			return One(r, Value[string], `SELECT format('events %d-%d, %d receipts', min(seq), max(seq), (SELECT count(*) FROM receipt)) FROM event`)
		})
		if must(t, err); got != c.want {
			t.Errorf("after %s: %s, want %s", c.age, got, c.want)
		}
	}
}

func TestEachEarlierFormatOpensWhole(t *testing.T) {
	scripts, err := fs.Glob(migrations, "migrations/*.sql")
	must(t, err)
	for format := 1; format < len(scripts); format++ {
		dir := t.TempDir()
		old, err := connect(filepath.Join(dir, "a store?.db"))
		must(t, err)
		for _, name := range scripts[:format] {
			script, _ := migrations.ReadFile(name)
			_, err := old.sql.Exec(string(script))
			must(t, err)
		}
		_, err = old.sql.Exec(fmt.Sprintf(`PRAGMA user_version = %d; INSERT INTO event VALUES (7, 1, 'run', 'a', 'task', 'ready', 'kept')`, format))
		must(t, errors.Join(err, old.sql.Close()))

		db := openIn(t, dir)
		got, err := Read(db, func(r *Reader) (string, error) {
			return One(r, Value[string], `SELECT user_version || ' ' || text FROM pragma_user_version, event`)
		})
		if want := fmt.Sprint(len(scripts), " kept"); got != want || err != nil {
			t.Errorf("format %d: got %q and %v, want %q", format, got, err, want)
		}
		must(t, db.Close())
	}
}
