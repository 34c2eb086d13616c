package codex

import (
	"strings"

	"orch/internal/work"
)

var (
	shellCall = work.Pattern(`^\S*sh -l?c `)
	wordPart  = work.Pattern(`(?s)'[^']*'|"(?:[^"\\]|\\.)*"|[^\s'"\\]+`)
	escape    = work.Pattern("\\\\([\"\\\\$`])")
)

// script finds what the model wrote in a command like `/bin/bash -c 'go test'`.
// It leaves any other command as it is.
func script(command string) string {
	call := shellCall().FindString(command)
	parts := wordPart().FindAllString(command[len(call):], -1)
	if call == "" || call+strings.Join(parts, "") != command {
		return command
	}
	for i, part := range parts {
		switch part[0] {
		case '\'':
			parts[i] = part[1 : len(part)-1]
		case '"':
			parts[i] = escape().ReplaceAllString(part[1:len(part)-1], "$1")
		}
	}
	return strings.Join(parts, "")
}
