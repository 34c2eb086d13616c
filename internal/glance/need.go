package glance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/mail"
	"orch/internal/mandate"
	"orch/internal/store"
	"orch/internal/work"
)

const (
	// mostNeeds bounds each kind. The rest come up as those are dealt with.
	mostNeeds = 100
	// A failure that nobody has touched for this long no longer asks for anyone.
	failureLife = 7 * 24 * time.Hour
	needBytes   = 4000
)

// needs gathers them.
type needs struct {
	*store.Reader
	seated  func(string) bool
	chaired map[string]bool
	grouped map[string]bool // the Runs and Mandates whose hold is listed
	several bool            // the project has more than one Run
	list    []api.Need
	counts  map[api.NeedKind]int
	err     error
}

// Needs lists what waits for a person, the most pressing first. What a live Chair can deal with comes last.
func (e Eye) Needs(r *store.Reader) ([]api.Need, error) {
	n := &needs{Reader: r, seated: e.Seated, chaired: map[string]bool{}, grouped: map[string]bool{}, list: []api.Need{}, counts: map[api.NeedKind]int{}}
	n.several, n.err = store.One(r, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM run LIMIT 1 OFFSET 1)`)
	n.questions()
	n.approvals()
	n.stalls()
	n.escalations()
	n.breakers()
	n.tasks()
	order := []api.NeedKind{api.NeedAnswer, api.NeedApproval, api.NeedEscalation, api.NeedMerge, api.NeedLook, api.NeedRelease, api.NeedRetry, api.NeedPromote}
	rank := func(need api.Need) int {
		if need.Chaired {
			return len(order) + slices.Index(order, need.Kind)
		}
		return slices.Index(order, need.Kind)
	}
	slices.SortStableFunc(n.list, func(a, b api.Need) int { return rank(a) - rank(b) })
	return n.list, n.err
}

func (n *needs) note(err error) { n.err = cmp.Or(n.err, err) }

// add lists a need. forChair says that the Run's Chair, if it has one, could deal with it.
func (n *needs) add(need api.Need, forChair bool) {
	if n.counts[need.Kind]++; n.counts[need.Kind] > mostNeeds {
		return
	}
	if _, known := n.chaired[need.Run]; forChair && !known && need.Run != "" {
		run, err := n.Run(need.Run)
		n.note(err)
		n.chaired[need.Run] = n.seated(run.Reader)
	}
	if n.several && strings.HasPrefix(need.Next, "orch task ") { // a key alone means the newest task that has it
		need.Next += " --run " + need.Run
	}
	need.Text, need.Chaired = work.Clip(need.Text, needBytes), forChair && n.chaired[need.Run]
	n.list = append(n.list, need)
}

func about(t work.Task) api.Subject { return api.Subject{Run: t.Run, Task: t.Key, Session: t.Session} }

// task returns a task, or none for the id 0.
func (n *needs) task(id int64) (t work.Task) {
	if id != 0 {
		var err error
		t, err = n.Task(id)
		n.note(err)
	}
	return t
}

func (n *needs) questions() {
	runs, err := store.All(n.Reader, store.Value[string], `SELECT DISTINCT run FROM question INDEXED BY question_open WHERE open`)
	n.note(err)
	for _, run := range runs {
		open, err := mail.OpenQuestions(n.Reader, run)
		n.note(err)
		for _, q := range open {
			w, err := n.Worker(q.From)
			n.note(err)
			subject := about(n.task(w.Task))
			subject.Ref = q.ID.String()
			n.add(api.Need{ID: subject.Ref, Kind: api.NeedAnswer, Subject: subject, Text: q.Text, Options: q.Options, Next: q.ReplyLine(), Acts: []api.ActName{api.ActReply}}, true)
		}
	}
}

func (n *needs) approvals() {
	calls, err := n.OpenCalls(`(resumable AND approval = 'pending' OR permit = 'unknown') ORDER BY id LIMIT ?`, mostNeeds)
	n.note(err)
	for _, c := range calls {
		arguments, _, err := n.Payload(c.ID)
		n.note(err)
		need := api.Need{ID: c.ID.String() + "/" + string(c.State), Kind: api.NeedApproval, Subject: about(n.task(c.Task)), Next: c.Next()}
		need.Run, need.Ref, need.Text = c.Run, c.ID.String(), c.Name()+" "+string(arguments)
		switch {
		case c.State == work.CallUnknown:
			need.Text = "Nobody knows whether this call acted: " + need.Text
		case len(need.Text) <= needBytes: // nobody should approve what they cannot see whole
			need.Acts = []api.ActName{api.ActApprove, api.ActDeny}
		default:
			need.Acts = []api.ActName{api.ActDeny}
		}
		n.add(need, false)
	}
}

func (n *needs) stalls() {
	workers, err := n.Workers(`task IN (SELECT task FROM worker INDEXED BY worker_live WHERE ` + store.Live + `
		AND health ->> 'condition' IN ('dialog', 'looping', 'stalled', 'unknown', 'unreachable', 'unready', 'idle')) ORDER BY id`)
	n.note(err)
	for _, w := range workers {
		t := n.task(w.Task)
		need := api.Need{
			ID: fmt.Sprint("stall/", t.ID, "/", t.Attempts, "/", w.Health.Condition), Kind: api.NeedLook, Subject: about(t),
			Text: w.Health.String(), Next: "orch attach " + work.ShellWord(w.Session), Acts: acts(t),
		}
		if t.Terminal {
			need.Next = t.TerminalNext(w.Health.Condition)
		}
		n.add(need, w.Health.Condition != work.AtDialog && w.Health.Condition != work.Uncertain)
	}
}

func (n *needs) escalations() {
	pressing, err := mail.Pressing(n.Reader, mostNeeds)
	n.note(err)
	for _, m := range pressing {
		subject := about(n.task(m.Task))
		subject.Run, subject.Ref = m.Inbox.Run(), m.ID.String()
		n.add(api.Need{ID: subject.Ref, Kind: api.NeedEscalation, Subject: subject, Text: m.Text, Next: "orch dismiss " + subject.Ref, Acts: []api.ActName{api.ActDismiss}}, true)
	}
}

func (n *needs) breakers() {
	open, err := store.All(n.Reader, func(b *[2]string) []any { return []any{&b[0], &b[1]} }, `SELECT run, reason FROM breaker`)
	n.note(err)
	for _, b := range open {
		n.paused(b[0], "The breaker is open: "+b[1], false)
	}
}

// paused lists a Run that waits for a resume, once.
func (n *needs) paused(run, why string, chosen bool) {
	if !n.grouped[run] {
		n.grouped[run] = true
		n.add(api.Need{
			ID: "paused/" + run + "/" + why, Kind: api.NeedRelease, Subject: api.Subject{Run: run}, Text: why, Chosen: chosen,
			Next: "orch resume " + run, Acts: []api.ActName{api.ActResume},
		}, false)
	}
}

// tasks lists those that have come to rest short of the end. All that one Mandate or one interruption holds is one need.
func (n *needs) tasks() {
	open, err := n.Tasks(`id IN (SELECT id FROM (SELECT id FROM task INDEXED BY task_failed WHERE state = 'failed' AND since > ?1 AND reviews = 0 ORDER BY since DESC LIMIT ?2)
		UNION SELECT id FROM (SELECT id FROM task INDEXED BY task_resting WHERE `+store.Resting+` ORDER BY id DESC LIMIT 3 * ?2)) ORDER BY id`, time.Now().Add(-failureLife).UnixMilli(), mostNeeds)
	n.note(err)
	for _, t := range open {
		need := api.Need{ID: fmt.Sprint(t.State, "/", t.ID, "/", t.Attempts, "/", t.Behind), Subject: about(t), Text: t.Reason, Next: t.Next(), Acts: acts(t)}
		switch {
		case t.Barred:
			n.barred(t)
			continue
		case t.Interrupted(): // only orch's own interruptions give a cause
			n.paused(t.Run, "The Run was "+t.Reason, !strings.HasPrefix(t.Reason, "interrupted:"))
			continue
		case t.State == work.Failed:
			need.Kind = api.NeedRetry
		case t.State == work.Ready:
			need.Kind = api.NeedRelease
		case t.Behind:
			need.Kind = api.NeedMerge
		default:
			need.Kind, need.Text = api.NeedPromote, summary(t)
		}
		n.add(need, !t.Guarded)
	}
}

// summary says what an accepted task is, how well it is proved, and where it stands.
func summary(t work.Task) string {
	if strings.HasPrefix(t.Reason, "at ") { // its commit
		t.Reason = "accepted " + t.Reason
	}
	return work.Headline(t.Title, 120) + ": " + strings.TrimPrefix(t.CriteriaTally()+", ", ", ") + t.Reason
}

func (n *needs) barred(t work.Task) {
	if n.grouped[t.Mandate] {
		return
	}
	n.grouped[t.Mandate] = true
	m, err := n.Mandate(t.Mandate)
	view, viewErr := mandate.View(n.Reader, m)
	n.note(cmp.Or(err, viewErr))
	hold := cmp.Or(view.Hold, &fault.Error{Message: t.Reason, Next: t.Next()})
	n.add(api.Need{ID: fmt.Sprint("barred/", m.ID, "/", m.Revision), Kind: api.NeedRelease, Subject: api.Subject{Run: t.Run}, Text: hold.Message, Next: hold.Next}, false)
}

// Dismiss takes an escalation off the list. Its inbox's reader still gets it.
func (e Eye) Dismiss(ctx context.Context, _ api.Caller, req api.MessageRef) (api.None, error) {
	return api.None{}, e.DB.Write(func(tx *store.Tx) error {
		tx.Notify(store.Anything)
		_, err := store.One(tx.Reader, store.Value[int64], `UPDATE message SET dismissed = TRUE WHERE id = ? AND kind = 'escalation' RETURNING id`, work.ParseID("m", req.ID))
		if errors.Is(err, store.ErrNoRow) {
			return fault.New(fault.NotFound, "there is no escalation %q", req.ID).Then("run `orch` to see what needs you")
		}
		return cmp.Or(err, tx.Acknowledge(ctx, api.None{}))
	})
}
