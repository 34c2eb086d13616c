package console

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Plain puts text on one line, and spells out its control characters.
func Plain(text string) string {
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

// Indented is Plain for each line of a text, after an indent.
func Indented(indent, text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(indent + Plain(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")) + "\n")
	}
	return b.String()
}

// Hang puts a text after a mark, wrapped to a width unless that is 0.
func Hang(mark, text string, width int) string {
	var b strings.Builder
	for line := range strings.Lines(ansi.Wrap(Indented("", text), width-Columns(mark), "")) {
		b.WriteString(strings.TrimRight(mark+line, " \n") + "\n")
		mark = strings.Repeat(" ", Columns(mark))
	}
	return b.String()
}

// HardHang is hang for code, whose spaces all stay.
func HardHang(mark, text string, width int) string {
	return mark + strings.ReplaceAll(ansi.Hardwrap(text, max(width-len(mark), 1), true), "\n", "\n"+strings.Repeat(" ", len(mark))) + "\n"
}

// TrimLineEnd drops the line ends at the end of a text.
func TrimLineEnd(text string) string { return strings.TrimRight(text, "\r\n") }
