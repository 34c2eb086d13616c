package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"orch/internal/api"
	"orch/internal/work"
)

// statusOverMCP starts `orch mcp`, and returns a side that calls its status tool as an agent would.
func (r repo) statusOverMCP() (status side, hangUp func()) {
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	client := sdk.NewClient(&sdk.Implementation{Name: "bench", Version: "0"}, nil)
	session, err := client.Connect(ctx, &sdk.CommandTransport{Command: r.command(ctx, "orch", "mcp")}, nil)
	if err != nil {
		r.fail(fmt.Errorf("cannot connect to orch mcp: %w", err))
		return nil, cancel
	}
	status = func() time.Duration {
		began := time.Now()
		result, err := session.CallTool(ctx, &sdk.CallToolParams{Name: api.GetStatus.Name})
		took := time.Since(began)
		var got api.Status
		if err == nil {
			got, err = readStatus(result)
		}
		r.expect(err == nil, "status over MCP: %v", err)
		r.expectTasks(got, usualTasks, work.Accepted)
		return took
	}
	return status, func() {
		r.check(session.Close())
		cancel()
	}
}

func readStatus(result *sdk.CallToolResult) (status api.Status, err error) {
	for _, content := range result.Content {
		if text, ok := content.(*sdk.TextContent); ok {
			if result.IsError {
				return status, errors.New(text.Text)
			}
			err = json.Unmarshal([]byte(text.Text), &status)
			return status, err
		}
	}
	return status, errors.New("the result has no text")
}
