package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/work"
)

// maxDescription is less than what GitHub takes.
const maxDescription = 60_000

// Describe writes a Run up for a pull request, with what was verified apart from what was only claimed.
func (v Viewer) Describe(ctx context.Context, from api.Caller, req api.RunRef) (api.Description, error) {
	var run work.Run
	d, err := store.Read(v.DB, func(r *store.Reader) (d api.Description, err error) {
		if run, err = r.FindRun(req.Run); errors.Is(err, store.ErrNoRow) {
			err = fault.New(fault.NotFound, "this project has no Run yet").Then("start one with `orch run PLAN`")
		}
		if err != nil {
			return d, err
		}
		return describe(r, run)
	})
	if err != nil {
		return d, err
	}
	d.File = filepath.Join(v.Home.State, "runs", run.ID+".md")
	if err := errors.Join(os.MkdirAll(filepath.Dir(d.File), 0o700), os.WriteFile(d.File, []byte(d.Body), 0o600)); err != nil {
		return d, err
	}
	if run.Base == "" || run.Base == run.Target || d.Landed == 0 {
		return d, nil
	}
	repo := v.Home.Project().Repo(from.Env)
	config, err := repo.Config(ctx)
	remote, base := pushRemote(config, run.Base)
	create := "gh pr create"
	if refs, _ := repo.Refs(ctx, git.BranchRef(run.Base), "refs/remotes/"+run.Base); len(refs) > 0 && base != "HEAD" { // otherwise gh takes the default branch
		create += " --base " + work.ShellWord(base)
	}
	d.Commands = []string{
		fmt.Sprintf("git push -u %s %s", work.ShellWord(remote), work.ShellWord(run.Target)),
		fmt.Sprintf("%s --head %s --title %s --body-file %s", create, work.ShellWord(run.Target), work.ShellWord(d.Title), work.ShellWord(d.File)),
	}
	return d, err
}

// pushRemote picks the remote to push to, and takes a remote's name off the base.
func pushRemote(config git.Config, base string) (remote, branch string) {
	first, rest, _ := strings.Cut(base, "/")
	if config.Get("remote."+first+".url") == "" {
		first, rest = config.Get("branch."+base+".remote"), base
	}
	return cmp.Or(config.Get("remote.pushdefault"), first, "origin"), rest
}

// writeUp gathers the sections of a description.
type writeUp struct{ changes, verified, claimed, reviewed, caveats, left []string }

func describe(r *store.Reader, run work.Run) (d api.Description, err error) {
	tasks, err := r.Tasks(`run = ? AND reviews = 0 AND target = ? ORDER BY id`, run.ID, run.Target)
	var w writeUp
	var titles []string
	for _, t := range tasks {
		history, err := r.Attempts(t.ID)
		if err != nil {
			return d, err
		}
		landed := slices.DeleteFunc(history, func(a work.Attempt) bool { return a.Verdict == nil || !a.Verdict.Landed })
		for _, a := range landed { // a task that was reopened lands again
			w.add(t, a)
		}
		if len(landed) > 0 {
			titles = append(titles, t.Title)
		}
		if !t.State.Succeeded() && t.State != work.Cancelled {
			w.left = append(w.left, fmt.Sprintf("%s is %s: %s", code(t.Key), t.State, code(t.Reason)))
		}
	}
	unanswered, askErr := mail.AskedOfNobody(r, run.ID)
	for _, q := range unanswered {
		w.caveats = append(w.caveats, fmt.Sprintf("%s asked, and nobody was there: %s", code(q.From), code(q.Text)))
	}

	d.Run, d.Landed, d.Title = run.ID, len(titles), run.Objective
	if d.Title == "" || run.Reader != "" && d.Title == work.ChairsObjective || run.ID == work.Standing {
		d.Title = cmp.Or(strings.Join(titles, "; "), run.Target)
	}
	d.Title = visible(work.Headline(d.Title, 70))
	var body strings.Builder
	for _, section := range []struct {
		title string
		items []string
	}{
		{"Changes", w.changes}, {"Verified: orch ran these checks", w.verified}, {"Claimed: only the worker's word", w.claimed},
		{"Reviewed: a second agent's word", w.reviewed}, {"Worth a look", w.caveats}, {"Not landed", w.left},
	} {
		if len(section.items) > 0 {
			body.WriteString("## " + section.title + "\n\n" + list(section.items, maxDescription/6) + "\n")
		}
	}
	d.Body = strings.TrimSuffix(body.String(), "\n")
	return d, errors.Join(err, askErr)
}

func (w *writeUp) add(t work.Task, a work.Attempt) {
	key, change := code(t.Key), code(t.Key)+": "+code(t.Title)
	if summary := strings.TrimSpace(a.Report.Summary); summary != "" {
		change += "\n  " + strings.ReplaceAll(strings.TrimSpace(work.Fenced(visible(work.Clip(summary, 2000)))), "\n", "\n  ")
	}
	if w.changes = append(w.changes, change); t.Terminal {
		w.caveats = append(w.caveats, key+": terminal-managed, so orch did not supervise its worker; its summary and claims are the word of whoever submitted it")
	}
	for _, f := range a.Verdict.Criteria {
		switch f.State {
		case work.Verified:
			w.verified = append(w.verified, key+": "+code(f.Text))
		case work.Claimed:
			w.claimed = append(w.claimed, key+": "+code(f.Text))
		default:
			w.caveats = append(w.caveats, key+": accepted although this is unmet: "+code(f.Text))
		}
	}
	var passed []string
	for _, r := range a.Verdict.AllChecks() {
		if r.Outcome == work.Passed {
			passed = append(passed, code(r.Check))
		}
	}
	if len(passed) > 0 {
		w.verified = append(w.verified, key+" passed "+strings.Join(passed, ", "))
	} else {
		w.caveats = append(w.caveats, key+": no check ran")
	}
	if review := a.Verdict.Review; review != nil && len(review.Findings) == 0 {
		w.reviewed = append(w.reviewed, key+": approved by "+code(review.Agent))
	} else if review != nil {
		w.caveats = append(w.caveats, key+": accepted although its review found: "+code(strings.Join(review.Findings, "; ")))
	}
	for _, caveat := range a.Verdict.Caveats() {
		w.caveats = append(w.caveats, key+": "+code(caveat))
	}
	for _, assumption := range a.Report.Assumptions {
		w.caveats = append(w.caveats, key+" assumed: "+code(assumption))
	}
}

func list(items []string, room int) string {
	var b strings.Builder
	for i, item := range items {
		if b.Len()+len(item) > room {
			fmt.Fprintf(&b, "- and %d more\n", len(items)-i)
			break
		}
		b.WriteString("- " + item + "\n")
	}
	return b.String()
}

// code makes text a code span, in which it can mention nobody, close no issue and load no image.
func code(text string) string {
	text = strings.Join(strings.Fields(visible(work.Clip(text, 400))), " ")
	ticks := "`"
	for strings.Contains(text, ticks) {
		ticks += "`"
	}
	if len(ticks) > 1 || text == "" {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

func visible(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) && r != '\n' && r != '\t' {
			return ' '
		}
		return r
	}, text)
}
