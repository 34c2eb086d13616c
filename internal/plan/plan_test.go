package plan

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"orch/internal/fault"
	"orch/internal/userfile"
	"orch/internal/work"
)

const example = `objective: Add search
target: main
jobs: 4
checks: [go test ./...]
promote: Auto
tasks:
  - key: 修复登录
    spec: Index the notes.
    scope: "search/**"
    acceptance_criteria:
      - Documented
      - text: Finds accents
        check: {run: go test, timeout: 90s}
    timeout: 30m
  - key: a/b
    needs: [修复登录, 修复登录]
    command: gofmt -w .
    promote: MANUAL
`

func parseText(text string) (Plan, error) {
	return parse(&userfile.File{Name: "plan.yaml", Code: fault.InvalidPlan, Limit: MaxBytes}, text)
}

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plan.yaml")
	if _, err := Read(path); !fault.Is(err, fault.InvalidPlan) {
		t.Errorf("a missing file: got %v", err)
	}
	if err := os.WriteFile(path, []byte(example), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := Read(path)
	want := Plan{
		Objective: "Add search", Target: "main", Jobs: 4, Checks: []Check{{Run: "go test ./..."}}, Promote: work.Auto, Source: path,
		Tasks: []Task{{
			Key: "修复登录", Spec: "Index the notes.", Scope: []string{"search/**"}, Timeout: "30m", Line: 7,
			Criteria: []Criterion{{Text: "Documented"}, {"Finds accents", &Check{Run: "go test", Timeout: "90s"}}},
		}, {Key: "a/b", Needs: []string{"修复登录"}, Command: "gofmt -w .", Promote: work.Manual, Line: 15}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
	}
	if def := got.Tasks[0].Definition(); def.Timeout != 30*time.Minute || def.Criteria[1].Check.Timeout != 90*time.Second {
		t.Errorf("got %+v", def)
	}
	if got.Tasks[1].Definition().Timeout != work.DefaultTimeout || got.Checks[0].Resolve().Timeout != work.DefaultCheckTimeout {
		t.Error("the default timeouts are not filled in")
	}
}

func TestErrors(t *testing.T) {
	const task = "tasks:\n- key: a\n  spec: s\n  "
	for _, c := range []struct{ text, message, next string }{
		{"", "the plan has no tasks", "tasks"},
		{"jobs: 0\n" + task, "line 1: jobs must be from 1 to 256", "default"},
		{"jobs: 257\n" + task, "line 1: jobs must be", "default"},
		{"target: a..b\n" + task, "line 1: target", "letters"},
		{"checks: [ -f x ]\n" + task, "line 1: the line to run starts with an option", "quotes"},
		{"tasks:\n- spec: s", "line 2: the task has no key", "key"},
		{"tasks:\n- key: a\n  spec: ' '", `line 2: task "a" has no spec or command`, "spec"},
		{"tasks:\n- spec: s\n  key: ..", "line 3: key", "letters"},
		{"tasks:\n- spec: s\n  key: a b", "line 3: key", "letters"},
		{"tasks:\n- spec: s\n  key: -x", "line 3: key", "letters"},
		{"tasks:\n- spec: s\n  key: a\u00a0b", "line 3: key", "letters"},
		{"tasks:\n- spec: s\n  key: " + strings.Repeat("k", 101), "line 3: key", "shorten"},
		{task + "attempts: 0", "line 4: attempts must be from 1 to 100", "default"},
		{task + "command: ''", "line 4: command is blank", "shell"},
		{task + "command: ! grep x", "line 4: YAML takes", "quotes"},
		{task + "command: " + strings.Repeat("x", MaxShellBytes+1), "line 4: command is longer than 100 KiB", "script"},
		{task + "agent: claude\n  command: x", `line 4: task "a" has both`, "remove"},
		{task + "timeout: 30", "line 4: timeout", "90s"},
		{task + "timeout: -1s", "line 4: timeout", "90s"},
		{task + "promote: never", "line 4: promote", "auto or manual"},
		{task + "scope:\n  - ok\n  - ../x", `line 6: scope "../x" is not inside`, "root"},
		{task + "scope: a/**, b/**", "line 4: scope", "by itself"},
		{task + "scope: /etc", "line 4: scope", "root"},
		{task + "scope: 'a['", "line 4: scope", "close"},
		{task + "scope: '!a'", "line 4: scope", "include"},
		{task + "checks:\n  - timeout: 1s", "line 5: the line to run is blank", "shell"},
		{task + "checks: [" + strings.Repeat("x,", 201) + "]", "line 4: there are more than 200 checks", "script"},
		{task + "acceptance_criteria: [" + strings.Repeat("x,", 201) + "]", "line 4: there are more than 200 criteria", "split"},
		{task + "acceptance_criteria:\n  - Fix: the bug", "line 5: unknown field", "quotes"},
		{task + "acceptance_criteria:\n  - Check: it works", "line 5: criterion 1 has no text", "quotes"},
		{task + "acceptance_criteria:\n  - text: t\n    check: [ -f x ]", "line 6: check must be a single value", "quotes"},
		{task + "need: b", "line 4: unknown field", `"needs"`},
		{task + "line: 1", "line 4: unknown field", "the fields here"},
		{task + "needs: a", `line 4: task "a" needs itself`, "remove"},
		{task + "\n- {key: a, spec: s}", `line 5: key "a" is already used on line 2`, "own key"},
		{task + "needs: Index\n- {key: index, spec: s}", `line 4: task "a" needs "Index", which`, `did you mean "index"`},
		{task + "needs: b\n- {key: b, spec: s, needs: c}\n- {key: c, spec: s, needs: b}", "line 5: tasks need each other in a cycle: b -> c -> b", "remove"},
		{"tasks:\n" + strings.Repeat("- {}\n", MaxTasks+1), "line 10002: the plan has 10001 tasks", "split"},
	} {
		_, err := parseText(c.text)
		if !fault.Is(err, fault.InvalidPlan) {
			t.Errorf("%.80q: got %v", c.text, err)
		} else if e := fault.From(err); !strings.HasPrefix(e.Message, "plan.yaml: "+c.message) || !strings.Contains(e.Next, c.next) {
			t.Errorf("%.80q: got %q, %q; want %q, %q", c.text, e.Message, e.Next, c.message, c.next)
		}
	}
}

func TestValidateWithoutAFile(t *testing.T) {
	if err := (Task{Key: "a", Spec: "s", Command: "c", Needs: []string{"elsewhere"}}).Validate(); err != nil {
		t.Error(err)
	}
	for _, task := range []Task{
		{Key: "a", Spec: "\x00"},
		{Key: "a\xff", Spec: "s"},
		{Key: "a", Spec: "s", Attempts: -1},
		{Key: "a", Spec: "s", Checks: []Check{{}}},
	} {
		if err := task.Validate(); !fault.Is(err, fault.Usage) {
			t.Errorf("%+v: got %v", task, err)
		}
		if err := (Plan{Tasks: []Task{task}}).Validate(); !fault.Is(err, fault.InvalidPlan) || !strings.HasPrefix(err.Error(), "task 1, ") {
			t.Errorf("%+v in a plan: got %v", task, err)
		}
	}
}

// chain is the most tasks that a plan may have, each needing the next.
func chain(spec string) Plan {
	p := Plan{Tasks: make([]Task, MaxTasks)}
	for i := range p.Tasks {
		p.Tasks[i] = Task{Key: fmt.Sprint("t", i), Spec: spec, Needs: []string{fmt.Sprint("t", i+1)}}
	}
	p.Tasks[MaxTasks-1].Needs = nil
	return p
}

func TestLongChain(t *testing.T) {
	p := chain("s")
	if err := p.Validate(); err != nil {
		t.Fatal(err)
	}
	p.Tasks[MaxTasks-1].Needs = []string{"t0"}
	if err := p.Validate(); err == nil || !strings.HasSuffix(err.Error(), "t5 -> (9989 more) -> t9995 -> t9996 -> t9997 -> t9998 -> t9999 -> t0") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkReadLargest(b *testing.B) {
	p := chain(strings.Repeat("Do this. ", 179))
	asJSON, _ := json.Marshal(p)
	for name, data := range map[string][]byte{"plan.json": asJSON, "plan.yaml": asYAML(b, p)} {
		path := filepath.Join(b.TempDir(), name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			b.Fatal(err)
		}
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if _, err := Read(path); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
