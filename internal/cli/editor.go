package cli

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// editor is one line of input. It scrolls sideways, so that it never takes a second row.
type editor struct {
	text    []rune
	cursor  int
	pending []byte // the start of a character or a sequence
	pasting bool
}

// press takes what a terminal has sent, and returns the lines that were entered and whether the person asks to leave.
func (e *editor) press(keys []byte) (entered []string, leave bool) {
	for e.pending = append(e.pending, keys...); len(e.pending) > 0; {
		n := keyLength(e.pending)
		if n == 0 {
			break
		}
		key := string(e.pending[:n])
		e.pending = e.pending[n:]
		switch r, _ := utf8.DecodeRuneInString(key); {
		case key == ansi.BracketedPasteStart || key == ansi.BracketedPasteEnd:
			e.pasting = key == ansi.BracketedPasteStart
		case r == detachKey, len(e.text) == 0 && !e.pasting && (key == "\x03" || key == "\x04"):
			return entered, true
		case e.pasting && (r == '\r' || r == '\n'):
			e.insert('\n')
		case r == '\r' || r == '\n':
			if line := string(e.text); strings.TrimSpace(line) != "" {
				entered = append(entered, line)
			}
			e.text, e.cursor = nil, 0
		case !unicode.IsControl(r) || r == '\t':
			e.insert(r)
		case !e.pasting:
			e.edit(key)
		}
	}
	return entered, false
}

// keyLength is the length of the first key, or 0 if the rest of it is still to come.
func keyLength(keys []byte) int {
	switch {
	case len(keys) > 1 && keys[0] == ansi.ESC && (keys[1] == '[' || keys[1] == 'O'):
		if i := bytes.IndexFunc(keys[2:], func(r rune) bool { return r >= '@' || r < ' ' }); i >= 0 {
			return i + 3
		}
		return 0
	case len(keys) == 1 && keys[0] == ansi.ESC, !utf8.FullRune(keys):
		return 0
	}
	_, n := utf8.DecodeRune(keys)
	return n
}

func (e *editor) insert(r rune) {
	e.text = slices.Insert(e.text, e.cursor, r)
	e.cursor++
}

func (e *editor) cut(from, to int) {
	from, to = max(from, 0), min(to, len(e.text))
	e.text, e.cursor = slices.Delete(e.text, from, to), from
}

func (e *editor) edit(key string) {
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

// view returns the part of the line that fits around the cursor, and the cursor's column in it.
func (e *editor) view(width int) (text string, cursor int) {
	shown := func(runes []rune) string { return plain(strings.ReplaceAll(string(runes), "\n", "↵")) }
	start := max(e.cursor-max(width, 0), 0)
	for start < e.cursor && ansi.StringWidth(shown(e.text[start:e.cursor])) > width {
		start++
	}
	return ansi.Truncate(shown(e.text[start:]), width, ""), ansi.StringWidth(shown(e.text[start:e.cursor]))
}
