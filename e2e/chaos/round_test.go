//go:build linux

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// A round plays the user of one script: they run its plan, resume it after a reboot, and tidy up.
type round struct {
	killer
	script
	violations []violation

	typed, seat *job
	resumes     int
	promoted    string // the open tasks, attempts and kills at the last promote by hand

	weighed  int  // how many of the hits excuse has seen
	guarded  bool // a standby has been seen since the user last set work going
	excused  bool // by a reboot, or by a hub that died unguarded
	rebooted bool // and not resumed since
	prompts  int  // how many had been delivered by then
}

func newRound(t *testing.T, orch string, s script) *round {
	r := &round{killer: killer{machine: newMachine(t, orch)}, script: s}
	r.env = r.env.With("CHAOS_RESUMES=0")
	if r.write("plan.yaml", s.plan()); s.far() {
		r.addFarm()
	}
	return r
}

func (r *round) play() {
	if r.scene != nil {
		r.scene(r)
		r.disarm()
		return
	}
	if r.runPlan(); len(r.violations) == 0 {
		r.judgeReleased()
	}
	r.disarm()
	r.write("shared/over", "")
	if len(r.violations) == 0 {
		r.judgeRest()
	}
	r.judgeLocks()
	r.judgeAttempts()
	r.judgeRecords()
	r.judgeLedger()
	if len(r.violations) > 0 {
		return
	}
	r.judgeTarget()
	r.judgeBlame()
	if len(r.undoing) > 0 {
		r.takeBack()
	}
	r.tidy()
	r.judgeRest()
	r.judgeLocks()
	r.judgeCheckout()
	r.judgeIntegrity()
}

// runPlan returns when every task is promoted, or the Run has stopped for no good reason.
func (r *round) runPlan() {
	kills := r.during
	for ; len(kills) > 0 && kills[0].point != "" && kills[0].events == 0; kills = kills[1:] {
		r.strike(kills[0])
	}
	var last progress
	for struck, moved := 0, time.Now(); len(r.violations) == 0; {
		now, err := r.progress()
		if err == nil && now != last {
			last, moved = now, time.Now()
		}
		r.judgeWorkers() // at once, since a task that overlaps itself may never finish
		still := time.Since(moved)
		switch {
		case len(r.violations) > 0:
		case still > patience:
			r.violate(stalled, "nothing has happened for %s (%+v, %v)", patience, last, err)
		case err != nil: // the store is being made or recovered
		case now.run != "" && now.open == 0 && !now.busy:
			r.judgeRestart()
			return
		default:
			r.attend(now, still)
			if len(kills) > 0 && now.events >= struck+kills[0].events {
				r.strike(kills[0])
				kills, struck = kills[1:], struck+kills[0].events
				r.weigh()
				continue
			}
		}
		time.Sleep(40 * time.Millisecond)
	}
}

// attend types a command only where orch promises to wait for one.
func (r *round) attend(now progress, still time.Duration) {
	guarded := !r.guarded && now.busy && !now.paused && len(r.find(standby)) > 0 && r.current(now)
	r.weigh()
	if guarded {
		if r.guarded, r.excused = true, false; !r.follows && r.typed != nil && r.typed.Args[1] == "resume" {
			r.typed.end() // it cannot detach
		}
	}
	if r.chaired && now.run != "" && !r.seat.running() {
		r.seat = r.orch("seat", "--run", now.run, "--", "sh", r.path("shared/chair.sh"))
	}

	switch {
	case r.typed.running():
	case now.run == "":
		args := append([]string{"run", r.path("plan.yaml"), "--request-id", "plan"}, grant...)
		if !r.follows {
			args = append(args, "--detach")
		}
		if r.current(now) {
			r.typed, r.rebooted = r.orch(args...), false
		}
	case now.paused && !now.busy:
		if r.current(now) {
			if r.weigh(); !r.mayPause() {
				r.violate(stalled, "the Run was paused, though there was nothing like a reboot")
			}
			r.resume(now.run)
		}
	case !now.busy:
		r.goOn(now)
	case still > 300*time.Millisecond && r.deserted() && r.deserted() && r.current(now):
		if r.weigh(); !r.mayPause() {
			// A slow look at the processes can miss each of a line of hubs and standbys. True desertion lasts.
			if await(5*time.Second, 50*time.Millisecond, func() bool { return !r.deserted() || !r.current(now) }) {
				return
			}
			r.violate(stalled, "no process is left to go on with the Run")
		}
		r.typed = r.orch("status")
	}
}

