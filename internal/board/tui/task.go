package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/board"
	"orch/internal/client"
	"orch/internal/console"
	"orch/internal/proc"
	"orch/internal/render"
	"orch/internal/transcript"
	"orch/internal/work"
)

// How much of a transcript an open task starts with, and keeps.
const (
	tailBytes   = 256 << 10
	tailEntries = 1000
)

// The tabs of an open task.
const (
	transcriptTab = iota
	diffTab
	checksTab
	tabs
)

// taskPane is one task, opened on the board.
type taskPane struct {
	board *screen
	life  context.Context
	close context.CancelFunc
	stale chan struct{} // its diff or its checks may have changed

	card    api.Card
	tab     int
	offset  [tabs]int // from the top or, for the transcript, from the end
	entries []transcript.Entry
	diff    *board.Diff
	detail  api.TaskDetail
	trouble error
	lines   []string // of the tab, or nil if they must be laid out again
	width   int
}

func openTask(ctx context.Context, b *screen, card api.Card) *taskPane {
	p := &taskPane{board: b, stale: make(chan struct{}, 1), card: api.Card{Run: card.Run, Key: card.Key}}
	p.life, p.close = context.WithCancel(ctx)
	if card.State != work.Running {
		p.tab = checksTab
	}
	p.follow(&card)
	go p.refresh(api.TaskRef{InRun: api.InRun{Run: card.Run}, Key: card.Key}, card.ID)
	return p
}

// follow takes the task's latest card.
func (p *taskPane) follow(card *api.Card) {
	if card == nil {
		return
	}
	if card.Session != "" && p.card.Session == "" {
		go p.watch(card.Session)
	}
	if card.State != p.card.State || card.Doing != p.card.Doing && (p.tab == diffTab || card.State != work.Running) {
		p.markStale()
	}
	p.card = *card
}

func (p *taskPane) markStale() {
	select {
	case p.stale <- struct{}{}:
	default:
	}
}

func (p *taskPane) change(fn func()) { p.board.post(p.life, func() { fn(); p.lines = nil }) }

func (p *taskPane) refresh(task api.TaskRef, id int64) {
	for rest := time.Duration(0); !proc.Within(rest, p.life.Done()); rest = time.Second {
		select {
		case <-p.stale:
		case <-p.life.Done():
			return
		}
		detail, err := client.Call(p.life, p.board.Client, api.ShowTask, "", api.ShowRequest{TaskRef: task})
		p.change(func() { p.detail, p.trouble = detail, err })
		if detail.Session != "" {
			diff, err := board.ReadDiff(p.life, p.board.Client, detail.Session, id)
			p.change(func() { p.diff, p.trouble = &diff, err })
		}
	}
}

func (p *taskPane) watch(session string) {
	req := api.AttachRequest{Session: session, Cursor: -tailBytes}
	for rest := time.Duration(0); !proc.Within(rest, p.life.Done()); {
		news, err := client.Call(p.life, p.board.Client, api.Watch, "", req)
		if rest = 40 * time.Millisecond; err != nil {
			rest = time.Second
			continue
		}
		req.Standing, req.Cursor = news.Standing, news.Next
		p.change(func() {
			for _, e := range news.Entries {
				if p.offset[transcriptTab] > 0 { // whoever has scrolled back keeps their place
					p.offset[transcriptTab] += strings.Count(render.Entry(p.board.Out, e, p.width), "\n")
				}
			}
			p.entries = append(p.entries, news.Entries...)
			p.entries = p.entries[max(0, len(p.entries)-tailEntries):]
		})
	}
}

func (p *taskPane) press(key string, step int) {
	tab := p.tab
	switch key {
	case "\t", "\x1b[C", "l":
		tab = (tab + 1) % tabs
	case "\x1b[Z", "\x1b[D", "h":
		tab = (tab + tabs - 1) % tabs
	case "1", "2", "3":
		tab = int(key[0] - '1')
	}
	if tab != p.tab {
		if p.tab, p.lines = tab, nil; tab == diffTab {
			p.markStale()
		}
	}
	if p.tab == transcriptTab {
		step = -step
	}
	p.offset[p.tab] += step
}

