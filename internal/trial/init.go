package trial

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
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
	trailer    = work.Pattern(`(?mi)^(signed-off-by|co-authored-by|reviewed-by|change-id): .*\n?`)
	mergeLine  = work.Pattern(`^Merge .*`)
	pytest     = work.Pattern(`^[\w ./-]*\bpytest( -[\w=-]+)*$`)
	pyTestFile = work.Pattern(`(^|/)(test_[^/]*|[^/]*_test)\.py$`)
	// unprintable matches what JSON may hold as it is, and YAML only as an escape.
	unprintable = work.Pattern(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)
)

// Choices are what the user says of a problem, in place of what orch would find.
type Choices struct {
	Files     []string
	Run, Task string
	Setup     *string // "" for none
}

// FromCommits makes a problem of each commit that the revisions name.
func (l Lab) FromCommits(ctx context.Context, revs []string, c Choices, starting func(rev string)) (problems []Problem, err error) {
	err = l.onBench(work.Hash(revs)[:12], func(b bench) error {
		for _, rev := range revs {
			commit, err := l.commit(ctx, rev)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(problems, func(p Problem) bool { return p.Verifier.From == commit }) {
				continue
			}
			starting(rev)
			p, err := b.fromCommit(ctx, commit, c)
			if problems = append(problems, p); err != nil {
				return err
			}
		}
		return nil
	})
	return problems, err
}

// fromCommit takes a commit's parent for the base, its message for the task, and its tests for the verifier.
// It proves that the verifier fails before the commit and passes after.
func (b bench) fromCommit(ctx context.Context, commit string, c Choices) (p Problem, err error) {
	parents, err := b.repo().Parents(ctx, commit)
	if err == nil && len(parents) == 0 {
		err = fault.New(fault.Usage, "%s has no parent here to start from", git.Short(commit)).Then("name a later commit, or fetch more history")
	}
	if err != nil {
		return p, err
	}
	task, err := b.task(ctx, commit, parents)
	changes, diffErr := b.repo().Diff(ctx, parents[0], commit)
	if err := cmp.Or(err, diffErr); err != nil {
		return p, err
	}
	if len(c.Files) == 0 {
		c.Files = git.Paths(slices.DeleteFunc(changes, func(c git.Change) bool { return c.Submodule || !testFile().MatchString(c.Path) }))
	}
	p = Problem{Key: git.Short(commit), Base: parents[0], Task: cmp.Or(strings.TrimSpace(c.Task), task), Verifier: Verifier{From: commit, Files: c.Files}}
	switch {
	case len(c.Files) == 0:
		return p, fault.New(fault.Usage, "%s changes no file that looks like a test", p.Key).Then("name a commit that has tests, or name them with --file")
	case p.Task == "":
		return p, fault.New(fault.Usage, "%s has no message to make a task of", p.Key).Then("say what is to be done with --prompt TEXT")
	}
	if err := b.addSettings(ctx, &p); err != nil {
		return p, err
	}
	if c.Setup != nil {
		if p.Setup = nil; strings.TrimSpace(*c.Setup) != "" {
			p.Setup = &config.Setup{Run: *c.Setup}
		}
	}
	hidden, err := b.resolve(ctx, &p)
	if p.Verifier.Run = cmp.Or(c.Run, verifierFor(hidden, p.Checks, func(e git.Entry) string {
		text, _ := b.repo().Blob(ctx, e.Object) // one that cannot be read fails the proof
		return text
	})); err == nil && p.Verifier.Run == "" {
		err = fault.New(fault.Usage, "orch cannot tell how to run %s", work.List(c.Files)).Then("say how with --check SHELL")
	}
	if err != nil {
		return p, err
	}
	return p, examiner{b, p, hidden}.prove(ctx)
}

