package follow

import (
	"bufio"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/render"
	"orch/internal/work"
)

// typeahead is how soon after a question a line must come to have been typed before it was seen.
const typeahead = 100 * time.Millisecond

// questions puts workers' questions to whoever follows the work: at the terminal
// one at a time, and otherwise by printing each with the command that answers it.
type questions struct {
	view     *progress
	patience time.Duration
	chosen   bool // by the user

	latest  api.Progress
	printed map[work.MessageID]bool
	current *work.Message // the one at the prompt
	shownAt time.Time
	lines   chan string      // nil until the first prompt
	expired <-chan time.Time // set while nobody can be asked and nothing else is going on
	granted time.Duration
}

// attended reports whether a person can type here. A background job that read the terminal would be stopped.
func (q *questions) attended() bool {
	foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return q.view.live && err == nil && foreground == syscall.Getpgrp()
}

func (q *questions) update(p api.Progress) {
	q.latest = p
	if q.current != nil && !slices.ContainsFunc(p.Questions, func(m work.Message) bool { return m.ID == q.current.ID }) {
		q.current = nil
		q.view.resume("\n") // it was answered elsewhere
	}
	prompt := q.attended() && !p.Chaired
	for _, m := range p.Questions {
		switch {
		case prompt && q.current == nil:
			q.prompt(m)
		case !prompt && !q.printed[m.ID]:
			q.view.say(render.Message(q.view.screen, m))
			q.printed[m.ID] = true
		}
	}
	patience := q.patience
	if len(p.Waiting) > 0 {
		patience = q.terminalPatience(p)
	}
	if prompt && len(p.Questions) > 0 || !p.Asking {
		q.expired = nil
	} else if q.expired == nil || patience != q.granted {
		q.expired, q.granted = time.After(patience), patience
	}
}

func (q *questions) listen() {
	q.lines = make(chan string)
	go func(lines chan<- string) {
		defer close(lines)
		for in := bufio.NewScanner(os.Stdin); in.Scan(); {
			lines <- in.Text()
		}
	}(q.lines)
}

// ended deals with the end of input: Ctrl-D, after which a terminal can be read again, or the terminal's loss.
func (q *questions) ended() {
	q.lines = nil
	switch {
	case q.current == nil:
	case q.attended():
		q.listen()
		q.view.screen.Write("\nYour answer: ")
	default:
		q.current = nil
		q.view.resume("\n")
		q.update(q.latest)
	}
}

func (q *questions) prompt(m work.Message) {
	console.DiscardTyped() // half a line from before would begin the answer
	if q.lines == nil {
		q.listen()
	}
	q.current, q.shownAt = &m, time.Now()
	q.view.suspend("\n" + render.Message(q.view.screen, m) + "Or type your answer here: ")
}

// answer turns a typed line into a reply.
func (q *questions) answer(line string, open bool) (reply api.ReplyRequest, ok bool) {
	if !open {
		q.ended()
	}
	if !open || q.current == nil || time.Since(q.shownAt) < typeahead {
		return reply, false
	}
	if line = strings.TrimSpace(line); line == "" {
		q.view.screen.Write("Your answer: ")
		return reply, false
	}
	return api.ReplyTo(*q.current, line), true
}

// terminalPatience is how long to go on following work when all of it waits, some of it in terminals.
func (q *questions) terminalPatience(p api.Progress) time.Duration {
	unready := slices.ContainsFunc(p.Waiting, func(w api.Waiting) bool { return w.Health.Condition == work.Unready && !w.Attached })
	someone := q.chosen || q.attended() || p.Chaired || slices.ContainsFunc(p.Waiting, func(w api.Waiting) bool { return w.Attached })
	if unready || !someone && len(p.Questions) == 0 {
		return min(q.patience, time.Second) // another task may be about to start
	}
	return q.patience
}
