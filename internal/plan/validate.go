package plan

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"orch/internal/fault"
	"orch/internal/userfile"
	"orch/internal/work"
)

// Validate returns the plan's first problem, as a fault.InvalidPlan.
func (p Plan) Validate() error {
	return rules{&userfile.File{Name: p.Source, Code: fault.InvalidPlan}}.plan(&p)
}

// Validate returns the first problem of a task that is in no plan, as a fault.Usage.
// It does not look up what the task needs.
func (t Task) Validate() error { return rules{&userfile.File{Code: fault.Usage}}.task(&t) }

// ValidateChecks returns the first problem of checks that were decoded from another file.
func ValidateChecks(file *userfile.File, checks []Check) error { return rules{file}.checks(checks) }

// rules take pointers into the plan, by which the file knows each value's line.
type rules struct{ *userfile.File }

func (r rules) plan(p *Plan) error {
	switch {
	case len(p.Tasks) == 0:
		return r.Errorf(r.Line(&p.Tasks), "the plan has no tasks").Then("list them under `tasks`, each with a `key` and a `spec` or `command`")
	case len(p.Tasks) > MaxTasks:
		return r.Errorf(p.Tasks[MaxTasks].Line, "the plan has %d tasks, more than %d", len(p.Tasks), MaxTasks).Then("split it into several plans")
	}
	if err := cmp.Or(
		r.text(&p.Objective, "objective"),
		r.text(&p.Agent, "agent"),
		r.model(&p.Model),
		r.branch(&p.Target, "target"),
		r.text(&p.Base, "base"),
		r.Count(&p.Jobs, "jobs", MaxJobs),
		r.Count(&p.Attempts, "attempts", MaxAttempts),
		r.mode(&p.Promote),
		ValidateLanding(r.File, &p.Landing),
		r.checks(p.Checks),
	); err != nil {
		return err
	}
	for i := range p.Tasks {
		t := &p.Tasks[i]
		if r.Line(t) > 0 {
			if err := r.task(t); err != nil {
				return err
			}
		} else if err := t.Validate(); err != nil {
			// No line of a field is known, so the task must be named.
			return r.Errorf(t.Line, "task %d, %s: %v", i+1, userfile.Quote(t.Key), err).Then("%s", fault.From(err).Next)
		}
	}
	return r.graph(p.Tasks)
}

// model refuses what an agent's command line would take for a flag.
func (r rules) model(name *string) error {
	if len(*name) > maxModelBytes || strings.HasPrefix(*name, "-") || strings.ContainsFunc(*name, unicode.IsControl) {
		return r.Errorf(r.Line(name), "%s cannot name a model", userfile.Quote(*name)).
			Then("write it as its agent does, in at most %d bytes", maxModelBytes)
	}
	return r.text(name, "model")
}

