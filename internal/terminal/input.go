package terminal

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"orch/internal/agent"
	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/work"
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

// Type gives the program someone's input.
func (t *Terminal) Type(in Input) error {
	t.typing.Lock()
	defer t.typing.Unlock()
	pieces, err := t.accept(in)
	for i, piece := range pieces {
		if i > 0 {
			time.Sleep(keyGap)
		}
		if !t.write([]byte(piece)) {
			return fault.New(fault.WrongState, "its program is not reading its input").Then("look at its screen, or stop it")
		}
	}
	return err
}

// accept notes an Input, and returns the bytes for it.
func (t *Terminal) accept(in Input) (pieces []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch byLines, _ := t.device.discipline(); {
	case proc.Within(0, t.process.Done()):
		return nil, fault.New(fault.WrongState, "its program has ended").Then("see what it showed with `orch worker read`")
	case slices.Contains(t.inputs, in.ID):
		return nil, nil
	case byLines && slices.ContainsFunc(strings.Split(in.Text, "\n"), func(line string) bool { return len(line) > maxLineBytes }):
		return nil, fault.New(fault.Usage, "its program reads by lines, and would lose what is over %d bytes in one", maxLineBytes).Then("put the text in a file, and send the path")
	}
	t.inputs = append(t.inputs[max(0, len(t.inputs)-backlog):], in.ID)
	if size := in.Size.bounded(); in.Size != (Size{}) && size != (Size{t.screen.Width(), t.screen.Height()}) {
		t.screen.resize(size)
		err = t.device.resize(size)
		t.redrawn()
	}

	if len(in.Raw) > 0 {
		pieces = append(pieces, string(in.Raw))
	}
	if in.Text != "" && t.screen.modes[bracketedPaste] && strings.ContainsAny(in.Text, "\n\t") {
		pieces = append(pieces, ansi.BracketedPasteStart+in.Text+ansi.BracketedPasteEnd)
	} else if in.Text != "" {
		pieces = append(pieces, in.Text)
	}
	for _, name := range in.Keys {
		pieces = append(pieces, key(name, t.screen.modes[cursorKeys]))
	}
	if len(pieces) > 0 || in.Deliver {
		t.typed(in)
	}
	return pieces, err
}

// typed notes that a person or the Chair has typed. The caller holds mu.
func (t *Terminal) typed(in Input) {
	if t.activeAt, t.typedAt = time.Now(), time.Now(); in.Deliver {
		t.vouched = t.screen.lines()
	}
	defer wake(&t.stirred)
	if !t.status.Delivered {
		t.answered, t.deadline = t.screen.lines(), time.Now().Add(t.settings.ReadyTimeout)
	}
	if t.drafting = len(in.Raw) > 0 && !bytes.Contains(in.Raw, []byte("\r")); t.drafting {
		return
	}
	if t.status.Delivered && len(in.Raw) == 0 { // before that it could be a password
		t.screen.history.settle(t.screen.lines())
		t.sink.Record(agent.Prompt, strings.TrimSpace(in.Text+" ["+strings.Join(in.Keys, " ")+"]"))
	}
	t.status.Inputs++
	if t.status.Health = (work.Health{Condition: work.Starting}); t.status.Delivered {
		t.status.Health.Condition = work.Progressing
	}
	t.redrawn()
}
