package schedule

import (
	"slices"
	"strings"
	"time"

	"orch/internal/config"
	"orch/internal/gate"
	"orch/internal/store"
	"orch/internal/work"
)

const (
	// gateRetry is how often the gates are asked again while a task waits at one. No event tells of free memory.
	gateRetry = time.Second
	// warmUp is how long an agent takes to claim its memory.
	warmUp = 3 * time.Second
)

// launch describes a job's worker to the gates. If its configuration cannot be read, its start says so.
func (s *Scheduler) launch(job work.Job) gate.Launch {
	user, _ := config.ReadUser(job.Env)
	l := gate.Launch{Settings: user.Gates, State: s.Workers.Home.Shared()}
	if a, err := user.Agent(job.Task.Agent); err == nil && job.Task.Seat == "" {
		l.Provider = a.Provider
	}
	if job.Task.Reviews != 0 { // it could wait for ever for a lease that its own task holds
		l.Concurrency = nil
	}
	return l
}

// admission is what the gates said of some ready tasks.
type admission struct {
	leases  map[int64]*gate.Lease // of those that may start
	reasons map[int64]string      // of those that must wait, if that is news
	held    []string              // the agents of all that must wait
}

func (s *Scheduler) admit(ids []int64) (a admission, err error) {
	a.leases, a.reasons = map[int64]*gate.Lease{}, map[int64]string{}
	for _, id := range ids {
		job, err := store.Read(s.DB, func(r *store.Reader) (work.Job, error) { return r.Job(id) })
		if err != nil {
			return a, err
		}
		l := s.launch(job)
		if s.warming = slices.DeleteFunc(s.warming, func(t time.Time) bool { return time.Since(t) > warmUp }); l.Provider != "" {
			l.Starting = len(s.warming)
		}
		lease, wait := l.Admit()
		if wait == nil {
			if a.leases[id] = lease; l.Provider != "" {
				s.warming = append(s.warming, time.Now())
			}
			continue
		}
		a.held = append(a.held, job.Task.Agent)
		if why := "waits for " + wait.Gate + ": "; !strings.HasPrefix(job.Task.Reason, why) {
			a.reasons[id] = why + wait.Detail
		}
	}
	return a, nil
}

// record starts the tasks that were admitted, and says why the others wait.
func (a admission) record(tx *store.Tx, ids []int64) error {
	var admitted []int64
	for _, id := range ids {
		if _, ok := a.leases[id]; ok {
			admitted = append(admitted, id)
		} else if t, err := tx.TaskIn(id, work.Ready); err == nil && !t.Held && a.reasons[id] != "" {
			if err := tx.Restate(&t, a.reasons[id]); err != nil {
				return err
			}
		}
	}
	return start(tx, admitted)
}
