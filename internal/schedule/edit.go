package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/api"
	"orch/internal/audit"
	"orch/internal/fault"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// Edit changes a task. A worker that has it is told, and spends no attempt.
func (s *Scheduler) Edit(ctx context.Context, from api.Caller, req api.EditRequest) (t work.Task, err error) {
	err = s.DB.Write(func(tx *store.Tx) (err error) {
		if t, err = tx.FindTask(req.Run, req.Key); err != nil {
			return err
		}
		if t.State.Succeeded() || t.Reviews != 0 {
			return fault.New(fault.WrongState, "%s cannot be edited: it is %s", t.Key, t.State).Then("reopen it with `orch task retry %s --note TEXT`, or add a task", work.ShellWord(t.Key))
		}
		if !t.State.Active() {
			if t.Env, err = tx.AddEnv(from.Env); err != nil { // an ended task's own has gone
				return err
			}
		}
		if err := cmp.Or(notLanding(tx, t), permit(tx, from, t), adopt(tx, from, &t), redefine(tx, from, req, &t), metered(tx.Reader, userOf(from), t)); err != nil {
			return err
		}
		if req.Needs != nil {
			if err := replaceNeeds(tx, from, &t, req.Needs); err != nil {
				return err
			}
		}
		return tx.Acknowledge(ctx, t)
	})
	return t, err
}

func replaceNeeds(tx *store.Tx, from api.Caller, t *work.Task, keys []string) (err error) {
	if t.State != work.Waiting && t.State != work.Blocked && t.State != work.Ready {
		return wrongState(*t, "given other prerequisites")
	}
	needs := make([]work.Task, len(keys))
	for i, key := range keys {
		if needs[i], err = tx.FindTask(t.Run, key); err != nil {
			return err
		}
	}
	return tx.ReplaceNeeds(t, needs, "its prerequisites were changed by the "+string(from.Role))
}

// edited returns the definition that a request asks for, and the names of what it changes.
func edited(def work.Definition, req api.EditRequest, draft work.Definition) (_ work.Definition, changed []string) {
	if req.Prompt != "" {
		def.Spec, changed = draft.Spec, append(changed, "spec")
	}
	if req.Context != "" {
		def.Context, changed = draft.Context, append(changed, "context")
	}
	if req.Criteria != nil {
		for i, c := range draft.Criteria { // one that is only named again keeps its check
			if same := slices.IndexFunc(def.Criteria, func(old work.Criterion) bool { return old.Text == c.Text }); same >= 0 && c.Check == nil {
				draft.Criteria[i] = def.Criteria[same]
			}
		}
		def.Criteria, changed = draft.Criteria, append(changed, "criteria")
	}
	if req.Checks != nil {
		def.Checks, changed = draft.Checks, append(changed, "checks")
	}
	if req.Scope != nil {
		def.Scope, changed = draft.Scope, append(changed, "scope")
	}
	if req.Guards != nil {
		def.Guards, changed = draft.Guards, append(changed, "guards")
	}
	return def, changed
}

func redefine(tx *store.Tx, from api.Caller, req api.EditRequest, t *work.Task) error {
	before, err := tx.Definition(t.ID)
	draft := from.Order.Tasks[0]
	def, changed := edited(before, req, draft.Definition)
	newAgent := req.Agent != "" && draft.Agent != t.Agent
	if newAgent {
		if def.Command, changed = "", append(changed, "agent"); def.Model != "" { // it was chosen for the other agent
			def.Model, changed = "", append(changed, "model, to that agent's own")
		}
	}
	switch {
	case err != nil || len(changed) == 0:
		return err
	case newAgent && (def.Spec == "" || t.Seat != ""):
		return fault.New(fault.Usage, "%s has no spec for an agent, or is open in a seat", t.Key).Then("give it one with --prompt, and close any seat")
	case from.Role == api.Chair && slices.ContainsFunc(before.Guards, func(glob string) bool { return !slices.Contains(def.Guards, glob) }):
		return fault.New(fault.Denied, "only the operator can drop one of the guards of %s: %s", t.Key, work.List(before.Guards)).Then("keep them all, or ask the user")
	case from.Role == api.Chair:
		def.Weakened = append(def.Weakened, def.Weaker(before)...)
	}
	def.Edits++
	if newAgent {
		was := t.Terminal
		t.Agent = draft.Agent
		manage(t, userOf(from))
		if last, err := tx.LastAttempt(t.ID); err != nil || last.ID != 0 && was != t.Terminal {
			return cmp.Or(err, errManagement(*t))
		}
	}
	if req.Criteria != nil {
		t.Criteria = work.AllUnmet(def.Criteria)
	}
	if err := errors.Join(tx.Redefine(*t, def), renumberClaims(tx, *t, before.Criteria, def.Criteria)); err != nil {
		return err
	}
	return tellEdit(tx, from, t, fmt.Sprintf("the %s changed its %s", from.Role, strings.Join(changed, ", ")), newAgent)
}

