package attach

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/console"
	"orch/internal/terminal"
	"orch/internal/work"
)

// screenViewer shows a terminal-managed worker's screen above a bar. It draws from frames, so no
// control sequence of the worker's reaches this terminal.
type screenViewer struct {
	*attachment
	window  terminal.Size
	frame   terminal.Frame
	drawn   []string // each row as it is on the terminal
	modes   []int
	trouble string
}

func newScreenViewer(at *attachment) *screenViewer {
	v := &screenViewer{attachment: at, frame: terminal.Frame{HideCursor: true}}
	v.Out.Write(ansi.SetModeAltScreenSaveCursor + ansi.ResetModeAutoWrap)
	v.resize(at.Out.Size())
	return v
}

func (v *screenViewer) close() {
	v.Out.Write(v.setModes(nil) + ansi.ResetStyle + ansi.SetModeAutoWrap + ansi.ShowCursor + ansi.ResetModeAltScreenSaveCursor)
}

// room is the size of the worker's screen here.
func (v *screenViewer) room() terminal.Size {
	return terminal.Size{Columns: v.window.Columns, Rows: v.window.Rows - 1}
}

func (v *screenViewer) send(raw []byte) {
	req := api.KeysRequest{Session: v.session, ID: rand.Text(), Raw: raw, Size: v.room()}
	if !v.post(func(ctx context.Context) error {
		if _, err := client.Call(ctx, v.Client, api.PressKeys, "", req); len(raw) > 0 {
			return err
		}
		return nil // a program that starts later is given its size then
	}) {
		v.say("keys were lost, because the hub does not answer")
	}
}

func (v *screenViewer) press(keys []byte) bool {
	keys, _, detach := bytes.Cut(keys, []byte{console.DetachKey})
	if v.trouble = ""; len(keys) > 0 {
		v.send(keys)
	}
	return detach
}

func (v *screenViewer) resize(size terminal.Size) {
	v.window, v.drawn = size, nil
	v.send(nil)
	v.draw()
}

func (v *screenViewer) say(text string) {
	v.trouble = text
	v.draw()
}

func (v *screenViewer) show(news api.Watched) {
	if news.Frame != nil {
		if news.Frame.Start != v.frame.Start {
			v.send(nil)
		}
		v.frame = *news.Frame
	}
	v.draw()
}

func (v *screenViewer) draw() {
	rows := make([]string, v.window.Rows)
	copy(rows, v.frame.Rows)
	rows[len(rows)-1] = v.bar()
	var b strings.Builder
	b.WriteString(ansi.HideCursor + v.setModes(v.frame.Modes))
	for y, row := range rows {
		if v.drawn == nil || row != v.drawn[y] {
			b.WriteString(ansi.CursorPosition(1, y+1) + ansi.EraseEntireLine + ansi.Truncate(row, v.window.Columns, "") + ansi.ResetStyle)
		}
	}
	if v.drawn = rows; !v.frame.HideCursor && v.frame.Y < len(rows)-1 {
		b.WriteString(ansi.CursorPosition(v.frame.X+1, v.frame.Y+1) + ansi.ShowCursor)
	}
	v.Out.Write(b.String())
}

// setModes has this terminal send what the worker's program has asked its own for.
func (v *screenViewer) setModes(wanted []int) (sequences string) {
	for _, mode := range terminal.InputModes {
		if want := slices.Contains(wanted, mode); want != slices.Contains(v.modes, mode) {
			sequences += fmt.Sprintf("\x1b[?%d%c", mode, map[bool]rune{true: 'h', false: 'l'}[want])
		}
	}
	v.modes = wanted
	return sequences
}

func (v *screenViewer) bar() string {
	s, hint := v.latest.Standing, " Ctrl-] detaches "
	state := string(cmp.Or(s.Health.Condition, work.Condition(s.Worker)))
	switch {
	case v.trouble != "":
		state = v.trouble
	case s.Task == work.Ready && s.Reason != "":
		state = s.Reason
	case s.Task != work.Running:
		state = string(s.Task)
	case s.Health.Condition == work.AtDialog:
		state = "waits for you"
	}
	width := max(v.window.Columns-len(hint), 0)
	left := ansi.Truncate(console.Plain(fmt.Sprintf(" %s · %s · %s", v.session, work.TerminalManaged, state)), width, "…")
	return "\x1b[7m" + left + strings.Repeat(" ", max(width-ansi.StringWidth(left), 0)) + hint
}
