package schedule

import (
	"fmt"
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
	if job.Definition.On != "" { // it takes none of this machine's
		l.MinMemory = 0
	}
	l.Narrow(job.Mandate.Terms.MaxUsage, job.Mandate.String())
	if job.Task.Reviews != 0 || job.Policy.Trial != nil && job.Task.Key != work.Root { // it could wait for ever for a lease that its own task, or its root, holds
		l.Concurrency = nil
	}
	return l
}

// admission is what the gates said of some ready tasks.
type admission struct {
	leases  map[int64]*gate.Lease // of those that may start
	reasons map[int64]string      // of those that must wait, if that is news
	held    []string              // the agents and the Mandates for which they wait
}

// admit asks the gates. busy counts the workers of each Mandate, and is kept up to date.
func (s *Scheduler) admit(ids []int64, busy map[string]int64) (a admission, err error) {
	a.leases, a.reasons = map[int64]*gate.Lease{}, map[int64]string{}
	for _, id := range ids {
		job, err := store.Read(s.DB, func(r *store.Reader) (work.Job, error) { return r.Job(id) })
		if err != nil {
			return a, err
		}
		if most := job.Mandate.Terms.MaxWorkers; most != nil && busy[job.Mandate.ID] >= *most && job.Task.Reviews == 0 {
			a.wait(job.Task, job.Mandate.ID, gate.Decision{Gate: "a worker's place", Detail: fmt.Sprintf("%s allows %d at once", job.Mandate, *most)})
			continue
		}
		if backlog := s.Verifier.Backlog(job.Policy.CheckJobs); backlog != "" && job.Task.Reviews == 0 && job.Task.Attempts == 0 {
			a.wait(job.Task, job.Task.Agent, gate.Decision{Gate: "the check queue", Detail: backlog})
			continue
		}
		l := s.launch(job)
		if s.warming = slices.DeleteFunc(s.warming, func(t time.Time) bool { return time.Since(t) > warmUp }); l.Provider != "" {
			l.Starting = len(s.warming)
		}
		lease, wait := l.Admit()
		if wait == nil {
			if job.Task.Reviews == 0 {
				busy[job.Mandate.ID]++
			}
			if a.leases[id] = lease; l.Provider != "" {
				s.warming = append(s.warming, time.Now())
			}
			continue
		}
		if wait.Gate == "quota" && l.Mandate != "" {
			a.wait(job.Task, job.Task.Agent+job.Mandate.ID, *wait)
		} else {
			a.wait(job.Task, job.Task.Agent, *wait)
		}
	}
	return a, nil
}

// wait has a task wait, and with it all that are alike: of the same agent, of the same Mandate, or of both.
func (a *admission) wait(t work.Task, alike string, d gate.Decision) {
	a.held = append(a.held, alike)
	if why := work.WaitsFor + d.Gate + ": "; !strings.HasPrefix(t.Reason, why) {
		a.reasons[t.ID] = why + d.Detail
	}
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
