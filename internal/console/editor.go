package console

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Editor is one line of input. It scrolls sideways, so that it never takes a second row.
type Editor struct {
	text    []rune
	cursor  int
	pending []byte // the start of a character or a sequence
	Pasting bool
}

// Press takes what a terminal has sent, and returns the lines that were entered and whether the person asks to leave.
func (e *Editor) Press(keys []byte) (entered []string, leave bool) {
	for e.pending = append(e.pending, keys...); len(e.pending) > 0; {
		n := KeyLength(e.pending)
		if n == 0 {
			break
		}
		key := string(e.pending[:n])
		e.pending = e.pending[n:]
		switch r, _ := utf8.DecodeRuneInString(key); {
		case key == ansi.BracketedPasteStart || key == ansi.BracketedPasteEnd:
			e.Pasting = key == ansi.BracketedPasteStart
		case r == DetachKey, len(e.text) == 0 && !e.Pasting && (key == "\x03" || key == "\x04"):
			return entered, true
		case e.Pasting && (r == '\r' || r == '\n'):
			e.insert('\n')
		case r == '\r' || r == '\n':
			if line := string(e.text); strings.TrimSpace(line) != "" {
				entered = append(entered, line)
			}
			e.text, e.cursor = nil, 0
		case !unicode.IsControl(r) || r == '\t':
			e.insert(r)
		case !e.Pasting:
			e.edit(key)
		}
	}
	return entered, false
}

func (e *Editor) insert(r rune) {
	e.text = slices.Insert(e.text, e.cursor, r)
	e.cursor++
}

func (e *Editor) cut(from, to int) {
	from, to = max(from, 0), min(to, len(e.text))
	e.text, e.cursor = slices.Delete(e.text, from, to), from
}

func (e *Editor) edit(key string) {
	switch strings.Replace(key, "\x1bO", "\x1b[", 1) {
	case "\x7f", "\b":
		e.cut(e.cursor-1, e.cursor)
	case "\x1b[3~", "\x04":
		e.cut(e.cursor, e.cursor+1)
	case "\x03":
		e.cut(0, len(e.text))
	case "\x15": // Ctrl-U
		e.cut(0, e.cursor)
	case "\x0b": // Ctrl-K
		e.cut(e.cursor, len(e.text))
	case "\x17": // Ctrl-W
		before := strings.TrimRight(string(e.text[:e.cursor]), " ")
		e.cut(utf8.RuneCountInString(before[:strings.LastIndexByte(before, ' ')+1]), e.cursor)
	case "\x1b[D", "\x02":
		e.cursor = max(e.cursor-1, 0)
	case "\x1b[C", "\x06":
		e.cursor = min(e.cursor+1, len(e.text))
	case "\x1b[H", "\x1b[1~", "\x01":
		e.cursor = 0
	case "\x1b[F", "\x1b[4~", "\x05":
		e.cursor = len(e.text)
	}
}

// View returns the part of the line that fits around the cursor, and the cursor's column in it.
func (e *Editor) View(width int) (text string, cursor int) {
	shown := func(runes []rune) string { return Plain(strings.ReplaceAll(string(runes), "\n", "↵")) }
	start := max(e.cursor-max(width, 0), 0)
	for start < e.cursor && ansi.StringWidth(shown(e.text[start:e.cursor])) > width {
		start++
	}
	return ansi.Truncate(shown(e.text[start:]), width, ""), ansi.StringWidth(shown(e.text[start:e.cursor]))
}

// Set replaces the line, and puts the cursor at its end.
func (e *Editor) Set(text string) { e.text = []rune(text); e.cursor = len(e.text) }
