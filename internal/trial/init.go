package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/plan"
	"orch/internal/propose"
	"orch/internal/work"
)

var (
	testFile = work.Pattern(`(^|/)(tests?|__tests__|spec|testdata|e2e|__snapshots__)/|(^|/)(test_[^/]*|conftest\.py|tests?\.\w+)$|[._-](test|spec)s?\.\w+$|(Test|Tests|Spec)\.\w+$`)
	trailer  = work.Pattern(`(?mi)^(signed-off-by|co-authored-by|reviewed-by|change-id): .*\n?`)
)

// FromCommit makes a problem of a commit: its parent is the base, its message the task, and its tests the verifier.
// files and run say what those are, if the user has. It proves that the verifier fails before the commit and passes after.
func (l Lab) FromCommit(ctx context.Context, rev string, files []string, run string) (p Problem, err error) {
	commit, err := l.commit(ctx, rev)
	if err != nil {
		return p, err
	}
	parents, err := l.repo().Parents(ctx, commit)
	if err == nil && len(parents) == 0 {
		err = fault.New(fault.Usage, "%s has no parent here to start from", git.Short(commit)).Then("name a later commit, or fetch more history")
	}
	if err != nil {
		return p, err
	}
	message, err := l.repo().Message(ctx, commit)
	changes, diffErr := l.repo().Diff(ctx, parents[0], commit)
	if err := cmp.Or(err, diffErr); err != nil {
		return p, err
	}
	if len(files) == 0 {
		files = git.Paths(slices.DeleteFunc(changes, func(c git.Change) bool { return c.Submodule || !testFile().MatchString(c.Path) }))
	}
	if len(files) == 0 {
		return p, fault.New(fault.Usage, "%s changes no file that looks like a test", git.Short(commit)).Then("name a commit that has tests, or name them with --file")
	}
	p = Problem{Key: git.Short(commit), Base: parents[0], Task: strings.TrimSpace(trailer().ReplaceAllString(message, "")), Verifier: Verifier{From: commit, Files: files}}
	if err := l.addSettings(ctx, &p); err != nil {
		return p, err
	}
	hidden, err := l.resolve(ctx, &p)
	if p.Verifier.Run = cmp.Or(run, verifierFor(hidden, p.Checks)); err == nil && p.Verifier.Run == "" {
		err = fault.New(fault.Usage, "orch cannot tell how to run %s", work.List(files)).Then("say how with --check SHELL")
	}
	if err != nil {
		return p, err
	}
	return p, l.prove(ctx, p, hidden)
}

// addSettings copies the project's set-up and checks, or failing those what `orch init` would propose.
func (l Lab) addSettings(ctx context.Context, p *Problem) error {
	conf, err := config.ReadProject(l.Project.Checkout)
	if p.Setup, p.Env, p.Checks = conf.Setup, conf.Env, conf.Checks; err != nil || len(p.Checks) > 0 || l.Project.Checkout == "" {
		return err
	}
	proposal, err := propose.For(ctx, l.repo())
	var steps []string
	for _, step := range proposal.Setup {
		steps = append(steps, step.Value)
	}
	if p.Setup == nil && len(steps) > 0 {
		p.Setup = &config.Setup{Run: strings.Join(steps, " && ")}
	}
	for _, c := range proposal.Checks {
		p.Checks = append(p.Checks, plan.Check{Run: c.Value})
	}
	return err
}

// verifierFor runs just the tests' own packages if they are Go's, and otherwise all of the checks, or the tests if they are scripts.
func verifierFor(hidden []git.Entry, checks []plan.Check) string {
	var packages, lines, scripts []string
	for _, e := range hidden {
		switch dir, _, inTestdata := strings.Cut("./"+e.Path, "/testdata/"); {
		case e.Object == "":
		case inTestdata:
			packages = append(packages, work.ShellWord(dir))
		case strings.HasSuffix(e.Path, "_test.go"):
			packages = append(packages, work.ShellWord("./"+path.Dir(e.Path)))
		case strings.HasSuffix(e.Path, ".sh"):
			scripts = append(scripts, "sh "+work.ShellWord("./"+e.Path))
		}
	}
	for _, c := range checks {
		lines = append(lines, "("+c.Run+")")
	}
	switch {
	case slices.ContainsFunc(hidden, func(e git.Entry) bool { return strings.HasSuffix(e.Path, "_test.go") }) && len(packages) > 0:
		return "go test " + strings.Join(slices.Compact(slices.Sorted(slices.Values(packages))), " ")
	case len(checks) == 1:
		return checks[0].Run
	case len(checks) > 1:
		return strings.Join(lines, " && ")
	}
	return strings.Join(scripts, " && ")
}

// prove refuses a verifier that could not tell a solution from none.
func (l Lab) prove(ctx context.Context, p Problem, hidden []git.Entry) error {
	for _, side := range []struct {
		when, commit string
		want         work.Outcome
	}{{"before", p.Base, work.CheckFailed}, {"after", p.Verifier.From, work.Passed}} {
		got, err := l.verify(ctx, work.Hash(p)[:12], p, hidden, l.repo(), side.commit)
		if err != nil {
			return err
		}
		if got.Setup || got.Outcome != side.want {
			return fault.New(fault.Failed, "the verifier of %s must fail before %s and pass after it, but %s it the %s\n%s",
				p.Key, git.Short(p.Verifier.From), side.when, got, work.Clip(got.Output, 2000)).Then("choose another commit, or another command or files for its verifier")
		}
	}
	return nil
}

// Template is the file that a user starts from.
func Template(root work.Identity, problems []Problem) ([]byte, error) {
	// Through JSON, whose field names are the file's.
	data, err := json.Marshal(struct {
		Problems []Problem `json:"problems"`
	}{problems})
	var node yaml.Node
	if err := cmp.Or(err, yaml.Unmarshal(data, &node)); err != nil {
		return nil, err
	}
	unstyle(&node)
	var text strings.Builder
	fmt.Fprintf(&text, `# The agent that works alone in one arm and leads the team in the other. Name its model exactly.
root: {agent: %q, model: %q}
# What the root may choose up to four children from. By default that is its own agent and model.
# children: [{agent: codex, model: NAME}]

# For each problem and each of the two arms. Every sample can use the whole budget.
samples: %d
budget: {max_tokens: 5M, timeout: %s}

`, root.Agent, root.Model, defaultSamples, defaultTimeout)
	out := yaml.NewEncoder(&text)
	out.SetIndent(2)
	err = cmp.Or(out.Encode(&node), out.Close())
	return []byte(text.String()), err
}

func unstyle(n *yaml.Node) {
	n.Style = 0
	for _, child := range n.Content {
		unstyle(child)
	}
}
