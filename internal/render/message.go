package render

import (
	"strings"

	"orch/internal/console"
	"orch/internal/work"
)

// Message marks each line of the sender's text, so that none can pass for orch's or another message's.
func Message(s *console.Screen, m work.Message) string {
	text := s.Sprintf("%s %s from %s\n", console.Bold.Paint(m.ID.String()), console.Yellow.Paint(string(m.Kind)), m.From) + console.Indented("  | ", m.Text)
	var options strings.Builder
	for i, option := range m.Options {
		options.WriteString(s.Sprintf("  %s. %s\n", i+1, option))
	}
	text += options.String()
	switch {
	case m.Answer != "":
		text += s.Sprintf("  Answered: %s\n", m.Answer)
	case m.Dropped:
		text += "  Its attempt has ended, so it needs no answer.\n"
	case m.Kind == work.Question:
		text += s.Sprintf("  Answer with: %s\n", m.ReplyLine())
	}
	return text
}
