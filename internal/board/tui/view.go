package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"orch/internal/board"
	"orch/internal/console"
	"orch/internal/render"
	"orch/internal/work"
)

// The board uses only the terminal's own colours and reverse video, so it reads on any theme. No fact is in colour alone.

// rows lays out the whole screen, and returns the cursor's column on its last row, or -1.
func (b *screen) rows() (rows []string, cursor int) {
	head := []string{b.title()}
	if b.problem != "" {
		head = append(head, b.Out.Sprintf("%s", console.Red.Paint("Not live: "+b.problem)))
	}
	foot, cursor := b.footer()
	foot = foot[max(0, len(foot)-max(b.window.Rows-len(head)-1, 1)):]
	room := max(b.window.Rows-len(head)-len(foot), 0)
	var body []string
	switch {
	case b.help:
		body = b.helpLines()
	case b.open != nil:
		body = b.open.rows(room)
	default:
		body = b.list(room)
	}
	rows = slices.Concat(head, append(body, make([]string, room)...)[:room], foot)
	return rows[len(rows)-b.window.Rows:], cursor
}

func (b *screen) title() string {
	var facts []string
	if b.latest.Proved != "" {
		facts = append(facts, b.latest.Proved)
	}
	if b.latest.Spend != "" {
		facts = append(facts, "spent "+b.latest.Spend)
	}
	right := strings.Join(facts, " · ")
	return b.Out.Cell(console.Bold.Paint(" "+b.latest.Project), max(b.window.Columns-ansi.StringWidth(right)-1, 12)) + b.Out.Render(right)
}

// list shows the stretch of needs and cards around the selection. Only that stretch is laid out.
func (b *screen) list(room int) []string {
	type line struct {
		item int // or -1
		text console.Painted
	}
	var lines []line
	words := func(text console.Painted) { lines = append(lines, line{-1, text}) }
	for _, budget := range b.latest.Budgets {
		var used []string
		for _, g := range budget.Gauges {
			used = append(used, g.Text)
		}
		words(console.Dim.Paint(" " + cmp.Or(budget.Hold, "Mandate "+budget.ID+": "+cmp.Or(strings.Join(used, ", "), "no limits"))))
	}
	heading, at, counts := "", 0, map[string]int{}
	for _, item := range b.items {
		counts[item.group()]++
	}
	if len(b.latest.Needs) == 0 {
		words(console.Painted{})
		words(console.Dim.Paint(" Nothing needs you."))
	}
	for i, item := range b.items {
		if item.card != nil && i == len(b.latest.Needs) && len(b.latest.Conflicts) > 0 {
			words(console.Painted{})
			for _, c := range b.latest.Conflicts[:min(len(b.latest.Conflicts), 3)] {
				words(console.Yellow.Paint(" " + c.String()))
			}
		}
		if item.group() != heading {
			heading = item.group()
			words(console.Painted{})
			words(console.Bold.Paint(fmt.Sprintf(" %s %d", heading, counts[heading])))
		}
		if i == b.selected {
			at = len(lines)
		}
		lines = append(lines, line{item: i})
	}
	if len(b.items) == 0 {
		words(console.Dim.Paint(" Start some work with `orch run PLAN` or `orch claude`, and it shows here."))
	}
	under := min(at+1, len(lines)-1) // it stays in view, since the last row may give way to a count
	if b.top = max(min(b.top, at-2, len(lines)-room), min(under-room+1, at), 0); b.selected == 0 && under < room {
		b.top = 0
	}
	if last := b.top + room - 1; last > at && last < len(lines)-1 {
		hidden := slices.DeleteFunc(slices.Clone(lines[last:]), func(l line) bool { return l.item < 0 })
		if len(hidden) > 0 {
			lines[last] = line{-1, console.Dim.Paint(fmt.Sprintf("   ↓ %d more", len(hidden)))}
		}
	}
	var rows []string
	for _, l := range lines[min(b.top, len(lines)):min(b.top+room, len(lines))] {
		if l.item < 0 {
			rows = append(rows, b.Out.Render(l.text))
		} else {
			rows = append(rows, b.row(b.items[l.item], l.item == b.selected))
		}
	}
	return rows
}

func (i item) group() string {
	switch {
	case i.card != nil:
		return strings.ToUpper(string(i.card.State))
	case i.need.Chaired:
		return "WITH THE CHAIR"
	}
	return "NEEDS YOU"
}

func (b *screen) row(item item, selected bool) string {
	s, width := b.Out, b.window.Columns
	if selected { // it is all in reverse video
		s = &console.Screen{}
	}
	name := min(max(width/6, 12), 32)
	var text string
	if n := item.need; n != nil {
		label := render.Need(*n)
		label.Text = string(n.Kind)
		text = s.Cell(console.Painted{Text: cmp.Or(n.Task, n.Run)}, name) + " " + s.Cell(label, 11) + s.Cell(console.Painted{Text: n.Text}, max(width-name-15, 0))
	} else {
		c := item.card
		agent := cmp.Or(c.Agent, "command")
		if c.Terminal {
			agent = "tty:" + agent
		}
		doing := console.Painted{Text: cmp.Or(c.Doing, c.Title)}
		text = s.Cell(render.StateColour(c.State).Paint(c.Key), name) + " " + s.Cell(console.Dim.Paint(agent), 11) + s.Cell(doing, max(width-name-37, 0)) + " " +
			proofs(s, c.Proofs) + fmt.Sprintf("%6s%8s", work.Brief(c.Took(time.Now())), c.Spent)
	}
	if selected {
		return "\x1b[7m › " + text + "\x1b[27m"
	}
	return "   " + text
}

