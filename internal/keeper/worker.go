package keeper

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"orch/internal/agent"
	"orch/internal/failpoint"
	"orch/internal/gate"
	"orch/internal/proc"
	"orch/internal/terminal"
	"orch/internal/toolgate"
	"orch/internal/transcript"
	"orch/internal/work"
)

// worker is what a keeper knows of its agent. It is the driver's Sink.
type worker struct {
	transcript *transcript.Writer
	journal    journal
	promptFile string
	failed     func(output string) // hears what may tell of a denial
	book       func() bool
	booking    sync.Mutex // held while usage is on its way to the hub
	steering   sync.Mutex // held while mail is on its way to the agent

	mu       sync.Mutex
	session  agent.Session      // nil while no agent runs
	agent    string             // its name
	terminal *terminal.Terminal // the latest session, if it was one
	known    Status
	turn     *turn // the latest
	clock    clock
	witness  *witness
	limit    *work.Limit // met in the latest turn
	lastSaid string
	printed  *proc.Excerpt

	quotaFile string
	quota     *gate.Quota // the latest, if there is no file for it
	mandated  bool
	unbooked  bool // usage has risen, and a goroutine is about to say so
	gate      toolgate.Gate
	confined  confinement
	settings  settingsDigest
	denial    string // see TurnEnd
}

type turn struct {
	attempt  int64
	number   int
	prose    bool // its agent has no protocol, so only its words can tell of a usage limit
	timedOut bool
	faltered bool
	killing  bool // the last that its model did was to run a command that sends signals
	ended    chan struct{}
	end      TurnEnd
}

func (t *turn) over() bool {
	select {
	case <-t.ended:
		return true
	default:
		return false
	}
}

func newWorker(records string, failed func(string), book func() bool) (w *worker, err error) {
	if err := os.MkdirAll(filepath.Join(records, AttachedDir), 0o700); err != nil {
		return nil, err
	}
	w = &worker{promptFile: filepath.Join(records, promptFile), failed: failed, book: book, witness: newWitness(0), printed: &proc.Excerpt{}}
	prompt, err := os.OpenFile(w.promptFile, os.O_CREATE, 0o600) // the sandbox can show only a file that exists
	if err != nil {
		return nil, err
	}
	prompt.Close()
	var last journalEntry
	if w.journal, last, err = openJournal(records); err != nil {
		return nil, err
	}
	w.known, w.turn = last.Status, &turn{attempt: last.Attempt, number: last.Number, ended: make(chan struct{})}
	w.known.PID = 0
	if w.turn.end = (TurnEnd{Status: w.known, Lost: true}); last.End != nil {
		w.turn.end = *last.End
	}
	close(w.turn.ended)
	w.transcript, err = transcript.Append(filepath.Join(records, TranscriptFile))
	return w, err
}

// note writes the latest turn to the journal. The caller holds mu.
func (w *worker) note(end *TurnEnd) error {
	return w.journal.add(journalEntry{Attempt: w.turn.attempt, Number: w.turn.number, Status: w.known, End: end})
}

func (w *worker) Record(kind agent.Kind, text string) {
	if w.transcript.Record(kind, text); kind == agent.Failure || kind == agent.Output {
		w.failed(text)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.witness.see(kind, text); kind == agent.Output {
		fmt.Fprintln(w.printed, text)
		w.watchForLimit(text)
	}
	if kind == agent.Tool || kind == agent.Text {
		w.turn.killing = kind == agent.Tool && kills().MatchString(text)
	}
	if (kind == agent.Text || kind == agent.Output) && strings.TrimSpace(text) != "" {
		w.lastSaid = text
	}
}

var kills = work.Pattern(`(?s)^Bash: .*\b(p?kill|killall|killpg)\b`)

// mayBeRetrying reports whether a line is of a rate limit, which an agent waits out by itself.
func mayBeRetrying(line string) bool { return strings.Contains(strings.ToLower(line), "rate") }

// watchForLimit ends an agent that has no protocol if it says when its usage limit resets, and then sits idle.
// Starting it again is the only way to have it go on. The caller holds mu.
func (w *worker) watchForLimit(line string) {
	if !w.turn.prose {
		return
	}
	if until, _ := work.UsageLimit(line, time.Now()); until.IsZero() || mayBeRetrying(line) {
		return
	}
	said, session := w.witness.OutputAt, w.session
	time.AfterFunc(2*time.Second, func() {
		if signs, _ := w.signs(); signs.OutputAt.Equal(said) {
			if now, _ := w.current(); now != nil && (session == nil || now == session) {
				now.Process().Stop()
			}
		}
	})
}

func (w *worker) Quota(percent float64, resets time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if q := (gate.Quota{Percent: percent, Resets: resets}); w.quotaFile == "" {
		w.quota = &q
	} else {
		q.Record(w.quotaFile)
	}
}

func (w *worker) Limited(until time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limit = &work.Limit{Until: until}
}

func (w *worker) Faltered() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.turn.faltered = true
}

func (w *worker) TurnEnded(failure string) { w.endTurn(TurnEnd{Failure: failure}) }

// endTurn keeps the first word on how the turn ended.
func (w *worker) endTurn(end TurnEnd) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.turn.over() {
		return
	}
	end.Status, end.Output, end.TimedOut, end.Limit = w.known, work.LastLine(w.lastSaid), w.turn.timedOut, w.limit
	end.Starved = ranOutOfMemory() && (end.Failure != "" || end.Exit != nil && !end.Exit.OK())
	end.Faltered = w.turn.faltered || end.Exit != nil && w.turn.killing
	if end.Denial, end.Printed = w.denial, w.printed.String(); end.Exit != nil && w.turn.prose {
		if until, limited := work.UsageLimit(end.Output, time.Now()); limited && (!end.Exit.OK() || !mayBeRetrying(end.Output)) {
			end.Limit = &work.Limit{Until: until}
		}
	}
	if end.Quota = w.quota; end.Limit != nil {
		w.clock.stop()
	}
	w.transcript.Flush()
	w.turn.end = end
	_ = w.note(&end) // if not, the next keeper takes the turn for lost
	failpoint.TurnOver.Pass()
	close(w.turn.ended)
}

func (w *worker) status() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.known
}

func (w *worker) current() (agent.Session, *turn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.session, w.turn
}
