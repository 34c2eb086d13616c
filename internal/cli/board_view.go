package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"orch/internal/board"
	"orch/internal/work"
)

// The board uses only the terminal's own colours and reverse video, so it reads on any theme. No fact is in colour alone.

// rows lays out the whole screen, and returns the cursor's column on its last row, or -1.
func (b *boardScreen) rows() (rows []string, cursor int) {
	head := []string{b.title()}
	if b.problem != "" {
		head = append(head, b.out.sprintf("%s", paint(red, "Not live: "+b.problem)))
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

// cell fits a value to a width.
func (s *screen) cell(value painted, width int) string {
	value.text = ansi.Truncate(plain(value.text), width, "…")
	return s.render(value) + strings.Repeat(" ", max(width-ansi.StringWidth(value.text), 0))
}

func (b *boardScreen) title() string {
	var facts []string
	if b.latest.Proved != "" {
		facts = append(facts, b.latest.Proved)
	}
	if b.latest.Spend != "" {
		facts = append(facts, "spent "+b.latest.Spend)
	}
	right := strings.Join(facts, " · ")
	return b.out.cell(paint(bold, " "+b.latest.Project), max(b.window.Columns-ansi.StringWidth(right)-1, 12)) + b.out.render(right)
}

// list shows the stretch of needs and cards around the selection. Only that stretch is laid out.
func (b *boardScreen) list(room int) []string {
	type line struct {
		item int // or -1
		text painted
	}
	var lines []line
	words := func(text painted) { lines = append(lines, line{-1, text}) }
	for _, budget := range b.latest.Budgets {
		var used []string
		for _, g := range budget.Gauges {
			used = append(used, g.Text)
		}
		words(paint(dim, " "+cmp.Or(budget.Hold, "Mandate "+budget.ID+": "+cmp.Or(strings.Join(used, ", "), "no limits"))))
	}
	heading, at, counts := "", 0, map[string]int{}
	for _, item := range b.items {
		counts[item.group()]++
	}
	if len(b.latest.Needs) == 0 {
		words(painted{})
		words(paint(dim, " Nothing needs you."))
	}
	for i, item := range b.items {
		if item.card != nil && i == len(b.latest.Needs) && len(b.latest.Conflicts) > 0 {
			words(painted{})
			for _, c := range b.latest.Conflicts[:min(len(b.latest.Conflicts), 3)] {
				words(paint(yellow, " "+c.String()))
			}
		}
		if item.group() != heading {
			heading = item.group()
			words(painted{})
			words(paint(bold, fmt.Sprintf(" %s %d", heading, counts[heading])))
		}
		if i == b.selected {
			at = len(lines)
		}
		lines = append(lines, line{item: i})
	}
	if len(b.items) == 0 {
		words(paint(dim, " Start some work with `orch run PLAN` or `orch claude`, and it shows here."))
	}
	if b.top = max(min(b.top, at-2, len(lines)-room), at-room+1, 0); b.selected == 0 && at < room {
		b.top = 0
	}
	var rows []string
	for _, l := range lines[min(b.top, len(lines)):min(b.top+room, len(lines))] {
		if l.item < 0 {
			rows = append(rows, b.out.render(l.text))
		} else {
			rows = append(rows, b.row(b.items[l.item], l.item == b.selected))
		}
	}
	return rows
}

func (i boardItem) group() string {
	switch {
	case i.card != nil:
		return strings.ToUpper(string(i.card.State))
	case i.need.Chaired:
		return "WITH THE CHAIR"
	}
	return "NEEDS YOU"
}

func (b *boardScreen) row(item boardItem, selected bool) string {
	s, width := b.out, b.window.Columns
	if selected { // it is all in reverse video
		s = &screen{}
	}
	name := min(max(width/6, 12), 32)
	var text string
	if n := item.need; n != nil {
		label := needLabel(*n)
		label.text = string(n.Kind)
		text = s.cell(painted{text: cmp.Or(n.Task, n.Run)}, name) + " " + s.cell(label, 11) + s.cell(painted{text: n.Text}, max(width-name-15, 0))
	} else {
		c := item.card
		agent := cmp.Or(c.Agent, "command")
		if c.Terminal {
			agent = "tty:" + agent
		}
		doing := painted{text: cmp.Or(c.Doing, c.Title)}
		text = s.cell(paint(stateColour(c.State), c.Key), name) + " " + s.cell(paint(dim, agent), 11) + s.cell(doing, max(width-name-37, 0)) + " " +
			s.proofs(c.Proofs) + fmt.Sprintf("%6s%8s", work.Brief(c.Took(time.Now())), c.Spent)
	}
	if selected {
		return "\x1b[7m › " + text + "\x1b[27m"
	}
	return "   " + text
}

func proofMark(p work.Proof) painted {
	return map[work.Proof]painted{work.Verified: paint(green, "✓"), work.Claimed: paint(yellow, "~"), work.Unmet: paint(dim, "·")}[p]
}

// proofs shows a mark for each criterion, in six columns. If there are more, it counts those that are verified.
func (s *screen) proofs(all []work.Proof) string {
	const width = 6
	if len(all) > width {
		verified := slices.DeleteFunc(slices.Clone(all), func(p work.Proof) bool { return p != work.Verified })
		return s.cell(painted{text: fmt.Sprintf("✓%d/%d", len(verified), len(all))}, width)
	}
	var marks strings.Builder
	for _, p := range all {
		marks.WriteString(s.render(proofMark(p)))
	}
	return marks.String() + strings.Repeat(" ", width-len(all))
}

func (b *boardScreen) wrapped(shade colour, mark, text string, most int) []string {
	lines := strings.Split(strings.TrimSuffix(b.out.shaded(shade, hang(mark, text, b.window.Columns-1)), "\n"), "\n")
	if len(lines) > most {
		return append(lines[:most-1], b.out.render(paint(dim, fmt.Sprintf(" … and %d more lines", len(lines)-most+1))))
	}
	return lines
}

// askingRoom is how many lines a need may take while an act on it waits for its text or for a yes.
func (b *boardScreen) askingRoom() int { return max(b.window.Rows-8, 2) }

// rule parts the list from the footer. Where there are several Runs, it names that of the selection.
func (b *boardScreen) rule() string {
	var label string
	run := b.subject().Run
	for _, r := range b.latest.Runs {
		if r.ID == run && len(b.latest.Runs) > 1 {
			label = ansi.Truncate(plain("─ "+strings.TrimSuffix(r.ID+": "+r.Objective, ": ")+" "), b.window.Columns, "…")
		}
	}
	return b.out.render(paint(dim, label+strings.Repeat("─", max(b.window.Columns-ansi.StringWidth(label), 0))))
}

// footer says all of the selected need, and offers the keys or takes an answer.
func (b *boardScreen) footer() (rows []string, cursor int) {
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
			rows = append(rows, b.wrapped(cyan, " ", strings.Join(options, "   "), most)...)
		} else if len(need.Acts) == 0 {
			rows = append(rows, b.wrapped(cyan, " Next: ", need.Next, 2)...)
		}
	}
	if b.message.text != "" {
		rows = append(rows, b.wrapped(b.message.colour, " ", b.message.text, 4)...)
	}
	if p := b.asking; p != nil {
		name := ansi.Truncate(plain(cmp.Or(p.order.Task, p.order.Run)), b.window.Columns/4, "…")
		if p.Prompt == "" {
			return append(rows, b.out.sprintf(" %s %s %s", paint(bold, name+":"), p.Confirm, paint(bold, "y/n"))), -1
		}
		label := " " + p.Prompt + " (" + name + ") › "
		text, at := p.line.view(b.window.Columns - ansi.StringWidth(label) - 1)
		return append(rows, b.out.render(paint(bold, label))+text), ansi.StringWidth(label) + at
	}
	var hints [][2]string
	if b.open != nil {
		hints = [][2]string{{"esc", "back"}}
	} else if b.subject().Task != "" {
		hints = [][2]string{{"enter", "open"}}
	}
	for _, c := range b.choices() {
		hints = append(hints, [2]string{c.Key, string(c.Name)})
	}
	var keys strings.Builder
	for _, hint := range append(hints, [2]string{"?", "help"}) {
		keys.WriteString(b.out.sprintf(" %s %s ", paint(bold, hint[0]), hint[1]))
	}
	return append(rows, keys.String()), -1
}

func (b *boardScreen) helpLines() []string {
	rows := []row{{}, {paint(bold, "↑ ↓  j k"), "move, or scroll; also Page Up, Page Down, Home and End"}, {paint(bold, "enter"), "open a task: tab or 1 2 3 for its transcript, diff and checks"},
		{paint(bold, "esc  q"), "back; q also quits, and the work goes on"}, {}}
	for acts := range slices.Chunk(board.Acts, 5) {
		var keys []string
		for _, act := range acts {
			keys = append(keys, fmt.Sprintf("%s %-8s", act.Key, act.Name))
		}
		rows = append(rows, row{"", strings.Join(keys, "  ")})
	}
	rows = append(rows, row{"", paint(dim, "The last line offers those that apply to the selection.")}, row{},
		row{proofMark(work.Verified), "verified: orch ran its check"}, row{proofMark(work.Claimed), "claimed: only the worker's word"},
		row{proofMark(work.Unmet), "unmet"}, row{"tty:", work.TerminalManaged})
	return strings.Split(b.out.tabulate(" ", rows), "\n")
}
