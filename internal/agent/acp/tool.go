package acp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/agent"
	"orch/internal/work"
)

// A toolCall is all that the agent has said of one. Each frame replaces the fields that it has.
type toolCall struct {
	ToolCallID, Kind, Status, Title, Name string

	RawInput, RawOutput, Content, Locations json.RawMessage

	// The protocol's own name for a tool is optional, and agents give it here.
	Meta struct {
		Qwen      string `json:"toolName"`
		CodeBuddy string `json:"codebuddy.ai/toolName"`
		Gemini    struct {
			MCP struct {
				Server string `json:"server_name"`
				Tool   string `json:"tool_name"`
			}
		} `json:"gemini-cli"`
	} `json:"_meta"`

	diffs             []content // the latest, which a frame with the result may not repeat
	announced, closed bool
}

// input has the names that agents commonly give to their tools' arguments.
type input struct {
	Command                 json.RawMessage
	Cwd, Workdir, Directory string
	FilePath                string `json:"file_path"`
	NotebookPath            string `json:"notebook_path"`
}

func (c *toolCall) input() (in input) {
	agent.Decode(c.RawInput, &in)
	return in
}

type content struct {
	Type, Path       string
	OldText, NewText string // of a diff
	Content          block
}

func (c *toolCall) content() (all []content) {
	agent.Decode(c.Content, &all)
	return all
}

// recordEdit uses the protocol's diffs or, from an agent that gives none, the usual names of an edit's arguments.
func (c *toolCall) recordEdit(sink agent.Sink) {
	for _, part := range c.diffs {
		agent.RecordEdit(sink, part.OldText, part.NewText)
	}
	if len(c.diffs) == 0 && c.edits() {
		agent.RecordEditCall(sink, c.RawInput)
	}
}

func (c *toolCall) name() string {
	if mcp := c.Meta.Gemini.MCP; mcp.Server != "" {
		return "mcp__" + mcp.Server + "__" + mcp.Tool
	}
	return cmp.Or(c.Meta.Qwen, c.Meta.CodeBuddy, c.Name)
}

// runs and edits also know the usual names, since a permission request can come before its call has a kind.
func (c *toolCall) runs() bool { return c.Kind == "execute" || c.name() == "Bash" }

func (c *toolCall) edits() bool {
	return slices.Contains([]string{"edit", "delete", "move"}, c.Kind) || slices.Contains([]string{"Write", "Edit", "MultiEdit", "NotebookEdit"}, c.name())
}

// command is a line of shell. An agent that gives no input has it as the title.
func (c *toolCall) command() string {
	var line string
	var argv []string
	raw := c.input().Command
	if agent.Decode(raw, &line); json.Unmarshal(raw, &argv) == nil {
		for _, word := range argv {
			line = strings.TrimSpace(line + " " + work.ShellWord(word))
		}
	}
	return cmp.Or(line, c.Title)
}

func (c *toolCall) dir(tree string) string {
	in := c.input()
	dir := cmp.Or(in.Workdir, in.Directory, in.Cwd)
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(tree, dir)
}

// paths lists each file that the call names, anywhere.
func (c *toolCall) paths() []string {
	var places []content
	agent.Decode(c.Locations, &places)
	in := c.input()
	paths := []string{in.FilePath, in.NotebookPath}
	for _, place := range append(places, c.content()...) {
		paths = append(paths, place.Path)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

// String names tools as Claude Code does, so that all transcripts read alike. prefix is the agent's for orch's tools.
func (c *toolCall) String(prefix string) string {
	name := cmp.Or(c.name(), c.Title, "Tool")
	if tool, ours := strings.CutPrefix(name, prefix); ours && prefix != "" {
		name = "mcp__" + agent.ServerName + "__" + tool
	}
	paths := strings.Join(c.paths(), ", ")
	switch {
	case c.runs():
		return "Bash: " + c.command()
	case c.edits():
		return "Edit: " + paths
	case c.Kind == "read" && paths != "":
		return "Read: " + paths
	case c.RawInput == nil && name == c.Title:
		return name
	}
	return name + ": " + cmp.Or(string(c.RawInput), c.Title)
}

// outcome reads a finished call. Some agents call a command completed whatever its exit status.
func (c *toolCall) outcome() (agent.Kind, string) {
	var raw struct {
		Text     string
		Metadata struct{ Exit int }
	}
	agent.Decode(c.RawOutput, &raw)
	var texts []string
	for _, part := range c.content() {
		if part.Content.Text != "" {
			texts = append(texts, part.Content.Text)
		}
	}
	text := strings.TrimRight(cmp.Or(raw.Text, strings.Join(texts, "\n"), c.Status), "\n")
	exit := raw.Metadata.Exit
	if exit != 0 {
		text = fmt.Sprintf("Exit code %d\n%s", exit, text)
	} else if i := strings.LastIndex(text, "\nExit Code: "); i >= 0 && c.runs() {
		_, _ = fmt.Sscanf(text[i+1:], "Exit Code: %d", &exit)
	}
	return agent.Outcome(c.Status == "failed" || exit != 0), text
}
