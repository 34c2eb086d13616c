// Package tui is the terminal's board.
package tui

import (
	"context"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"

	"orch/internal/api"
	"orch/internal/board"
	"orch/internal/client"
	"orch/internal/console"
	"orch/internal/proc"
	"orch/internal/terminal"
)

// screen is the terminal's board. One goroutine owns it, and draws only after something has changed:
// a framework's frame timer would keep an idle board busy.
type screen struct {
	Options
	changes chan func() // from other goroutines
	window  terminal.Size
	drawn   []string

	latest   board.Update
	problem  string
	items    []item
	selected int
	top      int // the first line of the list that is shown
	touched  bool

	open    *taskPane
	asking  *prompt
	message console.Painted
	help    bool
	pasting bool
	keys    []byte // the start of a sequence
	attach  string // the session to attach to next
	quit    bool
}

const (
	enterBoard = ansi.SetModeAltScreenSaveCursor + ansi.ResetModeAutoWrap + ansi.SetModeBracketedPaste + ansi.HideCursor
	leaveBoard = ansi.ResetModeBracketedPaste + ansi.SetModeAutoWrap + ansi.ShowCursor + ansi.ResetModeAltScreenSaveCursor
)

// Options say where a board is shown, and where the `orch attach` that it starts runs.
type Options struct {
	Client *client.Client
	Out    *console.Screen
	Dir    string
	Env    proc.Env
}

// Show has the terminal until the person quits. With no run, it shows them all.
func Show(ctx context.Context, run string, o Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b := &screen{Options: o, changes: make(chan func())}
	refused := make(chan error, 1)
	go func() {
		refused <- board.Follow(ctx, o.Client, run, func(u board.Update) { b.post(ctx, func() { b.update(u) }) })
	}()
	select {
	case first := <-b.changes:
		first()
	case err := <-refused:
		return err
	}
	for {
		if err := b.interact(ctx); err != nil || b.quit {
			return err
		}
		b.runAttach(ctx)
	}
}

// post has the board's own goroutine make a change, unless ctx has ended by then.
func (b *screen) post(ctx context.Context, change func()) {
	select {
	case b.changes <- func() {
		if ctx.Err() == nil {
			change()
		}
	}:
	case <-ctx.Done():
	}
}

// interact has the terminal until the person quits or attaches.
func (b *screen) interact(ctx context.Context) error {
	signals, release, err := console.Seize()
	if err != nil {
		return err
	}
	defer release()
	b.Out.Write(enterBoard)
	defer b.Out.Write(leaveBoard)

	// It reads only when asked to, so that no read is left waiting to take a key from `orch attach`.
	keys := make(chan []byte, 1)
	read := func() {
		buf := make([]byte, 4096)
		n, _ := os.Stdin.Read(buf)
		keys <- buf[:n]
	}
	go read()
	for b.window, b.drawn = b.Out.Size(), nil; ; {
		b.draw()
		select {
		case change := <-b.changes:
			change()
		case pressed := <-keys:
			if b.press(ctx, pressed); b.quit || b.attach != "" {
				return nil
			}
			go read()
		case received := <-signals:
			if b.window, b.drawn, b.quit = b.Out.Size(), nil, received != syscall.SIGWINCH; b.quit {
				return nil
			}
		case <-b.clock():
		}
	}
}

// clock fires when a running task's time would read differently.
func (b *screen) clock() <-chan time.Time {
	var next time.Duration
	for _, c := range b.latest.All {
		switch {
		case c.Since.IsZero():
		case c.Took(time.Now()) < time.Minute:
			return time.After(time.Second)
		default:
			next = 30 * time.Second
		}
	}
	if next == 0 {
		return nil
	}
	return time.After(next)
}

func (b *screen) runAttach(ctx context.Context) {
	session := b.attach
	b.attach = ""
	var said proc.Excerpt
	orch, err := os.Executable()
	var p *proc.Process
	if err == nil {
		p, err = proc.Start(proc.Spec{
			Argv: []string{orch, "attach", "--", session}, Dir: b.Dir, Env: b.Env, Foreground: true, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: &said,
		})
	}
	if err != nil {
		b.message = console.Red.Paint(err.Error())
	} else if exit, _ := p.Wait(ctx); !exit.OK() {
		b.message = console.Red.Paint(said.String())
	}
}

func (b *screen) update(u board.Update) {
	if b.problem = u.Problem; u.Problem != "" {
		return
	}
	if u.Alert {
		b.Out.Bell(b.Env)
	}
	was := b.current()
	b.latest, b.items = u, b.items[:0]
	for _, n := range u.Needs {
		b.items = append(b.items, item{need: &n})
	}
	for i := range u.All {
		b.items = append(b.items, item{card: &u.All[i]})
	}
	// The selection stays on its item, so that a key never acts on what has just moved under it.
	b.selected = min(b.selected, max(len(b.items)-1, 0))
	for i, item := range b.items {
		if b.touched && item.is(was) {
			b.selected = i
		}
	}
	if !b.touched {
		b.selected = 0
	}
	if b.open != nil {
		b.open.follow(b.card(b.open.card.Run, b.open.card.Key))
	}
}

func (b *screen) current() item {
	if b.selected < len(b.items) {
		return b.items[b.selected]
	}
	return item{}
}

func (b *screen) card(run, key string) *api.Card {
	for i, c := range b.latest.All {
		if c.Run == run && c.Key == key {
			return &b.latest.All[i]
		}
	}
	return nil
}

// draw writes the rows that differ from those on the terminal.
func (b *screen) draw() {
	rows, cursor := b.rows()
	var out strings.Builder
	for y, row := range rows {
		if b.drawn == nil || row != b.drawn[y] {
			out.WriteString(ansi.CursorPosition(1, y+1) + ansi.EraseEntireLine + ansi.Truncate(row, b.window.Columns, "…") + ansi.ResetStyle)
		}
	}
	if b.drawn = rows; cursor >= 0 {
		b.Out.Write(out.String() + ansi.CursorPosition(cursor+1, len(rows)) + ansi.ShowCursor)
	} else if out.Len() > 0 {
		b.Out.Write(ansi.HideCursor + out.String())
	}
}
