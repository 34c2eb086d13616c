package console

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/text/width"
)

// Row is one line of a table.
type Row []any

// Table prints rows in aligned columns.
func (s *Screen) Table(indent string, rows []Row) { s.Write(s.Tabulate(indent, rows)) }

// Tabulate returns what Table prints.
func (s *Screen) Tabulate(indent string, rows []Row) string {
	var widths []int
	for _, r := range rows {
		for i, cell := range r {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], Columns(cell))
		}
	}
	var b strings.Builder
	for _, r := range rows {
		var line strings.Builder
		for i, cell := range r {
			if widths[i] > 0 {
				line.WriteString(s.Render(cell))
			}
			if widths[i] > 0 && i < len(r)-1 {
				line.WriteString(strings.Repeat(" ", widths[i]-Columns(cell)+2))
			}
		}
		b.WriteString(strings.TrimRight(indent+line.String(), " ") + "\n")
	}
	return b.String()
}

// Header is the row that names the columns.
func Header(names ...string) Row {
	r := make(Row, len(names))
	for i, name := range names {
		r[i] = Dim.Paint(name)
	}
	return r
}

// Columns is how wide a value is on a terminal.
func Columns(value any) (n int) {
	for _, r := range Plain(fmt.Sprint(value)) {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		case !unicode.Is(unicode.Mn, r):
			n++
		}
	}
	return n
}

// Cell fits a value to a width.
func (s *Screen) Cell(value Painted, width int) string {
	value.Text = ansi.Truncate(Plain(value.Text), width, "…")
	return s.Render(value) + strings.Repeat(" ", max(width-ansi.StringWidth(value.Text), 0))
}

// Section prints a table under a title, unless it is empty.
func (s *Screen) Section(title string, rows []Row) {
	if len(rows) > 0 {
		s.Printf("\n%s\n", Bold.Paint(title+":"))
		s.Table("  ", rows)
	}
}
