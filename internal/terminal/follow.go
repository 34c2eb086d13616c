package terminal

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"orch/internal/work"
)

const (
	// probe begins the line that orch types. It goes first and alone, until it shows: a program that kept
	// what it seemed to throw away has then only this twice. None of its keys is a usual answer to a dialog.
	probe = "ORCH:"
	// settling is the longest that a screen must be still before orch types at it.
	settling = 500 * time.Millisecond
	// maxEnters is how often Enter is pressed for a program that ignores it.
	maxEnters = 3
)

// step is how far the delivery of a task has come.
type step int

const (
	untyped step = iota
	probed
	typed
	entered
)

// delivery types the line that gives a program its task.
type delivery struct {
	line    string
	step    step
	at      time.Time // of the last thing that it typed
	before  string    // the screen's letters then
	probes  int       // on the screen before the first
	enters  int
	byLines bool // as the program read its input at the probe
	stopped bool // a dialog came in the middle
	certain bool // the program has come to rest with its task
}

// follow delivers the task and from then on tells work from rest, until the program ends. With no line, the task was an argument.
func (t *Terminal) follow(line string) {
	d := &delivery{line: line}
	for {
		t.typing.Lock()
		t.mu.Lock()
		var again time.Duration
		now := time.Now()
		if t.takeBack(d, now); t.status.Delivered {
			again = t.judge(now)
		} else {
			again = t.deliver(d)
		}
		stirred := t.stirred
		t.mu.Unlock()
		t.typing.Unlock()

		var later <-chan time.Time
		if again > 0 {
			later = time.After(again)
		}
		select {
		case <-stirred:
		case <-later:
		case <-t.process.Done():
			return
		}
	}
}

// takeBack undoes a delivery if the program's first rest is at a dialog of its start. Some show an input line while
// they load, and ask only then whether to trust the folder.
func (t *Terminal) takeBack(d *delivery, now time.Time) {
	if !t.status.Delivered || d.certain || d.line == "" || now.Sub(t.activeAt) < t.settings.IdleAfter {
		return
	}
	s := t.sight()
	if d.certain = d.shows(s) || t.typedAt.After(d.at) || !s.asksToBegin(); !d.certain {
		t.status.Delivered, t.deadline = false, time.Now().Add(t.settings.ReadyTimeout)
		d.step, d.enters, d.stopped = typed, 0, true
	}
}

// judge says whether a program that has its task is at rest. It returns when to look again, or 0.
func (t *Terminal) judge(now time.Time) time.Duration {
	if left := t.settings.IdleAfter - now.Sub(t.activeAt); left > 0 {
		if !t.drafting || time.Since(t.typedAt) > t.settings.IdleAfter {
			t.setLocked(work.Health{Condition: work.Progressing})
		}
		return left
	}
	s := t.sight()
	if t.screen.history.settle(s.lines); t.shown > 4<<10 { // an idle keeper would hold its garbage for minutes
		t.shown = 0
		go debug.FreeOSMemory()
	}
	if t.ready == nil || t.ready.MatchString(s.text()) {
		t.setLocked(work.Health{Condition: work.Idle, Evidence: "its screen is at rest, which does not mean that it is done"})
	} else if question := s.dialog(nil); question != "" {
		t.setLocked(atDialog(question))
	}
	return 0
}

func atDialog(line string) work.Health {
	return work.Health{Condition: work.AtDialog, Evidence: fmt.Sprintf("its screen shows %q", work.Headline(line, 120))}
}