// task is a commit's message. A merge's own says little, so those of the commits that it brings in follow.
func (l Lab) task(ctx context.Context, commit string, parents []string) (string, error) {
	message, err := l.repo().Message(ctx, commit)
	messages := []string{message}
	if err == nil && len(parents) > 1 {
		messages, err = l.repo().Messages(ctx, parents[0], commit)
		messages = slices.Insert(messages, 0, mergeLine().ReplaceAllString(message, ""))
	}
	for i := range messages {
		messages[i] = strings.TrimSpace(trailer().ReplaceAllString(messages[i], ""))
	}
	return strings.TrimSpace(strings.Join(slices.Compact(messages), "\n\n")), err
}

// addSettings takes the set-up and checks of the base's own orch.yaml, or failing those what `orch init` would propose there.
// Today's could need files that the base lacks, or name the hidden ones.
func (b bench) addSettings(ctx context.Context, p *Problem) error {
	s := &stage{Repo: git.Repo{Dir: filepath.Join(b.folder, "base"), Env: b.Env}}
	tree, err := s.fill(ctx, b.repo(), p.Base)
	if err == nil {
		err = s.commit(ctx, tree)
	}
	if err == nil {
		err = s.Unhooked().With("GIT_LFS_SKIP_SMUDGE=1").Checkout(ctx, "", s.base)
	}
	if err != nil {
		return err
	}
	conf, _ := config.ReadProject(s.Dir) // history cannot be mended, so one that is not valid counts as none
	if p.Setup, p.Env, p.Checks = conf.Setup, conf.Env, conf.Checks; len(p.Checks) > 0 {
		return nil
	}
	proposal, err := propose.For(ctx, s.Repo)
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

// verifierFor names the tests to their runner if that is Go's or pytest. Otherwise it runs all of the checks or, with none, the tests that are scripts.
func verifierFor(hidden []git.Entry, checks []plan.Check, read func(git.Entry) string) string {
	var packages, python, scripts, lines []string
	for _, e := range hidden {
		word := work.ShellWord("./" + e.Path)
		switch dir, _, inTestdata := strings.Cut("./"+e.Path, "/testdata/"); {
		case e.Object == "":
		case inTestdata:
			packages = append(packages, work.ShellWord(dir))
		case strings.HasSuffix(e.Path, "_test.go"):
			packages = append(packages, work.ShellWord("./"+path.Dir(e.Path)))
		case pyTestFile().MatchString(e.Path):
			python = append(python, word)
		case strings.HasSuffix(e.Path, ".sh"), strings.HasSuffix(e.Path, ".bash"):
			scripts = append(scripts, interpreter(read(e))+" "+word)
		}
	}
	for _, c := range checks {
		lines = append(lines, "("+c.Run+")")
	}
	switch runner := slices.IndexFunc(checks, func(c plan.Check) bool { return pytest().MatchString(c.Run) }); {
	case slices.ContainsFunc(hidden, func(e git.Entry) bool { return strings.HasSuffix(e.Path, "_test.go") }) && len(packages) > 0:
		return "go test " + strings.Join(slices.Compact(slices.Sorted(slices.Values(packages))), " ")
	case runner >= 0 && len(python) > 0:
		return checks[runner].Run + " " + strings.Join(python, " ")
	case len(checks) == 1:
		return checks[0].Run
	case len(checks) > 1:
		return strings.Join(lines, " && ")
	}
	return strings.Join(scripts, " && ")
}

// interpreter is the command that a script's first line asks for.
func interpreter(script string) string {
	line, _, _ := strings.Cut(script, "\n")
	line, ok := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	if !ok || len(words) == 0 {
		return "sh"
	}
	for i := range words {
		words[i] = work.ShellWord(words[i])
	}
	return strings.Join(words, " ")
}

// Template is the file that a user starts from.
func Template(root work.Identity, problems []Problem) ([]byte, error) {
	// Through JSON, whose field names are the file's.
	data, err := json.Marshal(struct {
		Problems []Problem `json:"problems"`
	}{problems})
	data = unprintable().ReplaceAllFunc(data, func(char []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(char)[0]) })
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
