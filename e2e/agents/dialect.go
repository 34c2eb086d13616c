package agents

import (
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
)

// The ACP agents share formats, but each has its own names for tools. A request shows which.

const orchPrefix = "mcp__orch__"

// offer notes a tool, and the prefix that the agent gives to orch's.
func (c *Conversation) offer(name string) {
	for _, prefix := range []string{"mcp_orch_", "orch_"} {
		if tool, ok := strings.CutPrefix(name, prefix); ok {
			name, c.prefix = orchPrefix+tool, prefix
		}
	}
	c.Tools = append(c.Tools, name)
}

// hear notes a piece of user text, unless the agent made it up.
func (c *Conversation) hear(text string) {
	if strings.HasPrefix(text, "<system-reminder") || strings.HasPrefix(text, "<session_context>") {
		c.System += text + "\n"
	} else {
		c.User = append(c.User, text)
	}
}

// tool is the call that makes a step.
func (c Conversation) tool(step Step) (name, input string) {
	offered := func(names ...string) string {
		return names[max(0, slices.IndexFunc(names, func(name string) bool { return slices.Contains(c.Tools, name) }))]
	}
	switch step.action {
	case shell:
		return offered("Bash", "bash", "run_shell_command"), fmt.Sprintf(`{"command":%s,"description":"A step"}`, quote(step.text))
	case write:
		name, field, path := offered("Write", "write", "write_file"), "file_path", step.name
		if name == "write" {
			field = "filePath"
		}
		// Qwen Code takes only absolute paths.
		if _, rest, ok := strings.Cut(c.System, "currently working in the directory: "); ok && !filepath.IsAbs(path) {
			dir, _, _ := strings.Cut(rest, "\n")
			path = filepath.Join(dir, path)
		}
		return name, fmt.Sprintf(`{%q:%s,"content":%s}`, field, quote(path), quote(step.text))
	case builtin:
		return step.name, step.text
	default:
		return cmp.Or(c.prefix, orchPrefix) + step.name, step.text
	}
}

// noPlan is for a format in which orch reads nothing about a subscription.
type noPlan struct{}

func (noPlan) limit(w http.ResponseWriter, _ int64) { w.WriteHeader(http.StatusTooManyRequests) }

func (noPlan) quota(http.Header, int, int64) {}
