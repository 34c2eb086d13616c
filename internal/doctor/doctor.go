// Package doctor examines what orch needs of a machine and a repository.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/intake"
	"orch/internal/plan"
	"orch/internal/project"
	"orch/internal/work"
)

// Level is how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Absent  Level = "absent"  // an agent that orch knows, and that nothing here needs
	Warning Level = "warning" // some work cannot be done, or is less safe
	Problem Level = "problem" // no work can be done
)

// Finding is the state of one thing that orch needs.
type Finding struct {
	Subject string `json:"subject"`
	Level   Level  `json:"level"`
	Detail  string `json:"detail"`
	Next    string `json:"next,omitempty"`
	Agent   *Agent `json:"agent,omitempty"`
}

type exam struct {
	client   *client.Client
	findings []Finding
}

// note records detail, or err at the given level if there is one. It reports whether all was well.
func (e *exam) note(subject, detail string, err error, level Level) bool {
	e.findings = append(e.findings, newFinding(subject, detail, err, level))
	return err == nil
}

func newFinding(subject, detail string, err error, level Level) Finding {
	if err == nil {
		return Finding{Subject: subject, Level: OK, Detail: detail}
	}
	failure := fault.From(err)
	return Finding{Subject: subject, Level: level, Detail: failure.Message, Next: failure.Next}
}

// Examine makes the checks that starting work would make, and looks for what faults have left.
func Examine(ctx context.Context, c *client.Client) []Finding {
	e := &exam{client: c}
	version, err := git.Version(ctx, c.Env)
	if e.note("git", "version "+version, err, Problem) {
		p, err := c.Project()
		if e.note("repository", cmp.Or(p.Checkout, p.CommonDir), err, Problem) {
			e.project(ctx, p)
			e.store(ctx, p)
		}
	}
	e.agents(ctx)
	return e.findings
}

func (e *exam) project(ctx context.Context, p project.Project) {
	order, err := intake.Order(ctx, p, e.client.Env, plan.Plan{})
	if !e.note("project", "new work is for "+cmp.Or(order.Target, "the target that you name, since HEAD is detached"), err, Problem) {
		return
	}
	if len(order.Policy.Checks) == 0 {
		err = fault.New(fault.InvalidConfig, "the project has none, so only a task's own checks prove its work").
			Then("list the commands that must pass under `checks` in %s", work.ConfigFile)
	}
	e.note("checks", fmt.Sprintf("%s in %s", work.Count(len(order.Policy.Checks), "check"), work.ConfigFile), err, Warning)
}

// store has the hub open the store, if there is one to open.
func (e *exam) store(ctx context.Context, p project.Project) {
	if _, err := os.Stat(p.Dir()); err != nil {
		e.note("store", "none yet; the first command makes it in "+p.Dir(), nil, Problem)
		return
	}
	left, err := client.Call(ctx, e.client, api.Examine, "", api.None{})
	home, _ := p.Home()
	if !e.note("store", fmt.Sprintf("in %s, with worktrees in %s", p.Dir(), home.State), err, Problem) && home.State != "" {
		e.findings = append(e.findings, Finding{Subject: "work", Level: Warning, Detail: "workers' trees are in " + home.Trees(), Next: "see their commits with `git for-each-ref refs/orch refs/heads/orch`"})
	}
	for _, f := range left.Findings {
		e.findings = append(e.findings, Finding{Subject: f.Subject, Level: Warning, Detail: f.Detail, Next: f.Next})
	}
}

func (e *exam) agents(ctx context.Context) {
	user, err := config.ReadUser(e.client.Env)
	if err != nil {
		e.note("agents", "", err, Warning)
		return
	}
	confined, err := intake.Sandbox(user)
	if e.note("sandbox", confined, err, Warning); user.Sandbox.Off {
		e.findings[len(e.findings)-1].Level = Warning
	}
	e.findings = append(e.findings, examineAgents(ctx, user, e.client.Env)...)
	e.findings = append(e.findings, examineLaunchers(ctx, user, e.client.Env)...)
}