// renumberClaims keeps the last report's word only on the criteria that its worker saw.
func renumberClaims(tx *store.Tx, t work.Task, before, now []work.Criterion) error {
	last, err := tx.LastAttempt(t.ID)
	if err != nil || last.Report == nil {
		return err
	}
	var kept []work.Claim
	for _, claim := range last.Report.Criteria {
		if i := slices.IndexFunc(now, func(c work.Criterion) bool { return c.Text == before[claim.Number-1].Text }); i >= 0 {
			claim.Number = i + 1
			kept = append(kept, claim)
		}
	}
	last.Report.Criteria = kept
	return tx.MoveAttempt(&last, last.State)
}

// tellEdit gets the change to the task's worker: as mail if it is at work, and otherwise with its next attempt.
func tellEdit(tx *store.Tx, from api.Caller, t *work.Task, why string, newAgent bool) error {
	job, err := tx.Job(t.ID)
	last, lastErr := tx.LastAttempt(t.ID)
	if err := errors.Join(err, lastErr); err != nil {
		return err
	}
	notice := "Your task has been changed. This replaces what you were told of it.\n" + prompt{job: job}.task()
	switch {
	case last.State.Open() && !newAgent && t.Terminal:
		return tx.Restate(t, why+"; it is terminal-managed, so tell it that yourself")
	case last.State.Open() && !newAgent:
		letter := work.Message{Inbox: work.WorkerInbox(t.Session), Kind: work.Letter, From: from.Name(), Text: notice}
		return errors.Join(mail.Post(tx, &letter), tx.Restate(t, why))
	case last.State.Open():
		if err := excuseAttempt(tx, t, why); err != nil {
			return err
		}
		return tx.Move(t, work.Running, why)
	case last.State == work.AttemptReported, t.State == work.Accepted: // the work was for the old task
		if last.State == work.AttemptReported {
			last.Ending = why
			err = tx.MoveAttempt(&last, work.AttemptEnded)
		}
		t.Spare()
		t.Feedback = notice
		if t.State == work.Verifying || t.State == work.Accepted {
			return errors.Join(err, tx.Move(t, work.Ready, why))
		}
	case t.Attempts > 0:
		t.Feedback += "\n" + notice
	}
	return errors.Join(err, tx.SaveTask(t), tx.TaskEvent(*t, work.WorkerEvent, why), restateIfActive(tx, t))
}

// restateIfActive has the task's supervisor read it again.
func restateIfActive(tx *store.Tx, t *work.Task) error {
	if !t.State.Active() {
		return nil
	}
	return tx.Restate(t, t.Reason)
}

// Waive lets one task land without passing one check, and judges its reported work again.
func (s *Scheduler) Waive(ctx context.Context, from api.Caller, req api.WaiveRequest) (api.Begun, error) {
	if strings.TrimSpace(req.Reason) == "" {
		return api.Begun{}, fault.New(fault.Usage, "no reason is given").Then("say why the check need not pass, with --reason")
	}
	return s.setGoing(ctx, from, api.Selection{InRun: req.InRun, Keys: []string{req.Key}}, func(tx *store.Tx, _ work.Run, t *work.Task) error {
		job, err := tx.Job(t.ID)
		last, lastErr := tx.LastAttempt(t.ID)
		if err := errors.Join(err, lastErr, notLanding(tx, *t)); err != nil {
			return err
		}
		if t.State.Succeeded() {
			return wrongState(*t, "waived")
		}
		if !slices.ContainsFunc(job.Checks(), func(c work.Check) bool { return c.Run == req.Check }) {
			var runs []string
			for _, c := range job.Checks() {
				runs = append(runs, work.ShellWord(c.Run))
			}
			if len(runs) == 0 {
				return fault.New(fault.NotFound, "%s has no checks to waive", t.Key).Then("orch task show %s", work.ShellWord(t.Key))
			}
			return fault.New(fault.NotFound, "%s has no check %q", t.Key, req.Check).Then("pass --check one of: %s", work.List(runs))
		}
		def := job.Definition
		def.Waivers, def.Edits = append(def.Waivers, work.Waiver{Check: req.Check, Reason: work.Headline(req.Reason, 300)}), def.Edits+1
		if err := cmp.Or(audit.Record(s.Project, from, "task_waive", t.Key+": "+req.Check+": "+req.Reason), tx.Redefine(*t, def)); err != nil {
			return err
		}
		switch {
		case t.State == work.Ready && last.State == work.AttemptReported:
			return unhold(tx, t)
		case (t.State == work.Failed || t.State == work.Accepted) && last.Seal.Commit != "":
			last.Verdict, t.Behind = nil, false
			return errors.Join(tx.MoveAttempt(&last, work.AttemptReported), tx.Move(t, work.Ready, "a check was waived"))
		}
		return errors.Join(tx.SaveTask(t), restateIfActive(tx, t))
	})
}
