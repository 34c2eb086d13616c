package schema_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"orch/internal/schema"
)

var update = flag.Bool("update", false, "write schema/*.json again")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFilesAreCurrent(t *testing.T) {
	for _, name := range schema.Names {
		want, err := schema.JSON(name)
		must(t, err)
		path := filepath.Join("..", "..", "schema", name+".json")
		if *update {
			must(t, os.WriteFile(path, want, 0o644))
		}
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("schema/%s.json is out of date; run `go test ./internal/schema -update`", name)
		}
	}
}

func validate(t *testing.T, name, text string) error {
	t.Helper()
	data, err := schema.JSON(name)
	must(t, err)
	var s jsonschema.Schema
	must(t, json.Unmarshal(data, &s))
	resolved, err := s.Resolve(nil)
	must(t, err)
	var value any
	must(t, yaml.Unmarshal([]byte(text), &value))
	return resolved.Validate(value)
}

func TestTheDocsExamplesAreValid(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	shown := map[string]bool{}
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
			example := string(block[1])
			if regexp.MustCompile(`\b(runs-on|uses):`).MatchString(example) { // a CI workflow
				continue
			}
			if i := slices.IndexFunc(schema.Names, func(name string) bool { return validate(t, name, example) == nil }); i >= 0 {
				shown[schema.Names[i]] = true
			} else {
				t.Errorf("no schema accepts this, in %s:\n%s", page, example)
			}
		}
	}
	if len(shown) != len(schema.Names) {
		t.Errorf("the docs show only %v", shown)
	}
}

func TestShortFormsAndMistakes(t *testing.T) {
	for _, c := range []struct {
		name, text string
		valid      bool
	}{
		{"plan", "{checks: make, tasks: [{key: 1, spec: x, needs: a, acceptance_criteria: [x, {text: y, check: z}]}]}", true},
		{"plan", "{tasks: [{key: a, sepc: x}]}", false},
		{"plan", "{tasks: [{key: a, checks: [{run: x, timout: 1m}]}]}", false},
		{"plan", "{tasks: [{key: a, promote: later}]}", false},
		{"plan", "{tasks: [a]}", false},
		{"plan", "{objective: x}", false},
		{"project", "{setup: npm ci, env: {PORT: 3000}, checks: null}", true},
		{"project", "{checks: [{timeout: 1m}]}", false},
		{"project", "{jobs: many}", false},
		{"project", "{sandbox: {enabled: false}}", false},
		{"user", "{agents: {a: {command: x, args: -y}}, gates: {max_usage: 90}}", true},
		{"user", "{agents: {a: {comand: x}}}", false},
	} {
		if err := validate(t, c.name, c.text); (err == nil) != c.valid {
			t.Errorf("%s %s: got %v", c.name, c.text, err)
		}
	}
}
