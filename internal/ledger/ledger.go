// Package ledger keeps the project's open points and decisions, which every later worker is shown.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/api"
	"orch/internal/audit"
	"orch/internal/fault"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
)

const (
	maxTextBytes = 2 << 10
	// These bound the ledger's share of a worker's prompt.
	decisionBytes = 5 << 10
	openBytes     = 3 << 10
)

// Ledger answers the operations on the ledger.
type Ledger struct {
	DB      *store.DB
	Project project.Project
}

func points(r *store.Reader, where string, args ...any) ([]work.Point, error) {
	return store.All(r, func(p *work.Point) []any { return []any{&p.ID, &p.Text, &p.Resolution, &p.Open} },
		`SELECT 'p' || id, text, resolution, resolved = 0 FROM point WHERE `+where, args...)
}

// Open lists the points that have no resolution.
func Open(r *store.Reader) ([]work.Point, error) { return points(r, `resolved = 0 ORDER BY id`) }

func checkText(text string) error {
	if strings.TrimSpace(text) == "" || len(text) > maxTextBytes {
		return fault.New(fault.Usage, "the ledger takes a text of 1 to %d bytes", maxTextBytes).Then("say it briefly: every worker will read it")
	}
	return nil
}

// Add records an open point or, given its resolution too, a decision.
func (l Ledger) Add(ctx context.Context, from api.Caller, req api.PointRequest) (p work.Point, err error) {
	if err := checkText(req.Text); err != nil {
		return p, err
	}
	err = l.DB.Write(func(tx *store.Tx) error {
		id, err := tx.Insert(`INSERT INTO point (text, resolution, resolved) VALUES (?, '', 0)`, req.Text)
		if err != nil {
			return err
		}
		p = work.Point{ID: fmt.Sprintf("p%d", id), Text: req.Text, Open: true}
		if req.Resolution != "" {
			if err := resolve(tx, &p, req.Resolution); err != nil {
				return err
			}
		}
		return record(ctx, tx, from, p)
	})
	return p, err
}

// Resolve turns a point into a decision. Resolving it again changes the decision.
func (l Ledger) Resolve(ctx context.Context, from api.Caller, req api.ResolveRequest) (p work.Point, err error) {
	err = l.DB.Write(func(tx *store.Tx) error {
		found, err := points(tx.Reader, `id = ?`, work.ParseID("p", req.ID))
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return fault.New(fault.NotFound, "the ledger has no point %q", req.ID).Then("see them with `orch ledger list`")
		}
		p = found[0]
		if err := resolve(tx, &p, req.Resolution); err != nil {
			return err
		}
		return record(ctx, tx, from, p)
	})
	return p, err
}

func resolve(tx *store.Tx, p *work.Point, resolution string) error {
	if err := checkText(resolution); err != nil {
		return err
	}
	p.Resolution, p.Open = resolution, false
	return tx.Exec(`UPDATE point SET resolution = ?, resolved = (SELECT max(resolved) + 1 FROM point) WHERE id = ?`, resolution, work.ParseID("p", p.ID))
}

func record(ctx context.Context, tx *store.Tx, from api.Caller, p work.Point) error {
	return errors.Join(tx.TaskEvent(work.Task{}, work.LedgerEvent, fmt.Sprintf("%s, by the %s: %s", p.ID, from.Role, work.Headline(line(p), 200))), tx.Acknowledge(ctx, p))
}

// List returns the points, oldest first.
func (l Ledger) List(_ context.Context, _ api.Caller, req api.LedgerRequest) (api.Points, error) {
	all, err := store.Read(l.DB, func(r *store.Reader) ([]work.Point, error) {
		return points(r, `resolved = 0 OR NOT ? ORDER BY id`, req.Open)
	})
	return api.Points{Points: all}, err
}

// Gate refuses a request that would start a worker while the project wants its open points settled
// first. A forced one is let through, once that is audited.
func (l Ledger) Gate(from api.Caller, op string, force bool) error {
	if !from.Order.Policy.Clarify {
		return nil
	}
	why, err := store.Read(l.DB, Unsettled)
	switch {
	case err != nil || why == "":
		return err
	case force:
		return audit.Record(l.Project, from, op+" --force", why)
	}
	return fault.New(fault.LedgerOpen, "no worker may start: %s", why).Then("settle each with `orch ledger resolve ID TEXT`, or pass --force")
}

// Unsettled names the open points, or is "" if there are none.
func Unsettled(r *store.Reader) (string, error) {
	open, err := Open(r)
	if len(open) == 0 {
		return "", err
	}
	return api.Points{Points: open}.Unsettled(), err
}

func line(p work.Point) string {
	if p.Open {
		return p.Text
	}
	return p.Text + " Decided: " + p.Resolution
}

// Brief is the ledger for a worker's prompt.
func Brief(r *store.Reader) (string, error) {
	decisions, err := points(r, `resolved > 0 ORDER BY resolved DESC`)
	if err != nil {
		return "", err
	}
	open, err := points(r, `resolved = 0 ORDER BY id DESC`)
	return section("Decisions of the project, which you must follow", decisions, decisionBytes) +
		section("Open points: ask if your task depends on one", open, openBytes), err
}

// section leaves out the oldest points, if they do not all fit.
func section(title string, all []work.Point, room int) string {
	var newestFirst []string
	for i, p := range all {
		entry := "- " + strings.ReplaceAll(line(p), "\n", "\n  ") + "\n"
		if room -= len(entry); room < 0 {
			newestFirst = append(newestFirst, fmt.Sprintf("- (Left out: %s; `orch ledger list` prints all.)\n", work.Count(len(all)-i, "older one")))
			break
		}
		newestFirst = append(newestFirst, entry)
	}
	if len(newestFirst) == 0 {
		return ""
	}
	slices.Reverse(newestFirst)
	return "\n# " + title + "\n\n" + strings.Join(newestFirst, "")
}
