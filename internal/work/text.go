package work

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
)

// ShellWord quotes a name, if need be, for a command that someone will paste.
func ShellWord(name string) string {
	if strings.ContainsAny(name, "!\"#$&'()*;<>?[\\]`{|}~ \t\n") {
		return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
	}
	return name
}

// List names the first few items, for a message.
func List(items []string) string {
	const most = 8
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Headline returns the first line of text, cut between characters to at most n of them.
func Headline(text string, n int) string {
	line, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	count := 0
	for i := range line {
		if count++; count > n {
			return line[:i] + "…"
		}
	}
	if rest != "" {
		return strings.TrimSpace(line) + " …"
	}
	return line
}

// LastLine returns the last line of a program's output, cut for a message.
func LastLine(output string) string {
	output = strings.TrimSpace(output)
	return Headline(output[strings.LastIndexByte(output, '\n')+1:], 200)
}

// Clip cuts text between characters to about n bytes, keeping its start and its end.
func Clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n/2]+" […] "+text[len(text)-n/2:], "")
}

// States describes how many tasks are in each state.
func States(counts map[State]int) string {
	return tally(counts, Promoted, Done, Accepted, Verifying, Running, Ready, Waiting, Failed, Blocked, Cancelled)
}

// Proofs describes how many criteria have each degree of proof.
func Proofs(counts map[Proof]int) string { return tally(counts, Verified, Claimed, Unmet) }

// Kinds describes how many messages there are of each kind.
func Kinds(counts map[MessageKind]int) string {
	var parts []string
	for _, kind := range []MessageKind{Question, Escalation, Reported, Notice, Letter} {
		if counts[kind] > 0 {
			parts = append(parts, Count(counts[kind], string(kind)))
		}
	}
	return strings.Join(parts, ", ")
}

func tally[K ~string](counts map[K]int, order ...K) string {
	var parts []string
	for _, k := range order {
		if counts[k] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[k], k))
		}
	}
	return strings.Join(parts, ", ")
}

// Pattern compiles a regular expression at its first use, so that no command pays for it at start-up.
func Pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// Brief writes a length of time in a few characters, or none as "".
func Brief(d time.Duration) string {
	switch {
	case d <= 0:
		return ""
	case d < time.Minute:
		return fmt.Sprintf("%ds", int(d.Seconds()))
	case d < time.Hour:
		return fmt.Sprintf("%dm", int(d.Minutes()))
	}
	return fmt.Sprintf("%dh%02d", int(d.Hours()), int(d.Minutes())%60)
}
