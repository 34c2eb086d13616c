// Package guide is what a Chair is told: a short briefing in every request, and the whole guide when it asks.
package guide

import (
	_ "embed"
	"fmt"
	"strings"

	"orch/internal/api"
)

// Chair is added to a Chair's system prompt.
//
//go:embed chair.md
var Chair string

// Worker is added to the system prompt of a worker in a seat.
const Worker = "You are a worker in a git worktree of your own, supervised by orch. Your task is finished only when you have called " +
	`orch's verify_report tool. A line that starts "orch:" tells you of mail: read it with the inbox tool.`

//go:embed guide.md
var page string

// Whole returns the guide, with the tools that this binary has.
func Whole() string {
	var tools strings.Builder
	for _, tool := range api.Tools(api.Chair, true, false) {
		if !tool.Terminal { // the mail about such a worker names them
			fmt.Fprintf(&tools, "- %s: %s\n", tool.Name, tool.Text)
		}
	}
	return fmt.Sprintf(page, Chair, tools.String())
}
