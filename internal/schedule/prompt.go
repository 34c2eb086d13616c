package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/ledger"
	"orch/internal/store"
	"orch/internal/work"
)

// briefing goes in the agent's system prompt, where it outlasts a compacted conversation.
const briefing = "You are an unattended worker in a git worktree of your own, supervised by orch. " +
	"Your task is finished only when you have called orch's verify_report tool."

const reminder = "You ended your turn without calling verify_report, so your work does not count yet. " +
	"Nobody reads what you write here: if you need a decision, call the ask tool. Finish the task and call verify_report, " +
	"or call it with failed: true if you cannot."

const again = "You were stopped, and can go on now. Your changes are still in the worktree. Finish the task, then call verify_report.\n"

// prompt writes what a worker is told in one attempt.
type prompt struct {
	job        work.Job
	worker     work.Worker
	attempt    work.Attempt
	background string // attachments, earlier results and the ledger
	scripted   bool   // it reads the prompt from a file, and reports with the CLI
}

func (s *Scheduler) newPrompt(r *store.Reader, job work.Job, a work.Attempt) (p prompt, err error) {
	p.job, p.attempt = job, a
	if p.worker, err = r.Worker(job.Task.Session); err != nil {
		return p, err
	}
	results, resultsErr := r.Results(job.Task.ID)
	decisions, err := ledger.Brief(r)
	p.background = attached(s.Workers.Attached(p.worker), job.Definition.Attached) + findings(results) + decisions
	return p, errors.Join(err, resultsErr)
}

func attached(dir string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "\n# Attached files\n\n- " + dir + "/" + strings.Join(names, "\n- "+dir+"/") + "\n"
}

// maxFindings bounds the share of a prompt that earlier tasks' results take.
const maxFindings = 64 << 10

func findings(results [][2]string) string {
	var b strings.Builder
	for _, result := range results {
		fmt.Fprintf(&b, "\n# What the task %s found\n\n%s", result[0], work.Fenced(work.Clip(result[1], maxFindings/len(results))))
	}
	return b.String()
}

// whole is the task for a worker that knows nothing: the protocol first, then the work.
func (p prompt) whole() string {
	var b strings.Builder
	p.protocol(&b)
	b.WriteString(p.task())
	if p.job.Task.Feedback != "" {
		b.WriteString("\n" + p.feedback())
	}
	return b.String()
}

func (p prompt) task() string {
	var b strings.Builder
	def := p.job.Definition
	b.WriteString("\n# Task " + p.job.Task.Key)
	if title := p.job.Task.Title; title != work.DefaultTitle(def) && def.Edits == 0 {
		b.WriteString(": " + title)
	}
	b.WriteString("\n\n" + def.Spec + "\n")
	if def.Context != "" {
		b.WriteString("\n# Context\n\n" + def.Context + "\n")
	}
	b.WriteString(p.background)
	if len(def.Scope) > 0 && def.Edits > 0 {
		b.WriteString("\n# Scope\n\nChange only paths that match: " + strings.Join(def.Scope, ", ") + "\n")
	}
	checks := p.job.Checks()
	if len(def.Criteria) > 0 {
		b.WriteString("\n# Acceptance criteria\n\n")
		for i, c := range def.Criteria {
			fmt.Fprintf(&b, "- [ ] %d. %s", i+1, c.Text)
			if c.Check != nil {
				fmt.Fprintf(&b, " (proved by check %d)", 1+slices.IndexFunc(checks, func(k work.Check) bool { return k.Run == c.Check.Run }))
			}
			b.WriteString("\n")
		}
	}
	if len(checks) > 0 {
		b.WriteString("\n# Checks, which must exit 0\n\n")
		for i, c := range checks {
			fmt.Fprintf(&b, "Check %d%s:\n%s", i+1, condition(def, c), work.Fenced(c.Run))
		}
	}
	return b.String()
}

func condition(def work.Definition, c work.Check) string {
	switch {
	case def.Waived(c) != "":
		return ", which the user has waived"
	case c.When == work.AtPromote:
		return ", which orch runs only before landing; you need not"
	case len(c.Paths) > 0:
		return ", if you change " + strings.Join(c.Paths, ", ")
	}
	return ""
}

