package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"orch/bench/footprint"
)

// contextShare measures what orch costs in every request of a model.
func contextShare(m *machine) table {
	t := table{
		title: "Context",
		note: "What orch hands a script in Claude Code's place: the JSON of each tool in `tools/list`, and the briefing " +
			"with the MCP server's instructions. A task's own prompt is not counted. Tokens are bytes ÷ 4.",
		header: []string{"Who", "Tools", "Tools (bytes)", "Briefing (bytes)", "Tokens", "Target", "Met"},
	}
	r := m.smallRepo()
	ctx, cancel := context.WithTimeout(m.ctx, patience)
	defer cancel()
	scratch, err := os.MkdirTemp(m.shared(), "footprint")
	if m.check(err); !m.ok() {
		return t
	}
	all, err := footprint.Measure(func(args ...string) *exec.Cmd { return r.command(ctx, "orch", args...) }, scratch)
	m.check(err)
	for _, f := range all {
		t.add(f.Who, strconv.Itoa(f.Tools), strconv.Itoa(f.ToolBytes), strconv.Itoa(f.BriefingBytes), strconv.Itoa(f.Tokens()),
			fmt.Sprintf("at most %d", f.Budget), met(f.Tokens() <= f.Budget))
	}
	return t
}
