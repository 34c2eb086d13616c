package codex

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"orch/internal/agent"
)

// A turnstile holds Codex before each model call, and hears what the call used. Codex has hooks there, but only
// as commands, whose starts and ends it announces. One waits for a line from a named pipe, and one saves its input.
type turnstile struct {
	dir   string
	reply *os.File // kept open, since the agent could put anything at its path

	mu    sync.Mutex
	pipe  int // open both ways, so that neither side waits for the other to open it. -1 once closed
	round int // how many turns have ended
}

func newTurnstile(temp string) (*turnstile, error) {
	dir, err := os.MkdirTemp(temp, "orch-budget-")
	if err != nil {
		return nil, err
	}
	t := &turnstile{dir: dir, pipe: -1}
	if t.reply, err = os.Create(t.replyPath()); err == nil {
		err = syscall.Mkfifo(t.pipePath(), 0o600)
	}
	if err == nil {
		t.pipe, err = syscall.Open(t.pipePath(), syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *turnstile) pipePath() string { return filepath.Join(t.dir, "pipe") }

func (t *turnstile) replyPath() string { return filepath.Join(t.dir, "reply") }

// lastReply returns, once, what the latest call used. The next call is not admitted before this is read.
func (t *turnstile) lastReply() tokens {
	var reply struct {
		Usage struct {
			Input  int64 `json:"input_tokens"`
			Output int64 `json:"output_tokens"`
		} `json:"token_usage"`
	}
	data, _ := io.ReadAll(io.NewSectionReader(t.reply, 0, 1<<20))
	_ = t.reply.Truncate(0)
	agent.Decode(data, &reply)
	return tokens{reply.Usage.Input, reply.Usage.Output}
}

// admit lets one waiting hook go, if proceed says so before the turn ends. It does not block.
func (t *turnstile) admit(proceed func() bool) {
	round := t.round // only the caller's goroutine changes it
	go func() {
		if !proceed() {
			return
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.round == round {
			_, _ = syscall.Write(t.pipe, []byte("\n"))
		}
	}()
}

// endTurn takes back what an interrupted hook did not read, or the next would not wait.
func (t *turnstile) endTurn() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.round++
	_, _ = syscall.Read(t.pipe, make([]byte, 4096))
}

// close also ends a hook that has outlived Codex.
func (t *turnstile) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	os.RemoveAll(t.dir)
	t.reply.Close()
	_ = syscall.Close(t.pipe)
	t.pipe = -1
}
