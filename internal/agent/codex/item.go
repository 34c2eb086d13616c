package codex

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"orch/internal/agent"
)

// An item is one step of a turn. Its type says which fields it has.
type item struct {
	ID, Type, Status string

	ClientID string // userMessage
	Text     string // agentMessage
	Query    string // webSearch

	Command, AggregatedOutput string // commandExecution
	ExitCode                  int

	Changes []change // fileChange

	Server, Tool string // mcpToolCall
	Arguments    json.RawMessage
	Result       struct{ Content agent.Content }
	Error        problem
}

type change struct {
	Path string
	Diff string // of an update; of any other kind, the file's text
	Kind struct {
		Type     string
		MovePath string `json:"move_path"`
	}
}

func (c change) record(sink agent.Sink) {
	switch c.Kind.Type {
	case "add":
		agent.RecordEdit(sink, "", c.Diff)
	case "delete":
		agent.RecordEdit(sink, c.Diff, "")
	default:
		agent.RecordDiff(sink, c.Diff)
	}
}

// paths lists the files that the item changes, with both ends of a move.
func (it item) paths() (paths []string) {
	for _, c := range it.Changes {
		if paths = append(paths, c.Path); c.Kind.MovePath != "" {
			paths = append(paths, c.Kind.MovePath)
		}
	}
	return paths
}

// recordStart names tools as Claude Code does, so that all transcripts read alike.
func (it item) recordStart(sink agent.Sink) {
	switch it.Type {
	case "commandExecution":
		sink.Record(agent.Tool, "Bash: "+script(it.Command))
	case "fileChange":
		sink.Record(agent.Tool, "Edit: "+strings.Join(it.paths(), ", "))
		for _, c := range it.Changes {
			c.record(sink)
		}
	case "mcpToolCall":
		sink.Record(agent.Tool, fmt.Sprintf("mcp__%s__%s: %s", it.Server, it.Tool, it.Arguments))
	}
}

func (it item) recordEnd(sink agent.Sink) {
	outcome := agent.Outcome(it.Status == "failed" || it.Status == "declined" || it.ExitCode != 0)
	switch it.Type {
	case "agentMessage":
		sink.Record(agent.Text, it.Text)
	case "commandExecution":
		output := it.AggregatedOutput
		if it.ExitCode != 0 {
			output = fmt.Sprintf("Exit code %d\n%s", it.ExitCode, output)
		}
		sink.Record(outcome, strings.TrimRight(output, "\n"))
	case "fileChange":
		sink.Record(outcome, it.Status)
	case "mcpToolCall":
		sink.Record(outcome, cmp.Or(it.Error.Message, string(it.Result.Content)))
	case "webSearch": // its query is known only now
		sink.Record(agent.Tool, "WebSearch: "+it.Query)
	case "contextCompaction":
		sink.Record(agent.Note, "the conversation was compacted")
	}
}
