// Package schema describes the files that users write as JSON Schemas, for editors.
package schema

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"orch/internal/config"
	"orch/internal/plan"
	"orch/internal/trial"
	"orch/internal/work"
)

// Names are the kinds of file that have a schema.
var Names = []string{"plan", "project", "user", "trial"}

var files = map[string]struct {
	title string
	shape reflect.Type
}{
	"plan":    {"An orch plan", reflect.TypeFor[plan.Plan]()},
	"project": {"A project's orch.yaml", reflect.TypeFor[config.Project]()},
	"trial":   {"An orch trial", reflect.TypeFor[trial.File]()},
	"user":    {"A user's orch/config.yaml", reflect.TypeFor[config.UserFile]()},
}

// required are the fields that validation asks for. Their tags cannot say so, since flags and tools fill some in.
var required = map[reflect.Type][]string{
	reflect.TypeFor[plan.Plan](): {"tasks"},
	reflect.TypeFor[plan.Task](): {"key"},
}

// JSON returns the schema of one of Names.
func JSON(name string) ([]byte, error) {
	s := of(files[name].shape)
	s.Schema, s.Title = "http://json-schema.org/draft-07/schema#", files[name].title // the draft that editors know best
	data, err := json.MarshalIndent(s, "", "  ")
	return append(data, '\n'), err
}

// scalars may all stand for text, as in `PORT: 3000`.
var scalars = []string{"string", "number", "boolean"}

// of follows userfile's rules, which accept more than jsonschema.For would: the short forms, and null for unset.
// A short form is one more type of the same schema and not an anyOf, so that editors' errors name the wrong field.
func of(t reflect.Type) *jsonschema.Schema {
	s := &jsonschema.Schema{}
	switch t.Kind() {
	case reflect.Pointer:
		return of(t.Elem())
	case reflect.Struct:
		s = ofStruct(t)
	case reflect.Map:
		s.Types, s.AdditionalProperties = []string{"object"}, of(t.Elem())
	case reflect.Slice:
		if s.Types, s.Items = []string{"array"}, of(t.Elem()); takesScalar(t.Elem()) {
			s.Types = append(s.Types, scalars...)
		}
	case reflect.Int:
		s.Types = []string{"integer"}
	case reflect.Bool:
		s.Types = []string{"boolean"}
	default:
		s.Types = append(s.Types, scalars...)
	}
	if t == reflect.TypeFor[work.Mode]() {
		s.Enum = []any{string(work.Auto), string(work.Manual), nil}
	}
	if t == reflect.TypeFor[work.Landing]() {
		s.Enum = []any{string(work.AsMerge), string(work.AsSquash), nil}
	}
	s.Types = append(s.Types, "null")
	return s
}

func ofStruct(t reflect.Type) *jsonschema.Schema {
	s := &jsonschema.Schema{
		Types: []string{"object"}, Properties: map[string]*jsonschema.Schema{}, Required: required[t],
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		s.Properties[name], s.PropertyOrder = of(field.Type), append(s.PropertyOrder, name)
		s.Properties[name].Description = field.Tag.Get("jsonschema")
		if field.Tag.Get("userfile") == "short" {
			s.Types, s.Required = append(s.Types, scalars...), []string{name}
		}
	}
	return s
}

func takesScalar(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return true
	}
	for field := range t.Fields() {
		if field.Tag.Get("userfile") == "short" {
			return true
		}
	}
	return false
}