func proofMark(p work.Proof) console.Painted {
	return map[work.Proof]console.Painted{work.Verified: console.Green.Paint("✓"), work.Claimed: console.Yellow.Paint("~"), work.Unmet: console.Dim.Paint("·")}[p]
}

// proofs shows a mark for each criterion, in six columns. If there are more, it counts those that are verified.
func proofs(s *console.Screen, all []work.Proof) string {
	const width = 6
	if len(all) > width {
		verified := slices.DeleteFunc(slices.Clone(all), func(p work.Proof) bool { return p != work.Verified })
		return s.Cell(console.Painted{Text: fmt.Sprintf("✓%d/%d", len(verified), len(all))}, width)
	}
	var marks strings.Builder
	for _, p := range all {
		marks.WriteString(s.Render(proofMark(p)))
	}
	return marks.String() + strings.Repeat(" ", width-len(all))
}

func (b *screen) wrapped(shade console.Colour, mark, text string, most int) []string {
	lines := strings.Split(strings.TrimSuffix(b.Out.Shaded(shade, console.Hang(mark, text, b.window.Columns-1)), "\n"), "\n")
	if len(lines) > most {
		return append(lines[:most-1], b.Out.Render(console.Dim.Paint(fmt.Sprintf(" … and %d more lines", len(lines)-most+1))))
	}
	return lines
}

// askingRoom is how many lines a need may take while an act on it waits for its text or for a yes.
func (b *screen) askingRoom() int { return max(b.window.Rows-8, 2) }

// rule parts the list from the footer. Where there are several Runs, it names that of the selection.
func (b *screen) rule() string {
	var label string
	run := b.subject().Run
	for _, r := range b.latest.Runs {
		if r.ID == run && len(b.latest.Runs) > 1 {
			label = ansi.Truncate(console.Plain("─ "+strings.TrimSuffix(r.ID+": "+r.Objective, ": ")+" "), b.window.Columns, "…")
		}
	}
	return b.Out.Render(console.Dim.Paint(label + strings.Repeat("─", max(b.window.Columns-ansi.StringWidth(label), 0))))
}

// footer says all of the selected need, and offers the keys or takes an answer.
func (b *screen) footer() (rows []string, cursor int) {
	rows = []string{b.rule()}
	need, most := b.current().need, 4
	if b.open != nil || b.help {
		need = nil
	}
	if b.asking != nil {
		need, most = b.asking.need, b.askingRoom()
	}
	if need != nil {
		rows = append(rows, b.wrapped("", " ", need.Text, most)...)
		var options []string
		for i, option := range need.Options {
			options = append(options, fmt.Sprintf("%d. %s", i+1, option))
		}
		if len(options) > 0 {
			rows = append(rows, b.wrapped(console.Cyan, " ", strings.Join(options, "   "), most)...)
		} else if len(need.Acts) == 0 {
			rows = append(rows, b.wrapped(console.Cyan, " Next: ", need.Next, 2)...)
		}
	}
	if b.message.Text != "" {
		rows = append(rows, b.wrapped(b.message.Colour, " ", b.message.Text, 4)...)
	}
	if p := b.asking; p != nil {
		name := ansi.Truncate(console.Plain(cmp.Or(p.order.Task, p.order.Run)), b.window.Columns/4, "…")
		if p.Prompt == "" {
			return append(rows, b.Out.Sprintf(" %s %s %s", console.Bold.Paint(name+":"), p.Confirm, console.Bold.Paint("y/n"))), -1
		}
		label := " " + p.Prompt + " (" + name + ") › "
		text, at := p.line.View(b.window.Columns - ansi.StringWidth(label) - 1)
		return append(rows, b.Out.Render(console.Bold.Paint(label))+text), ansi.StringWidth(label) + at
	}
	var keys strings.Builder
	for _, hint := range b.hints() {
		keys.WriteString(b.Out.Sprintf(" %s %s ", console.Bold.Paint(hint[0]), hint[1]))
	}
	return append(rows, keys.String()), -1
}

// hints returns the keys that apply now, each with what it does.
func (b *screen) hints() (hints [][2]string) {
	switch {
	case b.help:
		return [][2]string{{"any key", "back"}}
	case b.open != nil:
		hints = [][2]string{{"esc", "back"}}
	case b.subject().Task != "":
		hints = [][2]string{{"enter", "open"}}
	}
	for _, c := range b.choices() {
		hints = append(hints, [2]string{c.Key, string(c.Name)})
	}
	if hints = append(hints, [2]string{"?", "help"}); b.open == nil {
		hints = append(hints, [2]string{"q", "quit"})
	}
	return hints
}

func (b *screen) helpLines() []string {
	rows := []console.Row{{}, {console.Bold.Paint("↑ ↓  j k"), "move, or scroll; also Page Up, Page Down, Home and End"}, {console.Bold.Paint("enter"), "open a task: tab or 1 2 3 for its transcript, diff and checks"},
		{console.Bold.Paint("esc  q"), "back; q also quits, and the work goes on"}, {}}
	for acts := range slices.Chunk(board.Acts, 5) {
		var keys []string
		for _, act := range acts {
			keys = append(keys, fmt.Sprintf("%s %-8s", act.Key, act.Name))
		}
		rows = append(rows, console.Row{"", strings.Join(keys, "  ")})
	}
	rows = append(rows, console.Row{"", console.Dim.Paint("The board's last line offers those that apply to the selection.")}, console.Row{},
		console.Row{proofMark(work.Verified), "verified: orch ran its check"}, console.Row{proofMark(work.Claimed), "claimed: only the worker's word"},
		console.Row{proofMark(work.Unmet), "unmet"}, console.Row{"tty:", work.TerminalManaged})
	return strings.Split(b.Out.Tabulate(" ", rows), "\n")
}
