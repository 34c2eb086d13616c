package work

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"orch/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

// Whatever a worker claims, only passing checks make a criterion verified or the work accepted.
func TestClaimsProveNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var job Job
		e := Evidence{Changed: []string{"a"}}
		var want []Proof
		for i := range rapid.IntRange(0, 4).Draw(t, "criteria") {
			c, proof := Criterion{Text: "c"}, Unmet
			claim := rapid.SampledFrom([]string{"met", "met", "unmet", "silent"}).Draw(t, "claim")
			if claim != "silent" {
				e.Report.Criteria = append(e.Report.Criteria, Claim{Number: i + 1, Met: claim == "met"})
			}
			switch outcome := rapid.SampledFrom([]Outcome{"no check", "not run", Passed, Passed, CheckFailed, TimedOut, CouldNotRun}).Draw(t, "outcome"); outcome {
			case "no check":
				if claim == "met" {
					proof = Claimed
				}
			case Passed:
				proof = Verified
				fallthrough
			default:
				c.Check = &Check{Run: fmt.Sprint("check ", i)}
				if outcome != "not run" {
					e.Checks = append(e.Checks, Result{Check: c.Check.Run, Outcome: outcome})
				}
			}
			job.Definition.Criteria, want = append(job.Definition.Criteria, c), append(want, proof)
		}
		projectPasses := rapid.Bool().Draw(t, "the project's check passes")
		if !projectPasses {
			e.Checks = append(e.Checks, Result{Check: "project", Outcome: CheckFailed})
		}

		v := job.Judge(e)
		if !slices.EqualFunc(v.Criteria, want, func(f Finding, p Proof) bool { return f.State == p }) {
			t.Fatalf("findings %v, want %v", v.Criteria, want)
		}
		if v.Accepted() != (projectPasses && !slices.Contains(want, Unmet)) {
			t.Fatalf("accepted is %t, with %q", v.Accepted(), v.Problem)
		}
		if missingTool := slices.ContainsFunc(e.Checks, func(r Result) bool { return r.Outcome == CouldNotRun }); v.Final != missingTool {
			t.Fatalf("final is %t, with %v", v.Final, e.Checks)
		}
	})
}

func TestHeadlineKeepsCharactersWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 10).Draw(t, "n")
		got := Headline(rapid.String().Draw(t, "text"), n)
		if !utf8.ValidString(got) || strings.Contains(got, "\n") || utf8.RuneCountInString(got) > n+2 {
			t.Fatalf("got %q", got)
		}
	})
}

func TestOutputCannotCloseItsFence(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune("```a\n"))).Draw(t, "text")
		if fence, _, _ := strings.Cut(Fenced(text), "\n"); len(fence) < 3 || strings.Contains(text, fence) {
			t.Fatalf("%q is fenced by %q", text, fence)
		}
	})
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		glob, path string
		want       bool
	}{
		{"search/**", "search/a/b.go", true},
		{"search", "search/a.go", true},
		{"./search/", "search/a.go", true},
		{"search", "searcher/a.go", false},
		{"*.md", "README.md", true},
		{"*.md", "docs/a.md", false},
		{"**/*.md", "docs/a.md", true},
	} {
		if got := Matches([]string{c.glob}, c.path); got != c.want {
			t.Errorf("%s on %s is %t", c.glob, c.path, got)
		}
	}
}
