package terminal

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"orch/internal/fault"
)

// Limits on one Input.
const (
	MaxTextBytes = 32 << 10
	MaxKeys      = 100

	// maxLineBytes is the longest line that every kernel passes whole to a program that reads by lines.
	maxLineBytes = 1000
)

// KeyNames says which keys have names.
const KeyNames = "enter, tab, shift-tab, esc, space, backspace, delete, up, down, left, right, home, end, pageup, pagedown, ctrl-X, alt-X, or one character"

// Input is what someone types. Its parts are sent in this order.
type Input struct {
	ID      string // an Input that is repeated is typed once
	Raw     []byte // from a person's own terminal
	Size    Size   // of that terminal, if it is known
	Text    string
	Keys    []string
	Deliver bool // they say that the program is ready for its task
}

// Check refuses text and keys that could not be typed as they are meant.
func (in Input) Check() error {
	switch {
	case len(in.Text)+len(in.Raw) > MaxTextBytes:
		return fault.New(fault.Usage, "the text has %d bytes, and the limit is %d", len(in.Text)+len(in.Raw), MaxTextBytes).Then("put it in a file, and send the path")
	case len(in.Keys) > MaxKeys:
		return fault.New(fault.Usage, "there are %d keys, and the limit is %d", len(in.Keys), MaxKeys).Then("send them in parts, or as text")
	case strings.ContainsFunc(in.Text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }):
		return fault.New(fault.Usage, "the text holds a control character").Then("send it as a key, such as esc or ctrl-c")
	}
	for _, name := range in.Keys {
		if key(name, false) == "" {
			return fault.New(fault.Usage, "there is no key %q", name).Then("name one of %s", KeyNames)
		}
	}
	return nil
}

// key returns what xterm sends for a key, or "". application is the mode of its cursor keys.
func key(name string, application bool) string {
	if r, n := utf8.DecodeRuneInString(name); n == len(name) && unicode.IsPrint(r) {
		return name
	}
	lower := strings.ToLower(strings.Replace(name, "+", "-", 1))
	if rest, ok := strings.CutPrefix(lower, "ctrl-"); ok && len(rest) == 1 && rest[0] >= '[' && rest[0] <= 'z' && rest[0] != '`' {
		return string(rune(rest[0] & 0x1f))
	}
	if rest, ok := strings.CutPrefix(lower, "alt-"); ok && utf8.RuneCountInString(rest) == 1 {
		return "\x1b" + strings.Map(printable, rest)
	}
	if final, ok := map[string]string{"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}[lower]; ok {
		if application {
			return "\x1bO" + final
		}
		return "\x1b[" + final
	}
	return map[string]string{
		"enter": "\r", "tab": "\t", "shift-tab": "\x1b[Z", "esc": "\x1b", "escape": "\x1b", "space": " ", "backspace": "\x7f",
		"delete": "\x1b[3~", "pageup": "\x1b[5~", "pagedown": "\x1b[6~",
	}[lower]
}
