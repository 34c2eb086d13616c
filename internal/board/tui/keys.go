package tui

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"orch/internal/api"
	"orch/internal/board"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/work"
)

// item is a row that can be selected: a need or a card.
type item struct {
	need *api.Need
	card *api.Card
}

func (i item) is(other item) bool {
	return i.need != nil && other.need != nil && i.need.ID == other.need.ID || i.card != nil && other.card != nil && i.card.ID == other.card.ID
}

func (i item) subject() (s api.Subject) {
	if i.need != nil {
		return i.need.Subject
	}
	if i.card != nil {
		s = api.Subject{Run: i.card.Run, Task: i.card.Key, Session: i.card.Session}
	}
	return s
}

// prompt is an act that waits for its text or for a yes.
type prompt struct {
	board.Act
	order board.Order
	need  *api.Need
	line  console.Editor
}

// subject is what the keys are about now.
func (b *screen) subject() api.Subject {
	if b.asking != nil {
		return b.asking.order.Subject
	}
	return b.focus().subject()
}

// focus is the open task, or else the selection.
func (b *screen) focus() item {
	if b.open != nil {
		return item{card: &b.open.card}
	}
	return b.current()
}

// choices lists what can be done to the selection: the acts of its needs, and then those of its task.
func (b *screen) choices() (all []prompt) {
	item := b.focus()
	add := func(names []api.ActName, subject api.Subject, need *api.Need) {
		for _, name := range names {
			if act := board.Find(name); !slices.ContainsFunc(all, func(c prompt) bool { return c.Key == act.Key }) {
				all = append(all, prompt{Act: act, order: board.Order{Act: name, Subject: subject}, need: need})
			}
		}
	}
	subject := item.subject()
	if item.need != nil {
		add(item.need.Acts, subject, item.need)
	}
	for _, n := range b.latest.Needs {
		if item.card != nil && n.Run == subject.Run && n.Task == subject.Task {
			add(n.Acts, n.Subject, &n)
		}
	}
	if card := b.card(subject.Run, subject.Task); card != nil {
		add(card.Acts, subject, nil)
	}
	return all
}

func (b *screen) press(ctx context.Context, keys []byte) {
	b.quit, b.touched = len(keys) == 0, true // the terminal has gone
	for b.keys = append(b.keys, keys...); len(b.keys) > 0 && !b.quit && b.attach == ""; {
		n := console.KeyLength(b.keys)
		if string(b.keys) == "\x1b" { // a sequence comes in one read, so this is the key itself
			n = 1
		}
		if n == 0 {
			return
		}
		key := strings.Replace(string(b.keys[:n]), "\x1bO", "\x1b[", 1)
		if b.keys = b.keys[n:]; b.asking != nil {
			b.answer(ctx, key)
		} else if key == ansi.BracketedPasteStart || key == ansi.BracketedPasteEnd || b.pasting { // pasted text is no commands
			b.pasting = key != ansi.BracketedPasteEnd
		} else {
			b.command(ctx, key)
		}
	}
}

func (b *screen) answer(ctx context.Context, key string) {
	p := b.asking
	switch {
	case p.Prompt == "":
		if b.asking, b.pasting = nil, key == ansi.BracketedPasteStart; key == "y" || key == "Y" {
			b.act(ctx, p)
		}
	case !p.line.Pasting && (key == "\x1b" || key == "\x03"):
		b.asking = nil
	default:
		entered, _ := p.line.Press([]byte(key))
		if len(entered) == 0 && (key != "\r" || p.line.Pasting || !p.Optional) {
			return
		}
		if p.order.Text = strings.Join(entered, ""); p.need != nil {
			p.order.Text = work.ChosenOption(p.need.Options, p.order.Text)
		}
		b.asking = nil
		b.act(ctx, p)
	}
}

// act does not hold up the board, since a promote may wait for checks. Text that could not be sent is given back.
func (b *screen) act(ctx context.Context, p *prompt) {
	b.message = console.Dim.Paint(string(p.Name) + " " + cmp.Or(p.order.Task, p.order.Ref, p.order.Run) + "…")
	go func() {
		said, err := board.Do(ctx, b.Client, p.order)
		b.post(ctx, func() {
			if b.message = console.Green.Paint(said); err == nil {
				return
			}
			failure := fault.From(err)
			if b.message = console.Red.Paint(failure.Message); failure.Next != "" {
				b.message.Text += ". Next: " + failure.Next
			}
			if p.order.Text != "" && b.asking == nil {
				b.asking = p
				p.line.Set(p.order.Text)
			}
		})
	}()
}

func (b *screen) command(ctx context.Context, key string) {
	page := max(b.window.Rows-6, 1)
	steps := map[string]int{"\x1b[A": -1, "k": -1, "\x1b[B": 1, "j": 1, "\x1b[5~": -page, "\x1b[6~": page, " ": page, "\x1b[H": -1 << 30, "\x1b[1~": -1 << 30, "\x1b[F": 1 << 30, "\x1b[4~": 1 << 30}
	choices := b.choices()
	chosen := slices.IndexFunc(choices, func(c prompt) bool { return c.Key == key })
	b.message = console.Painted{}
	switch {
	case key == "\x03":
		b.quit = true
	case b.help || key == "?":
		b.help = !b.help
	case b.open != nil && (key == "q" || key == "\x1b"):
		b.open.close()
		b.open = nil
	case key == "q":
		b.quit = true
	case chosen >= 0 && choices[chosen].Name == api.ActAttach:
		b.attach, b.keys = choices[chosen].order.Session, nil // what was typed ahead is no commands
	case chosen >= 0 && choices[chosen].Name == api.ActApprove && len(b.wrapped("", " ", choices[chosen].need.Text, math.MaxInt)) > b.askingRoom():
		b.message = console.Red.Paint("This window cannot show the call whole. Enlarge it, or: " + choices[chosen].need.Next)
	case chosen >= 0 && choices[chosen].Prompt+choices[chosen].Confirm == "":
		b.act(ctx, &choices[chosen])
	case chosen >= 0:
		b.asking = &choices[chosen]
	case b.open != nil:
		b.open.press(key, steps[key])
	case key == "\r":
		if s := b.current().subject(); b.card(s.Run, s.Task) != nil {
			b.open = openTask(ctx, b, *b.card(s.Run, s.Task))
		}
	default:
		b.selected = max(0, min(b.selected+steps[key], len(b.items)-1))
	}
}
