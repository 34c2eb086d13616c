package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/fault"
	"orch/internal/work"
)

// maxToolName leaves room for an agent's own prefix within the 64 characters that models' APIs allow.
const maxToolName = 64 - len("mcp__orch__")

// toolName is what an agent calls an outside tool. None of orch's own has two underscores in a row.
func toolName(name string) string {
	server, tool, _ := strings.Cut(name, ".")
	if short := server + "__" + tool; len(short) <= maxToolName && !strings.Contains(server+"_", "__") {
		return short
	}
	digest := fmt.Sprintf("__%x", sha256.Sum256([]byte(name)))[:10]
	return (server + "_" + tool)[:min(len(name), maxToolName-len(digest))] + digest
}

// offer adds the outside tools of the agent's Mandate, and reports whether it has any. With no hub to ask, it has none.
func offer(ctx context.Context, c *client.Client, server *sdk.Server) bool {
	offers, _ := client.Call(ctx, c, api.ListOffers, "", api.OffersRequest{})
	for _, o := range offers.Tools {
		if o.Approval {
			o.Description += "\n(Each call needs the user's approval.)"
		}
		described := &sdk.Tool{Name: toolName(o.Name), Description: o.Description, InputSchema: o.Schema, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: o.ReadOnly}}
		addOutside(server, described, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			receipt, err := client.Call(ctx, c, api.CallTool, "", api.ToolRequest{Tool: o.Name, Arguments: req.Params.Arguments})
			if err != nil {
				return failed(err), nil
			}
			return outcome(receipt), nil
		})
	}
	return len(offers.Tools) > 0
}

// addOutside leaves out a tool whose schema MCP forbids, as for a misplaced x-mcp-header. The SDK says so only by a panic.
func addOutside(server *sdk.Server, tool *sdk.Tool, handler sdk.ToolHandler) {
	defer func() {
		if flaw := recover(); flaw != nil {
			log.Printf("the tool %s is left out: %v", tool.Name, flaw)
		}
	}()
	server.AddTool(tool, handler)
}

// outcome is the server's own answer if there is one, and otherwise says what the agent can do.
func outcome(r api.CallReceipt) *sdk.CallToolResult {
	var answer sdk.CallToolResult
	answered := r.State == work.CallExecuted || r.State == work.CallRejected
	if answered && json.Unmarshal(r.Result, &answer) == nil && (len(answer.Content) > 0 || answer.StructuredContent != nil) {
		return &answer
	}
	problem := r.Problem()
	switch {
	case problem == nil:
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: strings.TrimSpace("The call was executed. " + r.Text)}}}
	case problem.Code == fault.NeedsPerson && r.Approval == work.ApprovalPending:
		problem = problem.Then("do not make it again. Go on with other work, or end your turn: orch tells you of their decision, and then call_resume sends it")
	case problem.Code == fault.NeedsPerson:
		problem = problem.Then("it is approved, so send it with call_resume")
	}
	return failed(problem)
}

// namesMandate reports whether a model's arguments try to choose a Mandate or a limit.
func namesMandate(args json.RawMessage) bool {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(args, &fields)
	for key := range fields {
		key = strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(key))
		if key == "grant" || key == "taskbinding" || strings.HasPrefix(key, "mandate") || key == "maxcost" || key == "maxtokens" || key == "maxwritecalls" {
			return true
		}
	}
	return false
}
