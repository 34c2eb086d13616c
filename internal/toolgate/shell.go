package toolgate

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Command judges a line of shell, in bash's syntax, that would run in dir.
func (g Gate) Command(_, line string) string {
	if _, err := syntax.NewParser().Parse(strings.NewReader(line), ""); err != nil {
		return "This line cannot be parsed. Rewrite it as plain bash."
	}
	return ""
}
