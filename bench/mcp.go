package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"orch/internal/api"
	"orch/internal/work"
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
	client := sdk.NewClient(&sdk.Implementation{Name: "bench", Version: "0"}, nil)
	session, err := client.Connect(ctx, &sdk.CommandTransport{Command: r.command(ctx, argv[0], argv[1:]...)}, nil)
	if err != nil {
		r.fail(fmt.Errorf("cannot connect to %s: %w", strings.Join(argv, " "), err))
		return
	}
	use(chair{r.machine, session})
	r.check(session.Close())
}

// call times a tool, which must succeed.
func (c chair) call(tool string, arguments any) outcome {
	o := outcome{m: c.machine, line: tool + " over MCP", began: time.Now()}
	result, err := c.session.CallTool(c.ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	o.took = time.Since(o.began)
	if err == nil {
		o.stdout, err = textOf(result)
	}
	c.expect(err == nil, "%s: %v", o.line, err)
	return o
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

// status times the status of a Run whose usual tasks are accepted.
func (c chair) status() time.Duration {
	o := c.call("status", api.None{})
	c.expect(allAccepted(o), "%s gave %s", o.line, o.stdout)
	return o.took
}

func allAccepted(status outcome) bool {
	tasks := decode[api.Overview](status).Tasks
	return len(tasks) == usualTasks && !slices.ContainsFunc(tasks, func(t api.TaskLine) bool { return t.State != work.Accepted })
}
