// Package schedule creates Runs and tasks, starts each task when it can run, and
// takes it through its attempts. All its decisions are read from the store, so a new
// hub carries on with an ordinary pass.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"log"
	"maps"
	"slices"
	"sync"
	"time"

	"orch/internal/awake"
	"orch/internal/gate"
	"orch/internal/ledger"
	"orch/internal/mail"
	"orch/internal/mandate"
	"orch/internal/project"
	"orch/internal/seat"
	"orch/internal/store"
	"orch/internal/verify"
	"orch/internal/work"
	"orch/internal/worker"
)

// backoff is the pause after the store itself has failed.
const backoff = time.Second

// Scheduler runs the project's tasks.
type Scheduler struct {
	DB       *store.DB
	Project  project.Project
	Workers  *worker.Pool
	Seats    *seat.Registry
	Verifier *verify.Verifier
	Mandates mandate.Office

	warming []time.Time // when the latest agents were admitted; only a pass touches it

	mu          sync.Mutex
	supervisors map[int64]*supervisor
}

// Start makes a pass now and after each change. wait returns once ctx has ended and every supervisor has let go.
func (s *Scheduler) Start(ctx context.Context) (wait func()) {
	var running sync.WaitGroup
	s.supervisors = map[int64]*supervisor{}
	_, _ = s.pass(ctx, &running) // so that each live worker has its supervisor before anyone can stop it
	running.Go(func() { s.serve(ctx, &running) })
	return running.Wait
}

