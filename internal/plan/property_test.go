package plan

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"orch/internal/fault"
	"orch/internal/seeded"
	"orch/internal/work"
)

func TestMain(m *testing.M) { seeded.Main(m) }

// asYAML writes a plan in block style, quoting only where the library sees a need.
func asYAML(t interface{ Fatal(...any) }, p Plan) []byte {
	var tree any
	data, err := json.Marshal(p)
	if err == nil {
		err = json.Unmarshal(data, &tree)
	}
	if err == nil {
		data, err = yaml.Marshal(tree)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestYAMLAndJSONReadAlike(t *testing.T) {
	text := rapid.OneOf(
		rapid.StringMatching(`[a-z!#&*'"\[{é😀][a-z0-9 !#&*:'"\\\]}<\né😀-]{0,20}`),
		rapid.SampledFrom([]string{"010", "1.10", "null", "~", "true", "no", "1e3", "2001-01-01", "! a", "a #1"}),
	)
	check := rapid.Custom(func(t *rapid.T) Check {
		return Check{Run: text.Draw(t, "run"), Timeout: rapid.SampledFrom([]string{"", "90s"}).Draw(t, "timeout")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := Plan{Source: "plan.yaml", Objective: text.Draw(t, "objective"), Jobs: rapid.IntRange(0, MaxJobs).Draw(t, "jobs")}
		for i := range rapid.IntRange(1, 4).Draw(t, "tasks") {
			want.Tasks = append(want.Tasks, Task{
				Key: fmt.Sprint("0", i), Spec: text.Draw(t, "spec"), Command: text.Draw(t, "command"),
				Criteria: []Criterion{{text.Draw(t, "criterion"), rapid.Ptr(check, true).Draw(t, "check")}},
				Checks:   rapid.SliceOfN(check, 1, 3).Draw(t, "checks"),
				Promote:  rapid.SampledFrom([]work.Mode{"", work.Auto, work.Manual}).Draw(t, "promote"),
				ReadOnly: rapid.Bool().Draw(t, "read only"),
			})
		}
		asJSON, _ := json.Marshal(want)
		for _, data := range [][]byte{asJSON, asYAML(t, want)} {
			got, err := parseText(string(data))
			for i := range got.Tasks {
				got.Tasks[i].Line = 0
			}
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s\ngot %+v, %v\nwant %+v", data, got, err, want)
			}
		}
	})
}

func TestAGraphIsRefusedExactlyWhenItHasACycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const n = 8
		var p Plan
		for i := range n {
			p.Tasks = append(p.Tasks, Task{Key: fmt.Sprint(i), Spec: "s"})
		}
		var reaches [n][n]bool
		for range rapid.IntRange(0, 12).Draw(t, "edges") {
			from := rapid.IntRange(0, n-1).Draw(t, "from")
			to := (from + rapid.IntRange(1, n).Draw(t, "step")) % n
			p.Tasks[from].Needs = append(p.Tasks[from].Needs, fmt.Sprint(to))
			reaches[from][to] = true
		}
		cyclic := false
		for via := range n {
			for from := range n {
				for to := range n {
					reaches[from][to] = reaches[from][to] || reaches[from][via] && reaches[via][to]
				}
				cyclic = cyclic || reaches[from][from]
			}
		}
		if err := p.Validate(); (err != nil) != cyclic {
			t.Fatalf("cyclic is %v, but got %v", cyclic, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(example)
	f.Add(`{"objective":"…","tasks":[{"key":"a","title":"…","spec":"\ud83d\ude00"}]}`)
	f.Add("tasks:\n- &a {key: a, spec: ! s}\n- <<: [*a]\n  key: b\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parseText(text)
		if err != nil {
			if !fault.Is(err, fault.InvalidPlan) || fault.From(err).Next == "" {
				t.Fatalf("an error without a code or a next step: %v", err)
			}
			return
		}
		// What the hub receives must be as valid as what was read.
		sent, _ := json.Marshal(p)
		if _, err := parseText(string(sent)); err != nil {
			t.Fatal(err)
		}
	})
}