// goOn is for a Run that waits for its user: to promote by hand, or to look at a task whose place was lost too often.
func (r *round) goOn(now progress) {
	tasks := r.storedTasks()
	accepted := r.column(`SELECT session FROM task WHERE state = 'accepted' ORDER BY id`)
	switch {
	case !r.current(now):
	case r.far() && slices.ContainsFunc(tasks, r.mayBeHeld):
		r.resume(now.run)
	case r.byHand && r.count(wipe) > 0 && slices.ContainsFunc(tasks, func(t storedTask) bool { return strings.Contains(t.reason, "has been cleared") }):
		r.resume(now.run) // a promote has sent back work whose environment is gone
	case r.byHand && len(accepted) > 0:
		stands := fmt.Sprint(now.open, r.column(`SELECT sum(attempts) FROM task`), len(r.hits))
		if stands == r.promoted {
			r.violate(stalled, "a promote of %v changed nothing, with no kill to disturb it", accepted)
		}
		r.judgeRestart()
		r.guarded, r.rebooted = false, false // what waits for this work starts once it has landed
		r.typed, r.promoted = r.orch(append([]string{"worktree", "promote"}, accepted...)...), stands
	default:
		for _, t := range tasks {
			if t.state != "promoted" {
				r.violate(stalled, "%s is left %s: %s", t.key, t.state, t.reason)
			}
		}
	}
}

// current reports whether nothing has happened since the store was read, such as the last act of a command.
func (r *round) current(seen progress) bool {
	now, err := r.progress()
	return err == nil && now == seen
}

func (r *round) deserted() bool { return len(r.find(hub, standby, keeper, chair)) == 0 }

// weigh notes what the latest kills mean for a pause.
func (r *round) weigh() {
	r.collect()
	for _, k := range r.hits[r.weighed:] {
		switch {
		case k.victim == reboot || k.victim == wipe:
			if !r.rebooted {
				r.prompts = len(r.notes("prompted"))
			}
			r.excused, r.rebooted = true, true
		case (k.victim == hub || k.victim == either) && !r.guarded:
			r.excused = true
		}
	}
	r.weighed = len(r.hits)
}

// mayPause reports whether orch may have taken the kills for a reboot.
func (r *round) mayPause() bool {
	return r.excused || r.count(hub, either) > 0 && r.count(standby, keeper, either) > 0
}

func (r *round) resume(run string) {
	r.judgeRestart()
	r.resumes++
	r.env = r.env.With(fmt.Sprint("CHAOS_RESUMES=", r.resumes))
	r.typed, r.guarded, r.rebooted = r.orch("resume", run), false, false
}

// tidy removes every tree and brings some back.
func (r *round) tidy() {
	for _, session := range r.restored { // most have been released, and a prune must have some to be killed in
		r.orch("worktree", "restore", session).succeeds()
	}
	r.insist(&r.tidying, always, "worktree", "prune")
	r.insist(&r.tidying, func() bool { return len(r.column(`SELECT session FROM worker WHERE state != 'pruned'`)) == 0 }, "worktree", "prune", "--force")
	r.judgeSwept()
	r.judgeRest()
	if r.judgeLocks(); len(r.violations) > 0 {
		return
	}
	r.judgeSaved()
	for _, session := range r.restored {
		r.insist(&r.tidying, always, "worktree", "restore", session)
		r.judgeRestored(session)
	}
}

// comesTo waits until a query has a row. It starts a hub if there is none, as when one has died with no standby.
func (r *round) comesTo(query string) bool {
	return await(patience, 40*time.Millisecond, func() bool {
		if len(r.find(hub)) == 0 {
			r.orch("status").succeeds()
		}
		return r.finds(query)
	})
}

// seeThrough waits until a scene's one task is accepted. It goes on after a hold, since orch may take the kills for a reboot.
func (r *round) seeThrough(key string) {
	const accepted = `SELECT 1 FROM task WHERE state = 'accepted'`
	if r.comesTo(accepted+` OR held`) && !r.finds(accepted) {
		r.orch("task", "run", key).succeeds()
	}
	if !r.comesTo(accepted) {
		r.violate(stalled, "%+v", r.storedTasks())
	}
}

func always() bool { return true }

// insist repeats a command until it has done its job, and spends one of the kills on each try. A try that none disturbs has to succeed.
func (r *round) insist(kills *[]kill, done func() bool, args ...string) {
	for {
		before := len(r.hits)
		var next []kill
		if len(*kills) > 0 {
			next, *kills = (*kills)[:1], (*kills)[1:]
		}
		if len(next) > 0 && next[0].point != "" {
			r.strike(next[0])
		}
		j := r.orch(args...)
		if len(next) > 0 && next[0].point == "" {
			r.strike(next[0])
		}
		ok := j.succeeds()
		if r.collect(); ok && done() {
			return
		}
		if j.running() {
			r.violate(stalled, "orch %v hangs", args)
			return
		}
		if len(r.hits) == before {
			r.violate(stalled, "orch %v failed, with no kill to disturb it", args)
			return
		}
	}
}
