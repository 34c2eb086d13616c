// Package mcp serves the operations of the table as MCP tools, on standard input and output.
package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"orch/internal/agent"
	"orch/internal/agent/drivers"
	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/guide"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/work"
)

// maxResultBytes is a last bound on what a tool puts in a model's context.
const maxResultBytes = 48 << 10

// server is one agent's way to the project.
type server struct {
	client *client.Client
	wake   agent.Waker // nil if the agent cannot be woken from here
	life   context.Context

	mu     sync.Mutex
	seated bool
	seat   *client.Seat // if this process holds one
}

// Serve answers one agent until it closes standard input. env is what the agent gave this process.
func Serve(ctx context.Context, c *client.Client, env proc.Env) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.Agent = true
	s := &server{client: c, wake: drivers.WakerIn(env), life: ctx, seated: c.Role == api.Worker}
	defer s.leave()
	options := &sdk.ServerOptions{}
	if c.InSeat() {
		c.UseSeatEnv()
		s.sat()
	} else if c.Role == api.Chair {
		options.Instructions = guide.Chair // no seat has briefed it
	}

	server := sdk.NewServer(&sdk.Implementation{Name: "orch", Version: "0"}, options)
	governed := (c.Role == api.Worker || c.InSeat()) && offer(ctx, c, server)
	tools := api.Tools(c.Role, c.InSeat(), governed)
	if env.Get(project.EnvLeads) != "" {
		tools = append(tools, api.Tools(api.Root, c.InSeat(), governed)...)
	}
	hasTerminal := sync.OnceValue(func() bool {
		user, _ := config.ReadUser(c.Env)
		return user.HasTerminal(c.Env)
	})
	for _, tool := range tools {
		if tool.Terminal && !hasTerminal() {
			continue
		}
		whole, err := jsonschema.ForType(tool.Op.Request, nil)
		if err != nil {
			return err
		}
		delete(whole.Properties, "grant")
		dropNulls(whole)
		described := &sdk.Tool{Name: tool.Name, Description: tool.Text, InputSchema: shown(whole, tool)}
		server.AddTool(described, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			if c.Role == api.Chair { // only at a call, since a conversation with no turn cannot be continued
				c.InConversation(drivers.ConversationOf(env, req.Params.Meta))
			}
			if err := s.sit(ctx, req.Session.InitializeParams()); err != nil {
				return failed(err), nil
			}
			return call(ctx, c, tool, whole, req.Params.Arguments), nil
		})
	}
	server.AddReceivingMiddleware(refuseOthers(c.Role))
	return server.Run(ctx, &sdk.StdioTransport{})
}

var agentClient = work.Pattern(`(?i)^(claude-code|codex|gemini-cli|qwen|opencode|codebuddy|qoder)`)

// sit takes the Chair's seat for an agent that was not opened through orch.
func (s *server) sit(ctx context.Context, hello *sdk.InitializeParams) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.seated {
		// Any other client may be a script, whose other children are the operator's.
		known := hello != nil && hello.ClientInfo != nil && agentClient().MatchString(hello.ClientInfo.Name)
		if s.seat, err = s.client.Sit(ctx, api.SeatRequest{Name: "mcp", Tools: true, Implicit: true, OfParent: known}); err == nil {
			s.sat()
		}
	}
	return err
}

func (s *server) sat() {
	if s.seated = true; s.wake != nil {
		go s.client.Wake(s.life, s.wake)
	}
}

func (s *server) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seat != nil {
		s.seat.Leave()
	}
}

// shown returns the part of a request's schema that is worth its tokens.
func shown(whole *jsonschema.Schema, tool api.Tool) *jsonschema.Schema {
	s := whole.CloneSchemas()
	for _, name := range tool.Hide {
		delete(s.Properties, name)
	}
	trim(s, tool.Bare)
	return s
}

func trim(s *jsonschema.Schema, bare bool) {
	s.AdditionalProperties = nil // a call is checked against the whole schema anyway
	if bare {
		s.Description = ""
	}
	if s.Items != nil {
		trim(s.Items, bare)
	}
	for _, property := range s.Properties {
		trim(property, bare)
	}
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

func call(ctx context.Context, c *client.Client, tool api.Tool, schema *jsonschema.Schema, args json.RawMessage) *sdk.CallToolResult {
	op := tool.Op
	if len(args) == 0 || typeOf(args) == "null" {
		args = json.RawMessage("{}")
	}
	if namesMandate(args) {
		return failed(api.ErrNotYoursToGrant())
	}
	req := reflect.New(op.Request)
	if err := cmp.Or(conform("", args, schema), json.Unmarshal(args, req.Interface())); err != nil {
		return failed(fault.New(fault.Usage, "bad arguments: %v", err).Then("call %s again, as its schema says", tool.Name))
	}
	data, err := c.Do(ctx, op, "", req.Elem().Interface())
	if err != nil {
		return failed(err)
	}
	result := reflect.New(op.Result).Interface()
	if err := json.Unmarshal(data, result); err != nil {
		return failed(err)
	}
	if receipt, ok := result.(*api.CallReceipt); ok {
		return outcome(*receipt)
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: compact(op, result)}}, IsError: api.Failure(result) != nil}
}

// compact is a result in as few tokens as it can be. Mail has its own bounds, and no word of it is ever cut.
func compact(op *api.Info, result any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(result) // it has just been decoded
	text := strings.TrimSpace(out.String())
	if len(text) <= maxResultBytes || op == api.ReadInbox.Info || op == api.Ask.Info {
		return text
	}
	return "This is too long, so its middle is left out. orch's command line prints all of it.\n" + work.Clip(text, maxResultBytes)
}

func failed(err error) *sdk.CallToolResult {
	failure := fault.From(err)
	text := failure.Message
	if failure.Next != "" {
		text += "\nNext: " + failure.Next
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: true}
}
