package promote

import (
	"fmt"
	"strings"

	"orch/internal/work"
)

// message says in git what was proved of the task, and what was only claimed. Each text of
// another's is one line behind orch's own words, and the trailers hold none, so none can forge one.
func (e *entry) message(merged []work.Result) string {
	task, verdict := e.job.Task, e.verdict
	verdict.Merged = merged
	var body []string
	proof := "checked"
	if !work.Ran(verdict.AllChecks()) {
		body, proof = []string{"No check ran."}, "unchecked"
	}
	for _, f := range task.Criteria {
		body = append(body, fmt.Sprintf("%s: %s", f.State, work.Headline(f.Text, 200)))
	}
	for _, r := range verdict.AllChecks() {
		if r.Outcome == work.Passed {
			body = append(body, "passed: "+work.Headline(r.Check, 200))
		}
	}
	for _, remark := range verdict.Remarks() {
		body = append(body, work.Headline(remark, 1000))
	}
	decision := "accepted"
	if !verdict.Accepted() { // by `orch task accept`
		decision = "overruled"
	}
	message := task.CommitMessage(fmt.Sprintf("Promote %s: %s", task.Key, task.Title), strings.Join(body, "\n"))
	message += fmt.Sprintf("Orch-Verdict: %s, %s\n", decision, proof)
	if tally := task.CriteriaTally(); tally != "" {
		message += "Orch-Criteria: " + tally + "\n"
	}
	return message + "Orch-Commit: " + task.Commit + "\n"
}
