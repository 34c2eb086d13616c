package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A chair calls the tools of a live `orch mcp`, as an agent would.
type chair struct {
	*machine
	session *sdk.ClientSession
}

// asChair holds the Chair's seat while use runs.
func (r repo) asChair(use func(chair)) { r.connect([]string{"orch", "mcp"}, use) }

// connect is an MCP client of a program while use runs.
func (r repo) connect(argv []string, use func(chair)) {
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	session, err := dialMCP(ctx, r.command(ctx, argv[0], argv[1:]...))
	if err != nil {
		r.fail(fmt.Errorf("cannot connect to %s: %w", strings.Join(argv, " "), err))
		return
	}
	use(chair{r.machine, session})
	r.check(session.Close())
}

func dialMCP(ctx context.Context, server *exec.Cmd) (*sdk.ClientSession, error) {
	return sdk.NewClient(&sdk.Implementation{Name: "bench", Version: "0"}, nil).Connect(ctx, &sdk.CommandTransport{Command: server}, nil)
}

// call times a tool, which must succeed.
func (c chair) call(tool string, arguments any) outcome {
	o, err := c.try(tool, arguments)
	c.expect(err == nil, "%s: %v", o.line, err)
	return o
}

func (c chair) try(tool string, arguments any) (outcome, error) {
	o := outcome{m: c.machine, line: tool + " over MCP", began: time.Now()}
	result, err := c.session.CallTool(c.ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	o.took = time.Since(o.began)
	if err == nil {
		o.stdout, err = textOf(result)
	}
	return o, err
}

// tools names orch's own.
func (c chair) tools() (names []string) {
	for tool, err := range c.session.Tools(c.ctx, nil) {
		if c.check(err); err == nil && !strings.Contains(tool.Name, "__") {
			names = append(names, tool.Name)
		}
	}
	return names
}

func textOf(result *sdk.CallToolResult) (string, error) {
	for _, content := range result.Content {
		if text, ok := content.(*sdk.TextContent); ok {
			if result.IsError {
				return "", errors.New(text.Text)
			}
			return text.Text, nil
		}
	}
	return "", errors.New("the result has no text")
}
