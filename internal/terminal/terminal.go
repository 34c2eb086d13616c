// Package terminal holds a program that has no protocol in a PTY, with an emulator behind it.
// It can say what the program shows and whether that is at rest, and never that its work is done.
package terminal

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"orch/internal/agent"
	"orch/internal/proc"
	"orch/internal/work"
)

const (
	// glance is how often the screen is read while output comes. None is read while none does.
	glance = 50 * time.Millisecond
	// keyGap parts text from a key, and one key from the next, or a program would take them for one paste or sequence.
	keyGap = 30 * time.Millisecond
	// backlog is how many pieces of input may wait for a program that does not read.
	backlog = 256
)

// Status is how a program is getting on.
type Status struct {
	Health    work.Health
	Delivered bool // it has taken its task
	Inputs    int  // how often it has been given something to act on
}

// View is a Status with the screen.
type View struct {
	Status
	Version int64 // rises with each change to either
	Text    string
	Frame   *Frame `json:",omitempty"`
}

// Terminal is a running program. It is an agent.Session.
type Terminal struct {
	settings agent.TerminalSettings
	ready    *regexp.Regexp // or nil
	sink     agent.Sink
	device   device
	process  *proc.Process
	input    chan []byte
	done     chan struct{}
	typing   sync.Mutex // held for the whole of one Input

	mu       sync.Mutex
	screen   *screen
	status   Status
	version  int64
	drawn    chan struct{} // closed when version rises
	stirred  chan struct{} // closed when the text, the status or the input has changed
	glancing bool
	shown    int       // bytes of output since it was last at rest
	text     string    // as last read
	activeAt time.Time // when that last changed, or anything was typed
	typedAt  time.Time
	drafting bool      // a person is in the middle of a line, so a change of the screen is only its echo
	deadline time.Time // for taking the task
	answered []string  // the screen at which a person last typed
	vouched  []string  // one of which they said that it is ready
	inputs   []string  // the ids of the latest
}

func (t *Terminal) run(task string) {
	read := make(chan struct{})
	go func() {
		defer close(read)
		for buf := make([]byte, 16<<10); ; {
			n, err := t.device.master.Read(buf)
			if t.show(buf[:n]); err != nil {
				return
			}
		}
	}()
	go func() {
		for {
			select {
			case data := <-t.input:
				_, _ = t.device.master.Write(data)
			case <-t.done:
				return
			}
		}
	}()
	followed := make(chan struct{})
	go func() {
		defer close(followed)
		t.follow(task)
	}()

	<-t.process.Done()
	t.device.slave.Close()
	proc.Within(250*time.Millisecond, read) // a descendant may hold the terminal
	t.device.close()
	<-read
	<-followed
	t.mu.Lock()
	t.screen.history.settle(t.screen.lines())
	t.screen.close()
	t.status.Delivered = t.status.Delivered || task == "" // it was an argument
	t.mu.Unlock()
	t.set(work.Ended, t.process.Exit().String())
	close(t.done)
}

func (t *Terminal) show(output []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screen.feed(output)
	t.shown += len(output)
	t.redrawn()
	if !t.glancing {
		t.glancing = true
		time.AfterFunc(glance, t.glance)
	}
}

func (t *Terminal) glance() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.glancing = false
	lines := t.screen.lines()
	t.screen.history.look(lines)
	if text := strings.Join(lines, "\n"); text != t.text {
		t.text, t.activeAt = text, time.Now()
		wake(&t.stirred)
	}
}

func wake(ch *chan struct{}) {
	close(*ch)
	*ch = make(chan struct{})
}

func (t *Terminal) redrawn() {
	t.version++
	wake(&t.drawn)
}

func (t *Terminal) set(condition work.Condition, evidence string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.setLocked(work.Health{Condition: condition, Evidence: evidence})
}

func (t *Terminal) setLocked(h work.Health) {
	if h != t.status.Health {
		t.status.Health = h
		t.redrawn()
	}
}

// write never blocks. It reports whether there was room.
func (t *Terminal) write(data []byte) bool {
	select {
	case t.input <- data:
		return true
	default:
		return false
	}
}

// sight reads the screen. The caller holds mu.
func (t *Terminal) sight() sight {
	at := t.screen.CursorPosition()
	s := sight{lines: t.screen.lines(), cursor: min(at.Y, t.screen.Height()-1)}
	before := t.screen.lineTo(s.cursor, at.X)
	s.atPrompt = promptEnd().MatchString(before) && letters(before) == letters(s.lines[s.cursor])
	byLines, echo := t.device.discipline()
	s.byLines, s.secret = byLines, byLines && !echo
	return s
}

// Await returns the View once enough holds of its Status and version, or the program has ended. If ctx ends first, it returns the View as it is.
func (t *Terminal) Await(ctx context.Context, framed bool, enough func(Status, int64) bool) View {
	t.mu.Lock()
	defer t.mu.Unlock()
	for !enough(t.status, t.version) && t.status.Health.Condition != work.Ended && ctx.Err() == nil {
		drawn := t.drawn
		t.mu.Unlock()
		select {
		case <-drawn:
		case <-ctx.Done():
		}
		t.mu.Lock()
	}
	v := View{Status: t.status, Version: t.version}
	if framed {
		v.Frame = t.screen.frame()
		v.Frame.Start = t.process.PID
	} else {
		v.Text = sight{lines: t.screen.lines()}.text()
	}
	return v
}

// Send does nothing: a Terminal gives its program the task by itself, once that is ready.
func (*Terminal) Send(context.Context, string) error { return nil }

// Interrupt does nothing, since no key means that to every program.
func (*Terminal) Interrupt(context.Context) error { return nil }

// Quit hangs up, which also ends the programs that ignore SIGTERM because they are interactive.
func (t *Terminal) Quit() {
	if !proc.Within(0, t.process.Done()) {
		_ = syscall.Kill(-t.process.PID, syscall.SIGHUP)
	}
}

// Conversation is unknown.
func (*Terminal) Conversation() string { return "" }

// Process is the program's.
func (t *Terminal) Process() *proc.Process { return t.process }

// Done is closed once the program has ended, and its last screen is in the transcript.
func (t *Terminal) Done() <-chan struct{} { return t.done }
