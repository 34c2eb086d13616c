package render

import (
	"cmp"
	"strings"

	"orch/internal/agent"
	"orch/internal/console"
	"orch/internal/transcript"
	"orch/internal/work"
)

// briefLines is how much of a prompt or of a tool's result a follower is shown.
const briefLines = 8

// Entry lays out one entry of a transcript for a person who follows it. With a width, it is wrapped to that and long ones are cut.
func Entry(s *console.Screen, e transcript.Entry, width int) string {
	switch e.Kind {
	case agent.Output:
		return console.Indented("", e.Text+"\n")
	case agent.Text:
		return "\n" + console.Hang("", e.Text, width)
	case agent.Prompt:
		return "\n" + brief(s, console.Dim, console.Hang("orch › ", e.Text, width), width)
	case agent.Tool:
		return "\n" + brief(s, console.Bold, console.Hang("● ", e.Text, width), width)
	case agent.Failure:
		return brief(s, console.Red, console.Hang("  ✗ ", e.Text, width), width)
	case agent.Result:
		return brief(s, console.Dim, console.Hang("  └ ", e.Text, width), width)
	case agent.Diff:
		var b strings.Builder
		for line := range strings.Lines(console.Indented("", e.Text)) {
			b.WriteString(s.Shaded(cmp.Or(map[byte]console.Colour{'+': console.Green, '-': console.Red}[line[0]], console.Dim), "    "+line))
		}
		return b.String()
	}
	return brief(s, console.Yellow, console.Hang("  ! ", e.Text, width), width)
}

func brief(s *console.Screen, shade console.Colour, text string, width int) string {
	if lines := strings.SplitAfter(text, "\n"); width > 0 && len(lines) > briefLines+2 {
		text = strings.Join(lines[:briefLines], "") + "    … " + work.Count(len(lines)-1-briefLines, "more line") + "\n"
	}
	return s.Shaded(shade, text)
}