func (s *Scheduler) serve(ctx context.Context, supervisors *sync.WaitGroup) {
	for ctx.Err() == nil {
		changed := s.DB.Changed(store.Work)
		var retry <-chan time.Time
		if again, err := s.pass(ctx, supervisors); err != nil {
			log.Printf("cannot schedule: %v", err)
			changed, retry = nil, time.After(backoff)
		} else if !again.IsZero() {
			retry = awake.Alarm(again)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// agenda is what one pass finds to do.
type agenda struct {
	occupied  []int64 // tasks that are active or whose worker is; each takes one of its Run's jobs
	startable []int64
	limits    []work.Limit
	mandated  []work.Task      // a running one of each Mandate
	busy      map[string]int64 // the occupied ones, by Mandate
}

// pass returns when to make the next even if nothing changes, or zero.
func (s *Scheduler) pass(ctx context.Context, supervisors *sync.WaitGroup) (again time.Time, err error) {
	// A task that waits at a gate does not hold up those of other agents.
	for held := []string{}; ; {
		a, err := store.Read(s.DB, func(r *store.Reader) (agenda, error) { return readAgenda(r, held) })
		if err != nil {
			return again, err
		}
		admitted, err := s.admit(a.startable, a.busy)
		if err == nil && len(admitted.leases)+len(admitted.reasons) > 0 {
			err = s.DB.Write(func(tx *store.Tx) error { return admitted.record(tx, a.startable) })
		}
		if err == nil {
			s.supervise(ctx, supervisors, append(a.occupied, slices.Collect(maps.Keys(admitted.leases))...), admitted.leases)
		}
		for _, unused := range admitted.leases {
			unused.Release()
		}
		if held = append(held, admitted.held...); err != nil || len(admitted.held) == 0 {
			reset, liftErr := s.liftLimits(a.limits)
			if len(held) > 0 {
				reset = time.Now().Add(gateRetry)
			}
			due, enforceErr := s.enforce(a.mandated)
			return earliest(reset, due), cmp.Or(err, liftErr, enforceErr)
		}
	}
}

// supervise gives each task a supervisor, unless it has one. Those that it starts take their leases out of the map.
func (s *Scheduler) supervise(ctx context.Context, supervisors *sync.WaitGroup, tasks []int64, leases map[int64]*gate.Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range tasks {
		if s.supervisors[id] == nil {
			sup := newSupervisor(ctx, s, id)
			s.supervisors[id], sup.lease = sup, leases[id]
			delete(leases, id)
			supervisors.Go(func() {
				sup.run(ctx)
				s.mu.Lock()
				delete(s.supervisors, id)
				s.mu.Unlock()
				close(sup.done)
				s.DB.Notify(store.Work) // its task may have been started again meanwhile
			})
		}
	}
}

// The tasks that could start, and of those the ones that nothing in the list ?1 holds.
const (
	startable = ` FROM task INDEXED BY task_startable WHERE state = 'ready' AND NOT held`
	free      = ` AND agent NOT IN (SELECT agent FROM usage_limit UNION SELECT value FROM json_each(?1))
		AND (mandate = '' OR NOT EXISTS (SELECT 1 FROM json_each(?1) WHERE value IN (mandate, agent || mandate)))`
)

func readAgenda(r *store.Reader, held []string) (a agenda, err error) {
	type slot struct {
		task         int64
		run, mandate string
	}
	occupied, err := store.All(r, func(s *slot) []any { return []any{&s.task, &s.run, &s.mandate} }, `
		SELECT id, iif(reviews, '', run), mandate FROM task INDEXED BY task_active WHERE `+store.Active+` UNION
		SELECT task.id, iif(reviews, '', run), mandate FROM worker INDEXED BY worker_live CROSS JOIN task ON task.id = worker.task
		WHERE `+store.Live)
	if err != nil {
		return a, err
	}
	if a.limits, err = r.Limits(); err != nil {
		return a, err
	}
	if a.mandated, err = r.Tasks(`id IN (SELECT min(id) FROM task INDEXED BY task_active
		WHERE ` + store.Active + ` AND state = 'running' AND mandate != '' GROUP BY mandate)`); err != nil { // the first term picks the index
		return a, err
	}
	used := map[string]int{}
	a.busy = map[string]int64{}
	for _, s := range occupied {
		a.occupied = append(a.occupied, s.task)
		if used[s.run]++; s.run != "" {
			a.busy[s.mandate]++
		}
	}

	// A review takes no job of its own.
	if a.startable, err = store.All(r, store.Value[int64], `SELECT id FROM task INDEXED BY task_review_startable WHERE reviews != 0 AND state = 'ready' AND NOT held`+free, store.JSON(&held)); err != nil {
		return a, err
	}
	for run := ""; ; {
		if run, err = store.One(r, store.Value[string], `SELECT run `+startable+` AND run > ? ORDER BY run LIMIT 1`, run); err != nil {
			if errors.Is(err, store.ErrNoRow) {
				err = nil
			}
			return a, err
		}
		jobs, err := store.One(r, store.Value[int], `SELECT jobs FROM run WHERE id = ?`, run)
		var ids []int64
		if err == nil && jobs > used[run] {
			ids, err = choose(r, run, jobs-used[run], held)
		}
		if err != nil {
			return a, err
		}
		a.startable = append(a.startable, ids...)
	}
}

func start(tx *store.Tx, ids []int64) error {
	unsettled, err := ledger.Unsettled(tx.Reader)
	for _, id := range ids {
		if err == nil {
			err = startOne(tx, id, unsettled)
		}
	}
	return err
}

// startOne also applies the ledger and the Mandate to a task whose turn has come since it was asked for.
func startOne(tx *store.Tx, id int64, unsettled string) error {
	t, err := tx.Task(id)
	if err != nil || t.State != work.Ready || t.Held {
		return err
	}
	if unsettled != "" && !t.Forced && t.Attempts == 0 {
		job, err := tx.Job(id)
		if err != nil {
			return err
		}
		if t.Held = job.Policy.Clarify; t.Held {
			return errors.Join(tx.Restate(&t, unsettled), mail.Notify(tx, work.RunInbox(t.Run), "Task %s was not started: %s.", t.Key, unsettled))
		}
	}
	if paid, err := pay(tx, &t); !paid {
		return err
	}
	return tx.Move(&t, work.Running, "")
}

// windDown stops the workers of tasks that are no longer active, without letting them
// finish their turns, and waits until their work is saved.
func (s *Scheduler) windDown(ctx context.Context, tasks ...work.Task) error {
	var stopping []*supervisor
	s.mu.Lock()
	for _, t := range tasks {
		if sup := s.supervisors[t.ID]; sup != nil && !t.State.Active() {
			sup.hurry()
			stopping = append(stopping, sup)
		}
	}
	s.mu.Unlock()
	for _, sup := range stopping {
		select {
		case <-sup.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
