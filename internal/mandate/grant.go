// Package mandate is the ledger of people's grants: what each allows, who acts under it, and what they have used.
// Each count changes in the same transaction as the act that it counts.
package mandate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"orch/internal/api"
	"orch/internal/audit"
	"orch/internal/fault"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
)

// Office answers the operator's operations on Mandates.
type Office struct {
	DB      *store.DB
	Project project.Project
}

// Create makes a Mandate that nothing is bound to yet, but for the hosts that are its members.
func (o Office) Create(ctx context.Context, from api.Caller, req api.MandateRequest) (result api.MandateView, err error) {
	err = o.DB.Write(func(tx *store.Tx) error {
		m, err := add(tx, cmp.Or(from.Draft, &api.Draft{}), req.Members, false)
		if err != nil {
			return err
		}
		result, err = View(tx.Reader, m)
		return errors.Join(err, tx.Acknowledge(ctx, result))
	})
	return result, err
}

func add(tx *store.Tx, d *api.Draft, members []work.Member, implicit bool) (work.Mandate, error) {
	now := time.Now().UTC().Truncate(time.Millisecond)
	m := work.Mandate{
		ID: uuid.NewString(), State: work.MandateActive, Revision: 1, Sequence: 1, Implicit: implicit, CreatedAt: now, UpdatedAt: now,
		Terms: d.Terms.Over(work.Terms{Tools: []string{}, MaxConcurrent: new(int64(work.DefaultCallsAtOnce))}),
	}
	if at := m.Terms.ExpiresAt; at != nil && !at.After(now) {
		return m, fault.New(fault.MandateExpired, "the Mandate would have expired at %s", work.Moment(*at)).Then("pass a later --expires")
	}
	var err error
	if m.ScopeHash, err = enrol(tx, m.ID, members); err != nil {
		return m, err
	}
	for _, offer := range d.Offers {
		err = errors.Join(err, tx.Exec(`INSERT INTO offer (mandate, name, body) VALUES (?, ?, ?)`, m.ID, offer.Name, store.JSON(&offer)))
	}
	return m, errors.Join(err, tx.AddMandate(&m), event(tx, work.Task{}, m.String()+" is created"))
}

func event(tx *store.Tx, about work.Task, text string) error {
	return tx.TaskEvent(about, work.MandateEvent, text)
}

// Bind returns the Mandate for new work: the one that the operator grants or the Chair's seat has, and failing that fallback.
func Bind(tx *store.Tx, from api.Caller, fallback string) (work.Mandate, error) {
	switch id := cmp.Or(from.Mandate, fallback); {
	case from.Draft != nil:
		return add(tx, from.Draft, nil, true)
	case id != "":
		return tx.Mandate(id)
	}
	return work.Mandate{}, nil
}

// Control pauses, resumes or cancels a Mandate. It undoes nothing and sends no call.
func (o Office) Control(tx *store.Tx, from api.Caller, req api.ControlRequest) (work.Mandate, error) {
	m, err := tx.Mandate(req.ID)
	if err != nil {
		return m, err
	}
	next, known := map[api.Control]work.MandateState{
		api.PauseMandate: work.MandatePaused, api.ResumeMandate: work.MandateActive, api.CancelMandate: work.MandateCancelled,
	}[req.Action]
	switch {
	case !known:
		return m, fault.New(fault.Usage, "a Mandate cannot %.40q", req.Action).Then("pause, resume or cancel it")
	case req.Revision != 0 && req.Revision != m.Revision:
		return m, fault.New(fault.StaleRevision, "%s is at revision %d, not %d", m, m.Revision, req.Revision).Then("read it again")
	case m.State == work.MandateCancelled, next == work.MandateActive && m.State != work.MandatePaused:
		then := "orch mandate show " + work.ShortID(m.ID)
		if halt := m.Halt(time.Now()); halt != nil {
			then = halt.Next
		}
		return m, fault.New(fault.WrongState, "cannot %s %s: it is %s", req.Action, m, m.State).Then("%s", then)
	}
	if m.State, m.Revision = next, m.Revision+1; next == work.MandateActive {
		if err := Permits(tx.Reader, m); err != nil {
			return m, err
		}
	}
	if next == work.MandateCancelled { // a host's keeps its record as it is, since its contract says so
		if err := dropUnsent(tx, &m, `turn = ''`, "Its Mandate was cancelled before it was sent."); err != nil {
			return m, err
		}
	}
	if err := audit.Record(o.Project, from, "mandate "+string(req.Action), m.ID); err != nil {
		return m, err
	}
	return m, errors.Join(tx.SaveMandate(&m), event(tx, work.Task{}, fmt.Sprintf("%s is %s", m, m.State)))
}

// A Taker has a Mandate take over the work that it has just been given, or refuses.
type Taker func(*store.Tx, api.Caller, work.Mandate) error

