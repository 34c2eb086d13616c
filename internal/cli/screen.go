package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"orch/internal/terminal"
	"orch/internal/work"
)

// screen prints for people. Every value passes through it as plain text, so that
// nothing a worker or a plan wrote can drive the terminal.
type screen struct {
	w        io.Writer
	fd       int
	terminal bool
	colour   bool
}

func newScreen(f *os.File) *screen {
	fd := int(f.Fd())
	terminal := term.IsTerminal(fd) && os.Getenv("TERM") != "dumb"
	return &screen{w: f, fd: fd, terminal: terminal, colour: terminal && os.Getenv("NO_COLOR") == ""}
}

func (s *screen) size() terminal.Size {
	columns, rows, _ := term.GetSize(s.fd)
	return terminal.Size{Columns: cmp.Or(columns, 80), Rows: cmp.Or(rows, 24)}
}

// colour is a parameter of the SGR control sequence.
type colour string

const (
	bold   colour = "1"
	dim    colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

type painted struct {
	colour colour
	text   string
}

func paint(c colour, text string) painted { return painted{c, text} }

func (p painted) String() string { return p.text }

func stateColour(s work.State) colour {
	switch {
	case s.Succeeded():
		return green
	case s.Stuck():
		return red
	case s.Active():
		return cyan
	case s == work.Accepted:
		return yellow
	}
	return dim
}

func paintState(s work.State) painted { return paint(stateColour(s), string(s)) }

// plain puts text on one line, and spells out its control characters.
func plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t':
			b.WriteByte(' ')
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

func (s *screen) render(value any) string {
	text := plain(fmt.Sprint(value))
	if p, ok := value.(painted); ok && s.colour && text != "" && p.colour != "" {
		return "\x1b[" + string(p.colour) + "m" + text + "\x1b[0m"
	}
	return text
}

// sprintf takes only %s verbs.
func (s *screen) sprintf(format string, values ...any) string {
	rendered := make([]any, len(values))
	for i, value := range values {
		rendered[i] = s.render(value)
	}
	return fmt.Sprintf(format, rendered...)
}

func (s *screen) printf(format string, values ...any) { s.write(s.sprintf(format, values...)) }

func (s *screen) write(text string) { _, _ = io.WriteString(s.w, text) }

// block prints text that may have several lines.
func (s *screen) block(indent, text string) { s.write(indented(indent, text)) }

func indented(indent, text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(indent + plain(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")) + "\n")
	}
	return b.String()
}

// verbatim prints text for a program to read, exactly, unless it would reach a terminal.
func (s *screen) verbatim(text string) {
	if term.IsTerminal(s.fd) {
		text = indented("", text)
	}
	s.write(text)
}

// row is one line of a table.
type row []any

func (s *screen) table(indent string, rows []row) { s.write(s.tabulate(indent, rows)) }

func (s *screen) tabulate(indent string, rows []row) string {
	var widths []int
	for _, r := range rows {
		for i, cell := range r {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], columns(cell))
		}
	}
	var b strings.Builder
	for _, r := range rows {
		var line strings.Builder
		for i, cell := range r {
			if widths[i] > 0 {
				line.WriteString(s.render(cell))
			}
			if widths[i] > 0 && i < len(r)-1 {
				line.WriteString(strings.Repeat(" ", widths[i]-columns(cell)+2))
			}
		}
		b.WriteString(strings.TrimRight(indent+line.String(), " ") + "\n")
	}
	return b.String()
}

func header(names ...string) row {
	r := make(row, len(names))
	for i, name := range names {
		r[i] = paint(dim, name)
	}
	return r
}

// columns is how wide a value is on a terminal.
func columns(value any) (n int) {
	for _, r := range plain(fmt.Sprint(value)) {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		case !unicode.Is(unicode.Mn, r):
			n++
		}
	}
	return n
}

func (s *screen) json(value any) error {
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
