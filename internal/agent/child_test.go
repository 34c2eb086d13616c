package agent

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"orch/internal/proc"
)

type recorder struct {
	Discard
	mu      sync.Mutex
	entries []string
}

func (r *recorder) Record(_ Kind, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(r.entries, text)
}

func startShell(t *testing.T, line string, sink Sink) *Child {
	t.Helper()
	c, err := StartChild(Launch{Agent: Agent{Name: "fake", Command: "sh"}}, []string{"-c", line}, sink)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestChildAnswersPastNoise(t *testing.T) {
	var sink recorder
	c := startShell(t, `echo 'a banner'; echo '{"broken'; echo; head -n 1`, &sink)
	c.Listen(func(frame []byte) { c.Answer("1", frame, nil) })
	question := map[string]string{"text": strings.Repeat("x", 3<<20)}
	got, err := c.Ask(t.Context(), "1", question)
	if want, _ := json.Marshal(question); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d bytes and %v, want the %d that were sent", len(got), err, len(want))
	}
	<-c.Done()
	if want := []string{"a banner", `{"broken`}; !slices.Equal(sink.entries, want) {
		t.Errorf("recorded %q, want %q", sink.entries, want)
	}
}

func TestChildEndsEarly(t *testing.T) {
	c := startShell(t, "echo 'out of cheese' >&2; exit 7", Discard{})
	c.Listen(func([]byte) {})
	_, err := c.Ask(t.Context(), "1", struct{}{})
	if ended, ok := errors.AsType[*EndedError](err); !ok || ended.Exit.Code != 7 || ended.Stderr != "out of cheese" {
		t.Errorf("got %v, want the exit status and stderr", err)
	}
}

func TestChildIsDoneThoughItsPipesStayOpen(t *testing.T) {
	c := startShell(t, `sleep 600 & echo '{}'; printf '{}'`, Discard{})
	t.Cleanup(func() { _ = syscall.Kill(-c.Process().PID, syscall.SIGKILL) })
	<-c.Process().Done()
	frames := 0
	c.Listen(func([]byte) { frames++ })
	if !proc.Within(30*time.Second, c.Done()) {
		t.Fatal("Done waits for a grandchild")
	}
	if frames != 2 {
		t.Errorf("handled %d frames, want 2", frames)
	}
}

func TestOversizedFrameIsSkipped(t *testing.T) {
	var sink recorder
	var frames []string
	input := strings.NewReader(strings.Repeat("x", maxFrame) + "\n{}\n")
	readFrames(input, &sink, func(frame []byte) { frames = append(frames, string(frame)) })
	if !slices.Equal(frames, []string{"{}"}) || len(sink.entries) != 1 {
		t.Errorf("got frames %.20q and entries %.60q, want the next frame and one note", frames, sink.entries)
	}
}