func (p prompt) protocol(b *strings.Builder) {
	def := p.job.Definition
	fmt.Fprintf(b, "You are a worker for orch, which runs several agents on this repository. The current folder is your own git worktree, on branch %s.\n\n", p.worker.Branch)

	switch {
	case def.ReadOnly:
		b.WriteString("- Change no file. Put your findings in the report's summary, as Markdown: that is your whole result.\n")
	case len(def.Scope) > 0:
		fmt.Fprintf(b, "- Change only paths in this folder that match: %s\n", strings.Join(def.Scope, ", "))
	default:
		b.WriteString("- Edit the project only here, never in another checkout.\n")
	}
	if len(def.Guards) > 0 {
		fmt.Fprintf(b, "- The checks rest on these files, so leave the existing ones as they are: %s\n", strings.Join(def.Guards, ", "))
	}
	if len(def.AllowCommands) > 0 {
		fmt.Fprintf(b, "- Run only commands that begin with one of: %s\n", strings.Join(def.AllowCommands, ", "))
	}
	b.WriteString("- Do not push, install anything outside this folder, or start other agents. Keep scratch files in $TMPDIR, not /tmp. You need not commit: orch commits what you leave.\n")
	switch {
	case p.job.Policy.Trial != nil:
		b.WriteString("- Nobody can answer a question. Decide what the task and the code do not settle, and list that under assumptions in your report.\n")
	case p.job.Task.Terminal:
		b.WriteString("- If you need a decision that the task and the code do not settle, do not guess: ask, and wait for the answer to be typed.\n")
	case p.scripted:
		b.WriteString("- If you need a decision that the task and the code do not settle, do not guess: `orch ask TEXT` waits for the Chair's answer. `orch inbox` has your mail.\n")
	default:
		b.WriteString("- If you need a decision that the task and the code do not settle, do not guess: call the ask tool. Follow any mail that orch passes on from the Chair or the operator.\n")
	}
	if len(p.job.Checks()) > 0 {
		b.WriteString("- orch runs the checks below itself, on a fresh checkout of your work that lacks your ignored files. Run them before you report, and never weaken a test to pass.\n")
	}

	switch {
	case p.job.Task.Terminal:
		b.WriteString("- When you have finished, say what you did, and stay open. Whoever reads your screen then has your work checked.\n")
	case !p.scripted:
		b.WriteString("- When you have finished, call the verify_report tool")
		if len(def.Criteria) > 0 {
			b.WriteString(", with an entry for each acceptance criterion")
		}
		b.WriteString(", then end your turn. Nothing else counts as done. If you cannot do the task, call it with failed: true and say why.\n")
	case len(def.Criteria) > 0 || p.job.Task.Seat != "":
		b.WriteString("- When you have finished, run `orch report --summary TEXT`, with `--met N=EVIDENCE` or `--unmet N=WHY` for each acceptance criterion. " +
			"Nothing else counts as done. If you cannot do the task, add --failed.\n")
	default:
		b.WriteString("- When you have finished, exit with status 0. If you cannot do the task, exit with another.\n")
	}
}

// followUp is the text for an agent whose conversation already holds the task, or "" if it never had it.
func (p prompt) followUp(withMail bool) string {
	switch {
	case p.attempt.Paused:
		return again
	case p.attempt.Turn > 0 && withMail:
		return "Act on this mail, finish the task, and call verify_report.\n"
	case p.attempt.Turn > 0:
		return reminder
	case p.attempt.Number == 1:
		return ""
	}
	return p.feedback()
}

func (p prompt) feedback() string {
	if p.job.Task.Terminal {
		return "# Where it stands\n\n" + p.job.Task.Feedback
	}
	report := "call verify_report"
	if p.scripted {
		report = "report"
	}
	return fmt.Sprintf("# Attempt %d of %d\n\n%s\nFinish the task in the same worktree, then %s.\n",
		p.attempt.Number, p.job.Task.MaxAttempts, p.job.Task.Feedback, report)
}

// mergeNote tells a worker what became of merging the target into its tree.
func mergeNote(target string, conflicts []string) string {
	if len(conflicts) == 0 {
		return fmt.Sprintf("\norch has merged %s into your worktree.\n", target)
	}
	return fmt.Sprintf("\norch has begun merging %s into your worktree. Resolve the conflicts in these files, keeping what both sides intend. "+
		"For a binary or deleted file, record your choice with `git add` or `git rm`. orch concludes the merge when you report.\n%s", target, work.Fenced(strings.Join(conflicts, "\n")))
}
