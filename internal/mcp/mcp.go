// Package mcp serves the operations of the table as MCP tools, on standard input and output.
package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/fault"
)

// Serve answers one agent until it closes standard input.
func Serve(ctx context.Context, c *client.Client) error {
	server := sdk.NewServer(&sdk.Implementation{Name: "orch", Version: "0"}, nil)
	for _, op := range api.Table() {
		if op.ToolFor != c.Role {
			continue
		}
		schema, err := jsonschema.ForType(op.Request, nil)
		if err != nil {
			return err
		}
		dropNulls(schema)
		tool := &sdk.Tool{Name: op.Name, Description: op.Tool, InputSchema: schema}
		if op.Effect == api.Reads {
			tool.Annotations = &sdk.ToolAnnotations{ReadOnlyHint: true}
		}
		server.AddTool(tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return call(ctx, c, op, schema, req.Params.Arguments), nil
		})
	}
	server.AddReceivingMiddleware(refuseOthers(c.Role))
	return server.Run(ctx, &sdk.StdioTransport{})
}

// dropNulls makes lists plain arrays. A model gains nothing from being told that it may send null.
func dropNulls(s *jsonschema.Schema) {
	if slices.Equal(s.Types, []string{"null", "array"}) {
		s.Type, s.Types = "array", nil
		dropNulls(s.Items)
	}
	for _, property := range s.Properties {
		dropNulls(property)
	}
}

// refuseOthers answers a call to another role's tool with the refusal, which says
// what to do instead, where the SDK would say that there is no such tool.
func refuseOthers(role api.Role) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if call, ok := req.(*sdk.CallToolRequest); ok && call.Params != nil {
				for _, op := range api.Table() {
					if err := op.Permit(role); err != nil && op.Name == call.Params.Name {
						return failed(err), nil
					}
				}
			}
			return next(ctx, method, req)
		}
	}
}

func call(ctx context.Context, c *client.Client, op *api.Info, schema *jsonschema.Schema, args json.RawMessage) *sdk.CallToolResult {
	if len(args) == 0 || typeOf(args) == "null" {
		args = json.RawMessage("{}")
	}
	req := reflect.New(op.Request)
	if err := cmp.Or(conform("", args, schema), json.Unmarshal(args, req.Interface())); err != nil {
		return failed(fault.New(fault.Usage, "bad arguments: %v", err).Then("call %s again, as its schema says", op.Name))
	}
	data, err := c.Do(ctx, op, "", req.Elem().Interface())
	if err != nil {
		return failed(err)
	}
	result := reflect.New(op.Result).Interface()
	if err := json.Unmarshal(data, result); err != nil {
		return failed(err)
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(data)}}, IsError: api.Failure(result) != nil}
}

func failed(err error) *sdk.CallToolResult {
	failure := fault.From(err)
	text := failure.Message
	if failure.Next != "" {
		text += "\nNext: " + failure.Next
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: true}
}
