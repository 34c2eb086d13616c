package follow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/render"
	"orch/internal/work"
)

// progress shows a Run as it goes. Piped, it prints a line for each event. On a terminal it
// prints the events that matter, and below them keeps a live line for each task in hand.
type progress struct {
	screen *console.Screen
	live   bool
	start  time.Time

	mu     sync.Mutex
	tasks  []*liveTask
	byKey  map[string]*liveTask
	pad    int // the width of the keys so far
	drawn  int // lines of the live part that are on the screen
	frame  int
	closed bool

	suspended bool   // a person is typing below
	backlog   string // what could not be printed meanwhile
}

type liveTask struct {
	key      string
	state    work.State
	since    time.Time
	activity string
}

func newProgress(s *console.Screen) *progress {
	return &progress{screen: s, live: s.Terminal, start: time.Now(), byKey: map[string]*liveTask{}}
}

func (p *progress) begin(tasks []work.Task, only []string) {
	for _, t := range tasks {
		if len(only) == 0 || slices.Contains(only, t.Key) {
			p.byKey[t.Key] = &liveTask{key: t.Key, state: t.State, since: p.start}
			p.tasks = append(p.tasks, p.byKey[t.Key])
			p.pad = max(p.pad, min(console.Columns(t.Key), 24))
		}
	}
}

func (p *progress) add(events []work.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var lines strings.Builder
	for _, e := range events {
		if e.Kind == work.StopEvent || e.Kind == work.ReleaseEvent { // it says nothing that the verdict did not
			continue
		}
		if t := p.byKey[e.Task]; t != nil {
			if t.activity = e.Text; t.state != e.State {
				t.state, t.since = e.State, time.Now()
			}
		}
		if !p.live || notable(e) {
			lines.WriteString(p.line(e))
		}
	}
	p.draw(lines.String())
}

// notable picks the events that stay on a terminal: those that say more than the live lines did.
func notable(e work.Event) bool {
	return e.Kind == work.RunEvent || e.Kind == work.MailEvent || e.Kind == work.HealthEvent || e.Kind == work.GateEvent || e.Kind == work.MandateEvent ||
		e.Kind == work.TaskEvent && (e.Text != "" || e.State == work.Promoted)
}

func (p *progress) line(e work.Event) string {
	at := console.Dim.Paint(clock(e.At.Sub(p.start)))
	if e.Task == "" {
		return p.screen.Sprintf("%s  %s: %s\n", at, e.Run, e.Text)
	}
	p.pad = max(p.pad, min(console.Columns(e.Task), 24))
	key := e.Task + strings.Repeat(" ", max(0, p.pad-console.Columns(e.Task)))
	state := render.StateColour(e.State).Paint(fmt.Sprintf("%-9s", e.State))
	return strings.TrimRight(p.screen.Sprintf("%s  %s  %s  %s", at, key, state, e.Text), " ") + "\n"
}

func clock(d time.Duration) string {
	seconds := int(max(d, 0).Seconds())
	return fmt.Sprintf("%2d:%02d", seconds/60, seconds%60)
}

func (p *progress) tick(workers []api.WorkerDetail) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range workers {
		if t := p.byKey[w.Key]; t != nil && t.state == work.Running {
			if t.activity = cmp.Or(w.Health.String(), w.Activity, t.activity); w.Terminal {
				t.activity = strings.TrimSuffix(work.TerminalManaged+" · "+cmp.Or(w.Health.String(), w.Activity), " · ")
			}
		}
	}
	p.frame++
	p.draw("")
}

func (p *progress) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed, p.suspended = true, false
	p.draw("")
}

// say prints lines that stay.
func (p *progress) say(lines string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.draw(lines)
}

// suspend prints a prompt in place of the live part, and then nothing until resume.
func (p *progress) suspend(prompt string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.draw(prompt)
	p.closed, p.suspended = false, true
}

func (p *progress) resume(lines string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.suspended, p.backlog = false, lines+p.backlog
	p.draw("")
}

// draw replaces the live part of the screen, with lines that stay above it.
func (p *progress) draw(lines string) {
	if p.backlog += lines; p.suspended {
		return
	}
	lines, p.backlog = p.backlog, ""
	if p.drawn > 0 {
		lines = fmt.Sprintf("\r\x1b[%dA\x1b[J", p.drawn) + lines
	}
	p.drawn = 0
	if p.live && !p.closed {
		// With wrapping off, each line takes one row however long it is.
		part := p.livePart()
		lines += "\x1b[?7l" + part + "\x1b[?7h"
		p.drawn = strings.Count(part, "\n")
	}
	p.screen.Write(lines)
}

func (p *progress) livePart() string {
	height := p.screen.Size().Rows
	spinner := []string{"◐", "◓", "◑", "◒"}[p.frame%4]
	var rows []console.Row
	counts := map[work.State]int{}
	for _, t := range p.tasks {
		counts[t.state]++
		if (t.state.Active() || t.state == work.Accepted) && len(rows) < height-4 {
			mark := spinner
			if t.state == work.Accepted {
				mark = "·"
			}
			rows = append(rows, console.Row{console.Cyan.Paint(mark), t.key, render.State(t.state), clock(time.Since(t.since)), console.Dim.Paint(t.activity)})
		}
	}
	return "\n" + p.screen.Tabulate("  ", rows) + p.screen.Sprintf("  %s\n", console.Dim.Paint(work.States(counts)+" · Ctrl-C stops the workers and keeps their work"))
}
