package userfile

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"orch/internal/fault"
)

type sample struct {
	Name  string            `json:"name"`
	Count int               `json:"count"`
	Ready bool              `json:"ready"`
	Steps []step            `json:"steps"`
	Env   map[string]string `json:"env"`
}

type step struct {
	Run  string `json:"run" userfile:"short"`
	Note string `json:"note"`
}

func read(t *testing.T, name, text string) (sample, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var s sample
	err := (&File{Name: name, Code: fault.Usage, Limit: 1 << 20}).Read(path, &s)
	return s, err
}

func TestValues(t *testing.T) {
	for text, want := range map[string]sample{
		"":                                     {},
		"# nothing\n":                          {},
		"---\nname: a\n...\n":                  {Name: "a"},
		"name: a\n---\n":                       {Name: "a"},
		"name: 010\ncount: 010":                {Name: "010", Count: 10},
		"name: 1.10\nready: Yes":               {Name: "1.10", Ready: true},
		"name: true\ncount: '4'":               {Name: "true", Count: 4},
		"name: ~\ncount:\nenv: {A: null}":      {Env: map[string]string{}},
		"name: '! a #1' #2":                    {Name: "! a #1"},
		"name: a ! b # 1 remark":               {Name: "a ! b"},
		"name: |\n  ! a #1\n":                  {Name: "! a #1\n"},
		`{"count": 4.0}`:                       {Count: 4},
		"steps: a":                             {Steps: []step{{Run: "a"}}},
		"steps:\n- a\n-\n- run: b":             {Steps: []step{{Run: "a"}, {Run: "b"}}},
		"env: {a: 1, A: ''}":                   {Env: map[string]string{"a": "1", "A": ""}},
		`{"name": "\ud83d\ude00\/"}`:           {Name: "😀/"},
		`{"name": 1.10, "count": null}`:        {Name: "1.10"},
		`{"name": "null", "ready": true}`:      {Name: "null", Ready: true},
		"name: &n a\nsteps: [*n, *n]":          {Name: "a", Steps: []step{{Run: "a"}, {Run: "a"}}},
		"<<: [{name: a}, {name: b, count: 1}]": {Name: "a", Count: 1},
		"steps: [&s {run: a, note: n}, {RUN: b, <<: *s}, {<<: *s, note: ~}]": {Steps: []step{{"a", "n"}, {"b", "n"}, {"a", ""}}},
	} {
		if got, err := read(t, "f.yaml", text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct{ text, message, next string }{
		{"count: 1\nnamw: a", `line 2: unknown field "namw"`, `did you mean "name"`},
		{"colour: a", `line 1: unknown field`, "name, count, ready, steps, env"},
		{"name: a\n\nNAME: b", `line 3: "NAME" is already set on line 1`, "remove"},
		{"name: a\n---\nname: b", "line 2: a second YAML document", "---"},
		{"```yaml\nname: a\n```", "line 1: starts with a Markdown code fence", "remove"},
		{"name:\u00a0a\ncount: 1", "line 1: not valid YAML: a no-break space", "ordinary"},
		{"count: 1.5", "line 1: count must be a whole number", "3"},
		{"ready: maybe", "line 1: ready must be true or false", "true"},
		{"- a", "line 1: the file must be a set of fields", "name"},
		{"steps:\n  run: a", "line 2: steps must be a list", "- "},
		{"env: [A=1]", "line 1: env must be names with values", "name: value"},
		{"<<: a", "line 1: `<<` cannot merge", "alias"},
		{"count: 1\nname: ! grep x", "line 2: YAML takes a leading `!`", "quotes"},
		{"name: !grep x", "line 1: YAML takes a leading `!`", "quotes"},
		{"name: &a ! grep x", "line 1: YAML takes a leading `!`", "quotes"},
		{"name: 'a\u2028b'\r\nsteps: [é😀, ! b]", "YAML takes a leading `!`", "quotes"},
		{"steps:\n- ! [ -f x ]", "line 2: YAML takes a leading `!`", "quotes"},
		{"count: 1\nname: Fix #12 now", `line 2: YAML takes "#12 now" for a comment`, "quotes"},
		{"steps:\n- Fix #12\n- b", `line 2: YAML takes "#12" for a comment`, "quotes"},
		{"name: [ -f x ]", "line 1: name must be a single value", "quotes"},
		{"name: {{ x }}", "line 1: name must be a single value", "quotes"},
		{"steps:\n- Fix: the bug", `line 2: unknown field "Fix"`, "quotes"},
		{"name: Fix: the bug", "line 1: not valid YAML", "quotes"},
		{"steps:\n- run: a\n\n  note: [ -f x ] && b\n", "line 4: not valid YAML", "quotes"},
		{"steps:\n- run: a\n\n  note: \"a\" b\n", "line 4: not valid YAML", "quotes"},
		{"count: 1\nname: 'a\n\nready: no", "line 2: not valid YAML", "close"},
		{"count: 1\nsteps: [a\n\nready: no", "line 2: not valid YAML", "close"},
		{"count: 1\nname: a\n\tready: no", "line 3: not valid YAML", "spaces"},
		{"count: 1\n\nname: *a", "line 3: not valid YAML: unknown anchor", "quotes"},
		{"steps:\n- a\n- *.go", "line 3: not valid YAML", "quotes"},
		{"count: 1\nname: caf\xe9", "line 2: byte 0xE9", "UTF-8"},
		{"count: 1\nname: \x1b[0m", "line 2: holds a control character", "remove"},
		{`name: "\0"`, "line 1: name holds a NUL", "remove"},
		{"{\n\"name\": \"a\",\n\"name\": \"b\"}", `line 3: "name" is already set on line 2`, "remove"},
		{"steps: &a [*a]", "line 1: alias *a is inside its own anchor", "remove"},
		{strings.Repeat("#", 1<<20+1), "is larger than 1 MiB", "shorten"},
		{strings.Repeat("[", 100) + strings.Repeat("]", 100), "nested more than 64", "less"},
		{strings.Repeat("[", 100_000), "max depth", "bracket"},
		{bomb("[]", "[%s]"), "more than 2000000 values", "aliases"},
		{bomb("{}", "{<<: [%s]}"), "more than 2000000 values", "aliases"},
		{bomb(strings.Repeat("x", 1000), "[%s]"), "more than 2 MiB", "repeat"},
	} {
		_, err := read(t, "f.yaml", c.text)
		if !fault.Is(err, fault.Usage) {
			t.Errorf("%.60q: got %v", c.text, err)
		} else if e := fault.From(err); !strings.HasPrefix(e.Message, "f.yaml: ") || !strings.Contains(e.Message, c.message) || !strings.Contains(e.Next, c.next) {
			t.Errorf("%.60q: got %q, %q; want %q, %q", c.text, e.Message, e.Next, c.message, c.next)
		}
	}
}

// bomb expands to 10^30 copies of seed.
func bomb(seed, wrap string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "steps:\n- &a0 %s\n", seed)
	for i := range 30 {
		fmt.Fprintf(&text, "- &a%d "+wrap+"\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	return text.String()
}

func TestBrokenJSONGetsAJSONError(t *testing.T) {
	for text, line := range map[string]int{"": 1, "{\n\"name\": \"a\",\n}": 3, "{\n\"name\": \"a\nb\"}": 2, "{}\n{}": 2} {
		_, err := read(t, "f.JSON", text)
		if want := fmt.Sprintf("f.JSON: line %d: not valid JSON", line); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestHowAFileIsSavedDoesNotMatter(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			s, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
			return s
		}
	}
	want := sample{Name: "é😀\nb\n", Count: 2}
	for name, text := range map[string]string{
		"f.yaml": "name: |\n  é😀\n  b\ncount: 2\n",
		"f.json": "{\"name\": \"é😀\\nb\\n\",\n\"count\": 2}\n",
	} {
		for how, save := range map[string]func(string) string{
			"CRLF":        strings.NewReplacer("\n", "\r\n").Replace,
			"BOM":         func(s string) string { return "\uFEFF" + s },
			"UTF-16LE":    utf16(unicode.LittleEndian),
			"UTF-16BE":    utf16(unicode.BigEndian),
			"letter case": strings.NewReplacer("name", "Name", "count", "COUNT").Replace,
			"blank lines": func(s string) string { return "\n \n" + s + "\n\n" },
		} {
			if got, err := read(t, name, save(text)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s with %s: got %+v, %v", name, how, got, err)
			}
		}
	}
}
