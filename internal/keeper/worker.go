package keeper

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"orch/internal/agent"
	"orch/internal/transcript"
	"orch/internal/work"
)

// worker is what a keeper knows of its agent. It is the driver's Sink.
type worker struct {
	transcript *transcript.Writer
	promptFile string
	steering   sync.Mutex // held while mail is on its way to the agent

	mu       sync.Mutex
	session  agent.Session // nil while no agent runs
	known    Status
	turn     *turn // the latest
	deadline *time.Timer
	lastSaid string
}

type turn struct {
	attempt  int64
	number   int
	timedOut bool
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

func newWorker(records string) (*worker, error) {
	if err := os.MkdirAll(records, 0o700); err != nil {
		return nil, err
	}
	t, err := transcript.Append(filepath.Join(records, TranscriptFile))
	idle := &turn{ended: make(chan struct{})}
	close(idle.ended)
	return &worker{transcript: t, promptFile: filepath.Join(records, promptFile), turn: idle}, err
}

func (w *worker) Record(kind agent.Kind, text string) {
	w.transcript.Record(kind, text)
	if (kind == agent.Text || kind == agent.Output) && strings.TrimSpace(text) != "" {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.lastSaid = text
	}
}

func (w *worker) Used(total work.Usage) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.known.Usage = total
}

func (w *worker) TurnEnded(failure string) { w.endTurn(TurnEnd{Failure: failure}) }

// endTurn keeps the first word on how the turn ended.
func (w *worker) endTurn(end TurnEnd) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.turn.over() {
		end.Status, end.Output, end.TimedOut = w.known, work.LastLine(w.lastSaid), w.turn.timedOut
		w.turn.end = end
		close(w.turn.ended)
	}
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
