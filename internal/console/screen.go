// Package console is the person's terminal: safe text, colour, tables, keys and a line editor.
package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"orch/internal/config"
	"orch/internal/proc"
	"orch/internal/terminal"
)

// A Screen prints for people. Every value passes through it as plain text, so that
// nothing a worker or a plan wrote can drive the terminal.
type Screen struct {
	w        io.Writer
	fd       int
	Terminal bool
	colour   bool
}

// New returns the Screen for standard output or standard error.
func New(f *os.File) *Screen {
	fd := int(f.Fd())
	terminal := term.IsTerminal(fd) && os.Getenv("TERM") != "dumb"
	return &Screen{w: f, fd: fd, Terminal: terminal, colour: terminal && os.Getenv("NO_COLOR") == ""}
}

// Size is that of the terminal, or 80 by 24.
func (s *Screen) Size() terminal.Size {
	columns, rows, _ := term.GetSize(s.fd)
	return terminal.Size{Columns: cmp.Or(columns, 80), Rows: cmp.Or(rows, 24)}
}

// Render returns a value as plain text, in its colour if it is Painted.
func (s *Screen) Render(value any) string {
	text := Plain(fmt.Sprint(value))
	if p, ok := value.(Painted); ok && s.colour && text != "" && p.Colour != "" {
		return "\x1b[" + string(p.Colour) + "m" + text + "\x1b[0m"
	}
	return text
}

// Sprintf takes only %s verbs.
func (s *Screen) Sprintf(format string, values ...any) string {
	rendered := make([]any, len(values))
	for i, value := range values {
		rendered[i] = s.Render(value)
	}
	return fmt.Sprintf(format, rendered...)
}

// Printf takes only %s verbs.
func (s *Screen) Printf(format string, values ...any) { s.Write(s.Sprintf(format, values...)) }

// Write prints text that is already rendered.
func (s *Screen) Write(text string) { _, _ = io.WriteString(s.w, text) }

// Block prints text that may have several lines.
func (s *Screen) Block(indent, text string) { s.Write(Indented(indent, text)) }

// Verbatim prints text for a program to read, exactly, unless it would reach a terminal.
func (s *Screen) Verbatim(text string) {
	if term.IsTerminal(s.fd) {
		text = Indented("", text)
	}
	s.Write(text)
}

// JSON prints a value on one line.
func (s *Screen) JSON(value any) error {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// JSON leaves these control characters raw, and some terminals obey them.
	text := out.String()
	for r := rune(0x80); r < 0xa0 && strings.Contains(text, "\xc2"); r++ {
		text = strings.ReplaceAll(text, string(r), fmt.Sprintf(`\u%04x`, r))
	}
	_, err := io.WriteString(s.w, text)
	return err
}

// Shaded returns each line of a text in a colour.
func (s *Screen) Shaded(shade Colour, text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(s.Sprintf("%s\n", shade.Paint(TrimLineEnd(line))))
	}
	return b.String()
}

// Bell sounds the terminal's bell, unless the user has turned that off.
func (s *Screen) Bell(env proc.Env) {
	if !s.Terminal {
		return
	}
	if user, _ := config.ReadUser(env); !user.Notify.NoBell {
		s.Write("\a")
	}
}