func (p *taskPane) rows(room int) []string {
	s, c := p.board.Out, p.card
	agent := cmp.Or(c.Agent, "command")
	if c.Terminal {
		agent += ", " + work.TerminalManaged
	}
	var bar strings.Builder
	for i, name := range []string{"1 Transcript", "2 Diff", "3 Checks"} {
		if i == p.tab {
			name = "\x1b[7m " + name + " \x1b[27m"
		} else {
			name = " " + name + " "
		}
		bar.WriteString(" " + name)
	}
	head := []string{
		"", s.Sprintf(" %s  %s  %s  %s", console.Bold.Paint(c.Key), render.State(c.State), console.Dim.Paint(strings.TrimSpace(agent+"  "+work.Brief(c.Took(time.Now()))+"  "+c.Spent)), c.Title), bar.String(),
	}
	if p.lines == nil || p.width != p.board.window.Columns {
		p.width = p.board.window.Columns
		p.lines = strings.Split(strings.TrimSuffix([tabs]func() string{p.transcript, p.changes, p.checks}[p.tab](), "\n"), "\n")
	}
	room = max(room-len(head), 0)
	last := max(len(p.lines)-room, 0)
	top := max(0, min(p.offset[p.tab], last))
	if p.offset[p.tab] = top; p.tab == transcriptTab {
		top = last - top
	}
	return append(head, p.lines[top:min(top+room, len(p.lines))]...)
}

func (p *taskPane) note(text string) string {
	return p.board.Out.Sprintf("\n %s\n", console.Dim.Paint(text))
}

func (p *taskPane) transcript() string {
	var b strings.Builder
	for _, e := range p.entries {
		b.WriteString(render.Entry(p.board.Out, e, p.width))
	}
	return cmp.Or(b.String(), p.note("Nothing has been said yet."))
}

func (p *taskPane) changes() string {
	s := p.board.Out
	switch {
	case p.trouble != nil:
		return p.note(p.trouble.Error())
	case p.diff == nil && p.card.Session != "":
		return p.note("Reading…")
	case p.diff == nil || len(p.diff.Files) == 0 && !p.diff.Cut:
		return p.note("No changes.")
	}
	var b strings.Builder
	for _, f := range p.diff.Files {
		b.WriteString(s.Sprintf("\n %s  %s\n", console.Bold.Paint(f.Path), console.Dim.Paint(f.Note)))
		for _, l := range f.Lines {
			if text := strings.ReplaceAll(l.Text, "\t", "    "); l.Mark == "@" {
				b.WriteString(s.Sprintf("%s\n", console.Cyan.Paint("    ⋮ "+text)))
			} else { // wrapped, since what is cut off would land unseen
				shade := map[string]console.Colour{"+": console.Green, "-": console.Red}[l.Mark]
				b.WriteString(s.Shaded(shade, console.HardHang(fmt.Sprintf("%5d %s", l.Number, l.Mark), console.Plain(text), p.width)))
			}
		}
	}
	if p.diff.Cut {
		b.WriteString(p.note("It is too long to show whole: orch diff " + work.ShellWord(p.card.Session)))
	}
	return b.String()
}

func (p *taskPane) checks() string {
	s, d := p.board.Out, p.detail
	var b strings.Builder
	if d.Reason != "" {
		b.WriteString("\n" + console.Hang(" ", d.Reason, p.width))
	}
	b.WriteString("\n")
	for _, f := range d.Criteria {
		b.WriteString(s.Shaded(proofMark(f.State).Colour, console.Hang(fmt.Sprintf(" %s %-9s", proofMark(f.State), f.State), f.Text, p.width)))
	}
	for _, a := range slices.Backward(d.History) {
		b.WriteString("\n" + s.Shaded(console.Bold, console.Hang(" ", fmt.Sprintf("Attempt %d: %s", a.Number, a.Outcome()), p.width)))
		if a.Report != nil && a.Report.Summary != "" {
			b.WriteString(console.Hang("   It says: ", a.Report.Summary, p.width))
		}
		if a.Verdict == nil {
			continue
		}
		for _, caveat := range a.Verdict.Caveats() {
			b.WriteString(s.Shaded(console.Yellow, console.Hang("   ! ", caveat, p.width)))
		}
		for _, r := range a.Verdict.AllChecks() {
			shade := console.Red
			if r.OK() {
				shade = console.Green
			}
			b.WriteString(s.Shaded(shade, console.Hang("   ", r.String(), p.width)) + console.Hang("     ", r.Output, p.width))
		}
	}
	return b.String()
}
