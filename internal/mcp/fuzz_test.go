package mcp

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"orch/internal/api"
)

// What conform lets through, a full validator does too, once the nulls are left out.
func FuzzConform(f *testing.F) {
	f.Add([]byte(`{"summary":"Done","criteria":[{"number":1,"met":true,"evidence":null}]}`))
	f.Add([]byte(`{"summary":"Done","criteria":[ {"number":1.5}, null ]}`))
	f.Add([]byte(`{"name":"door", "prompt":"Paint", "checks":["true"], "attempts":2}`))
	f.Add([]byte(`{"question":"Which?","options":["a",7],"Question":{}}`))
	f.Add([]byte(`[]`))
	var schemas []*jsonschema.Resolved
	for _, tool := range slices.Concat(api.Tools(api.Chair, true, true), api.Tools(api.Worker, true, true)) {
		schema, err := jsonschema.ForType(tool.Op.Request, nil)
		if err != nil {
			f.Fatal(err)
		}
		dropNulls(schema)
		resolved, err := schema.Resolve(nil)
		if err != nil {
			f.Fatal(err)
		}
		schemas = append(schemas, resolved)
	}
	f.Fuzz(func(t *testing.T, args []byte) {
		var value any
		if json.Unmarshal(args, &value) != nil { // the SDK passes on only JSON
			return
		}
		deleteNulls(value)
		for _, schema := range schemas {
			if conform("", bytes.TrimSpace(args), schema.Schema()) != nil {
				continue
			}
			if err := schema.Validate(value); err != nil {
				t.Errorf("%s was let through: %v", args, err)
			}
		}
	})
}

func deleteNulls(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			deleteNulls(item)
		}
	case map[string]any:
		for key, field := range value {
			if deleteNulls(field); field == nil {
				delete(value, key)
			}
		}
	}
}