// deliver takes the next step that is safe. It returns when to look again, or 0.
func (t *Terminal) deliver(d *delivery) time.Duration {
	s, pause := t.sight(), min(settling, t.settings.IdleAfter)
	if d.step == entered && letters(s.text()) != d.before {
		return t.delivered()
	}
	still := time.Since(t.activeAt) >= pause && strings.Join(s.lines, "\n") == t.text
	matches := t.ready != nil && t.ready.MatchString(s.text())
	question, vouched := "", t.vouched != nil
	if !matches {
		question = d.without(s, t.vouched).dialog(t.answered)
	}
	// A line reader that shows no prompt may only be loading.
	ready := vouched || matches || t.ready == nil && question == "" && s.text() != "" && (s.atPrompt || !s.byLines)

	health := work.Health{Condition: work.Starting}
	switch {
	case question != "":
		if d.stopped = d.step != untyped; still || t.status.Health.Condition == work.AtDialog {
			health = atDialog(question)
		}
	case d.line == "" && !still && time.Now().After(t.deadline): // it went straight to work, and has not rested since
		return t.delivered()
	case !still && !vouched && (!matches || time.Since(t.typedAt) < pause): // the pattern stands even for a screen that never rests
	case d.line == "" && (ready || t.ready == nil && s.text() != ""):
		return t.delivered()
	case ready || d.step != untyped:
		t.typeNext(d, s, pause, ready)
	}
	if still && (d.step == untyped || question != "") {
		t.screen.history.settle(s.lines)
	}

	left := time.Until(t.deadline)
	if left <= 0 {
		health = work.Health{Condition: work.Unready, Evidence: fmt.Sprintf("it has not taken its task in %s", t.settings.ReadyTimeout)}
	}
	t.setLocked(health)
	switch waiting := ready && d.step == untyped || d.step == probed || d.step == typed || d.step == entered && d.enters < maxEnters; {
	case !still || waiting && question == "" && left > 0:
		return pause / 2
	case left > 0:
		return left
	}
	return 0
}

// without returns a sight less the lines that a person has vouched for, and less what orch has typed, whose path could read like a dialog.
func (d *delivery) without(s sight, vouched []string) sight {
	own, lines := letters(d.line), make([]string, len(s.lines))
	for y, line := range s.lines {
		line, _, _ = strings.Cut(line, probe)
		wrapped := d.step >= typed && len(letters(line)) >= 12 && strings.Contains(own, letters(line))
		if line = strings.TrimRight(line, " "); !wrapped && !slices.Contains(vouched, line) {
			lines[y] = line
		}
	}
	s.lines, s.atPrompt = lines, s.atPrompt || d.step != untyped && d.shows(s)
	return s
}

func (d *delivery) shows(s sight) bool { return strings.Count(s.text(), probe) > d.probes }

func (t *Terminal) typeNext(d *delivery, s sight, pause time.Duration, ready bool) {
	if d.step < entered && (d.stopped && !d.shows(s) || d.byLines != s.byLines) { // a dialog took what had been typed, or only the kernel did
		d.step = untyped
	}
	d.stopped = false
	if t.device.unread() { // more would reach whatever the program shows next
		return
	}
	overdue := time.Since(d.at) >= 3*pause
	var keys string
	switch {
	case d.step == untyped && ready:
		keys, d.step, d.probes = probe, probed, strings.Count(s.text(), probe)
		if d.byLines = s.byLines; d.byLines {
			keys += "\x04" // which hands over half a line, to see that it is read
		}
	case d.step == probed && d.shows(s) && time.Since(d.at) >= pause:
		keys, d.step = " "+d.line, typed
	case d.step == probed && overdue && ready && time.Now().Before(t.deadline):
		keys = probe
	case d.step == typed && letters(s.text()) != d.before && time.Since(d.at) >= pause,
		d.step == entered && overdue && d.enters < maxEnters && !s.byLines:
		keys, d.step, d.enters = "\r", entered, d.enters+1
	default:
		return
	}
	d.at, d.before = time.Now(), letters(s.text())
	t.write([]byte(keys))
}

func (t *Terminal) delivered() time.Duration {
	t.status.Delivered, t.activeAt, t.drafting = true, time.Now(), false
	t.status.Inputs++
	return t.judge(t.activeAt)
}
