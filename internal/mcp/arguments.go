package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// conform says where a value departs from its schema, in the schema's own terms. Decoding
// alone would take a missing field for its zero, and so a claim with no "met" for an unmet one.
func conform(path string, value json.RawMessage, s *jsonschema.Schema) error {
	name := cmp.Or(path, "the arguments")
	if got := typeOf(value); s.Type != "" && got != s.Type && (got != "integer" || s.Type != "number") {
		return fmt.Errorf("%s must be of type %s, not %s", name, s.Type, got)
	}
	switch s.Type {
	case "array":
		var items []json.RawMessage
		if err := json.Unmarshal(value, &items); err != nil {
			return err
		}
		for i, item := range items {
			if err := conform(fmt.Sprintf("%s[%d]", path, i), item, s.Items); err != nil {
				return err
			}
		}
	case "object":
		return conformFields(path, value, s)
	}
	return nil
}

func conformFields(path string, value json.RawMessage, s *jsonschema.Schema) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(value, &fields); err != nil {
		return err
	}
	// Models send null for what they mean to leave out.
	maps.DeleteFunc(fields, func(_ string, field json.RawMessage) bool { return typeOf(field) == "null" })
	if path != "" {
		path += "."
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		property := s.Properties[key]
		if property == nil {
			return fmt.Errorf("unknown field %.80q; the known ones are %s", path+key, strings.Join(slices.Sorted(maps.Keys(s.Properties)), ", "))
		}
		if err := conform(path+key, fields[key], property); err != nil {
			return err
		}
	}
	for _, key := range s.Required {
		if fields[key] == nil {
			return fmt.Errorf("%s is missing", path+key)
		}
	}
	return nil
}

// typeOf names the type of a value that is valid JSON, with no space before it.
func typeOf(value json.RawMessage) string {
	switch value[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	if strings.ContainsAny(string(value), ".eE") {
		return "number"
	}
	return "integer"
}
