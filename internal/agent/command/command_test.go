package command

import (
	"slices"
	"testing"

	"orch/internal/agent"
	"orch/internal/proc"
)

type recorder struct {
	agent.Discard
	lines []string
}

func (r *recorder) Record(_ agent.Kind, text string) { r.lines = append(r.lines, text) }

func TestStart(t *testing.T) {
	var sink recorder
	s, err := Driver{}.Start(t.Context(), agent.Launch{
		Agent: agent.Agent{Command: `cat; printf '%s\n' "$@"; printf "$WORD" >&2; exit 3`, Args: []string{"a b", "-c"}},
		Dir:   t.TempDir(),
		Env:   proc.Env{"WORD=unfinished"},
	}, &sink)
	if err != nil {
		t.Fatal(err)
	}
	<-s.Done()
	if want := []string{"a b", "-c", "unfinished"}; !slices.Equal(sink.lines, want) {
		t.Errorf("recorded %q, want %q", sink.lines, want)
	}
	if exit := s.Process().Exit(); exit.Code != 3 {
		t.Errorf("ended with %s, want status 3", exit)
	}
}
