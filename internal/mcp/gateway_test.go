package mcp

import (
	"encoding/json"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestAForbiddenSchemaCostsOnlyItsTool(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "orch"}, nil)
	addOutside(server, &sdk.Tool{Name: "bad", InputSchema: json.RawMessage(`{"type":"object","properties":{"a":{"type":"array","x-mcp-header":"A"}}}`)}, nil)
	addOutside(server, &sdk.Tool{Name: "good", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	ours, theirs := sdk.NewInMemoryTransports()
	if _, err := server.Connect(t.Context(), ours, nil); err != nil {
		t.Fatal(err)
	}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "agent"}, nil).Connect(t.Context(), theirs, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 1 || list.Tools[0].Name != "good" {
		t.Errorf("listed %+v, %v", list, err)
	}
}