// Supersede cancels a Mandate, and moves its Runs, seats and tasks to a successor: the one that the operator names or a new
// one. A new one has the limits that they give, and of the others what was left, so it widens nothing that they did not name.
func (o Office) Supersede(tx *store.Tx, from api.Caller, id string, take Taker) (next work.Mandate, err error) {
	old, err := tx.Mandate(id)
	if err != nil {
		return next, err
	}
	if old.Successor != "" {
		return next, old.Closed(time.Now())
	}
	if err := dropUnsent(tx, &old, `TRUE`, "Its Mandate was superseded before it was sent. If it is still wanted, make it again."); err != nil {
		return next, err
	}
	if next, err = successor(tx, from, old); err != nil {
		return next, err
	}
	if halt := next.Halt(time.Now()); halt != nil && from.Draft != nil {
		return next, fault.New(halt.Code, "the successor would be out of budget too").Then("%s", strings.Replace(halt.Next, work.ShortID(next.ID), work.ShortID(old.ID), 1))
	} else if halt != nil {
		return next, halt
	}
	old.State, old.Revision, old.Successor = work.MandateCancelled, old.Revision+1, next.ID
	for _, table := range []string{"run", "seat", "task"} {
		err = errors.Join(err, tx.Exec(`UPDATE `+table+` SET mandate = ? WHERE mandate = ? AND mandate != ''`, next.ID, old.ID))
	}
	err = errors.Join(err, tx.SaveMandate(&old), event(tx, work.Task{}, fmt.Sprintf("%s supersedes %s", next, work.ShortID(old.ID))))
	if err := cmp.Or(err, take(tx, from, next)); err != nil {
		return next, err
	}
	return next, o.recordMove(from, old.ID, next)
}

func successor(tx *store.Tx, from api.Caller, old work.Mandate) (work.Mandate, error) {
	if from.Draft == nil {
		next, err := Bind(tx, from, old.ID)
		if err == nil && next.ID == old.ID {
			err = fault.New(fault.Usage, "nothing says what succeeds %s", old).Then("pass the limits to grant, such as --max-cost 5, or another Mandate with --mandate")
		}
		return next, err
	}
	d := api.Draft{Terms: from.Draft.Terms.Over(old.Left()), Offers: from.Draft.Offers}
	members, membersErr := Members(tx.Reader, old.ID)
	offers, offersErr := Offers(tx.Reader, old.ID)
	if err := cmp.Or(membersErr, offersErr); err != nil {
		return work.Mandate{}, err
	}
	if from.Draft.Terms.Tools == nil {
		d.Offers = offers
	}
	next, err := add(tx, &d, members, old.Implicit)
	if err != nil || from.Draft.Terms.Rate != nil || old.Terms.Rate == nil {
		return next, err
	}
	next.Permits = old.Permits // what is left of a rate is its window as it stands
	return next, errors.Join(tx.SaveMandate(&next), tx.Exec(`INSERT INTO permit SELECT ?, number, at FROM permit WHERE mandate = ?`, next.ID, old.ID))
}

func (o Office) recordMove(from api.Caller, what string, to work.Mandate) error {
	terms, _ := json.Marshal(to.Terms)
	return audit.Record(o.Project, from, "mandate supersede", fmt.Sprintf("%s to %s, with %s", what, to.ID, terms))
}

// Regrant puts a Run that exists under what the operator grants now. current is the Mandate that it has had, or "".
func (o Office) Regrant(tx *store.Tx, from api.Caller, run, current string, take Taker) (m work.Mandate, err error) {
	if from.Draft != nil && current != "" {
		if m, err = tx.Mandate(current); err == nil && !m.Implicit { // other work may rest on it
			err = fault.New(fault.Usage, "%s is under %s, whose terms never change", run, m).
				Then("pass those limits to `orch mandate supersede %s`, or move just this Run with --mandate", work.ShortID(m.ID))
		}
		if err != nil {
			return m, err
		}
		return o.Supersede(tx, from, current, take)
	}
	if m, err = Bind(tx, from, ""); err != nil || m.ID == current {
		return m, err
	}
	if halt := m.Halt(time.Now()); halt != nil {
		return m, halt
	}
	err = errors.Join(
		tx.Exec(`UPDATE task SET mandate = ? WHERE run = ? AND mandate IN ('', ?)`, m.ID, run, current),
		tx.Exec(`UPDATE seat SET mandate = ? WHERE run = ? AND task = 0`, m.ID, run),
		tx.Exec(`UPDATE run SET mandate = ? WHERE id = ? AND id != ?`, m.ID, run, work.Standing))
	if err := cmp.Or(err, take(tx, from, m)); err != nil || current == "" {
		return m, err
	}
	return m, o.recordMove(from, "the part of "+current+" that is "+run, m)
}

// Offers lists a Mandate's tools.
func Offers(r *store.Reader, id string) ([]work.Offer, error) {
	return store.All(r, func(o *work.Offer) []any { return []any{store.JSON(o)} }, `SELECT body FROM offer WHERE mandate = ? ORDER BY name`, id)
}
