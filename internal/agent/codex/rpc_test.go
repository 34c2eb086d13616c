package codex

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"orch/internal/agent"
)

// The real Codex asks none of this under orch's settings, so a shell stands in for one that does.
func TestRequestsAreRefused(t *testing.T) {
	dir := t.TempDir()
	child, err := agent.StartChild(agent.Launch{Agent: agent.Agent{Command: "sh"}, Dir: dir}, []string{"-c", `
		echo '{"id":0,"method":"mcpServer/elicitation/request"}'; head -n 1 > answers
		echo '{"method":"new/notification","params":7}'
		echo '{"id":"a","method":"new/question"}'; head -n 1 >> answers`,
	}, agent.Discard{})
	if err != nil {
		t.Fatal(err)
	}
	child.Listen((&session{Child: child, sink: agent.Discard{}}).handle)
	<-child.Done()

	const want = `{"id":0,"result":{"action":"decline"}}
{"id":"a","error":{"code":-32601,"message":"orch does not answer new/question"}}
`
	if got, _ := os.ReadFile(filepath.Join(dir, "answers")); string(got) != want {
		t.Errorf("answered\n%swant\n%s", got, want)
	}
}

func TestResumeOutlastsARefreshedLogin(t *testing.T) {
	child, err := agent.StartChild(agent.Launch{Agent: agent.Agent{Command: "sh"}, Dir: t.TempDir()}, []string{"-c", `
		answer() { read -r request; case $request in *thread/resume*) echo "${request%%,*},$1}";; *) exit;; esac; }
		answer '"error":{"message":"failed to load configuration: application network permission was revoked"}'
		answer '"result":{"thread":{"id":"old"}}'`,
	}, agent.Discard{})
	if err != nil {
		t.Fatal(err)
	}
	defer child.Stop()
	s := &session{Child: child, sink: agent.Discard{}, turnstile: &turnstile{}}
	child.Listen(s.handle)
	if _, err := s.open(t.Context(), agent.Launch{Conversation: "old", Tools: agent.MCPServer{Argv: []string{"orch"}}}); err != nil || s.thread != "old" {
		t.Errorf("opened thread %q: %v", s.thread, err)
	}
}

func TestASparseUpdateKeepsTheReset(t *testing.T) {
	reset := time.Now().Add(time.Hour).Unix()
	s := &session{sink: agent.Discard{}}
	for _, limits := range []string{fmt.Sprintf(`{"primary":{"usedPercent":100,"resetsAt":%d}}`, reset), `{"primary":null,"secondary":{"usedPercent":5}}`} {
		s.handle([]byte(`{"method":"account/rateLimits/updated","params":{"rateLimits":` + limits + `}}`))
	}
	if got := s.limits.reset(); got.Unix() != reset {
		t.Errorf("the reset is %v", got)
	}
}