func (r rules) task(t *Task) error {
	switch {
	case t.Key == "":
		return r.Errorf(r.Line(t), "the task has no key").Then("give it a short name as its `key`")
	case len(t.Key) > MaxKeyBytes:
		return r.Errorf(r.Line(&t.Key), "key %s is longer than %d bytes", userfile.Quote(t.Key), MaxKeyBytes).Then("shorten it; a `title` can say the rest")
	case t.Command == "" && strings.TrimSpace(t.Spec) == "":
		return r.Errorf(r.Line(t), "task %q has no spec or command", t.Key).Then("give it a `spec` for an agent, or a `command` for the shell")
	case t.Command != "" && t.Agent != "":
		return r.Errorf(r.Line(&t.Agent), "task %q has both a command and an agent", t.Key).Then("remove one of them: a command runs in place of an agent")
	case t.Command != "" && t.Model != "":
		return r.Errorf(r.Line(&t.Model), "task %q has both a command and a model", t.Key).Then("remove one of them: a command runs in place of an agent")
	case t.Command != "" && len(t.AllowCommands) > 0:
		return r.Errorf(r.Line(&t.AllowCommands), "task %q is a command, which no tool gate judges", t.Key).Then("remove `allow_commands`, or give the task to an agent")
	case slices.ContainsFunc(t.AllowCommands, func(c string) bool { return strings.TrimSpace(c) == "" }):
		return r.Errorf(r.Line(&t.AllowCommands), "allow_commands holds a blank").Then("write each command's first words, such as `go test`")
	case t.Command != "" || r.Line(&t.Command) > 0: // an empty command must not become an agent's task
		if err := r.shell(&t.Command, r.Line(&t.Command), "command"); err != nil {
			return err
		}
	}
	return cmp.Or(
		r.branch(&t.Key, "key"),
		r.text(&t.Title, "title"),
		r.text(&t.Spec, "spec"),
		r.text(&t.Context, "context"),
		r.text(&t.Agent, "agent"),
		r.model(&t.Model),
		r.needs(t),
		r.text(&t.From, "from"),
		r.text(&t.Review, "review"),
		r.texts(t.Attach, "attach"),
		r.texts(t.Scope, "scope"),
		r.Globs(t.Scope, "scope"),
		r.texts(t.Guards, "guards"),
		r.Globs(t.Guards, "guards"),
		r.texts(t.AllowCommands, "allow_commands"),
		r.criteria(t.Criteria),
		r.checks(t.Checks),
		r.Count(&t.Attempts, "attempts", MaxAttempts),
		r.Duration(&t.Timeout, "timeout"),
		r.mode(&t.Promote),
	)
}

func (r rules) needs(t *Task) error {
	for i, need := range t.Needs {
		if need == t.Key {
			return r.Errorf(r.Line(&t.Needs[i]), "task %q needs itself", t.Key).Then("remove it from its own `needs`")
		}
	}
	return r.texts(t.Needs, "needs")
}

func (r rules) criteria(criteria []Criterion) error {
	if len(criteria) > MaxCriteria {
		return r.Errorf(r.Line(&criteria[MaxCriteria]), "there are more than %d criteria", MaxCriteria).Then("split the task")
	}
	for i := range criteria {
		c := &criteria[i]
		if strings.TrimSpace(c.Text) == "" {
			return r.Errorf(r.Line(c), "criterion %d has no text", i+1).
				Then("say what must hold in its `text`; if the line is itself the text, put it in 'single quotes'")
		}
		if err := cmp.Or(r.text(&c.Text, "a criterion"), r.check(c.Check, r.Line(&c.Check))); err != nil {
			return err
		}
	}
	return nil
}

func (r rules) checks(checks []Check) error {
	if len(checks) > MaxChecks {
		return r.Errorf(r.Line(&checks[MaxChecks]), "there are more than %d checks", MaxChecks).Then("move them into a script, and run that")
	}
	for i := range checks {
		if err := r.check(&checks[i], r.Line(&checks[i])); err != nil {
			return err
		}
	}
	return nil
}

func (r rules) check(c *Check, line int) error {
	if c == nil {
		return nil
	}
	if when := lower(c.When); when != "" && when != work.AtTask && when != work.AtPromote {
		return r.Errorf(r.Line(&c.When), "when cannot be %s", userfile.Quote(string(c.When))).Then("write %s or %s, or leave it out for both", work.AtTask, work.AtPromote)
	}
	return cmp.Or(r.shell(&c.Run, cmp.Or(r.Line(&c.Run), line), "the line to run"), r.Duration(&c.Timeout, "timeout"), r.Globs(c.Paths, "paths"))
}

// ValidateShell is ValidateChecks for the line and the timeout of something that is no check.
func ValidateShell(file *userfile.File, run, timeout *string, line int) error {
	return cmp.Or(rules{file}.shell(run, cmp.Or(file.Line(run), line), "the line to run"), file.Duration(timeout, "timeout"))
}

// ValidateLanding refuses an unknown shape of landing.
func ValidateLanding(file *userfile.File, l *work.Landing) error {
	if shape := lower(*l); shape != "" && shape != work.AsMerge && shape != work.AsSquash {
		return file.Errorf(file.Line(l), "landing cannot be %s", userfile.Quote(string(*l))).Then("write %s or %s", work.AsMerge, work.AsSquash)
	}
	return nil
}
