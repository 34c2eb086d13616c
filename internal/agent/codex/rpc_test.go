package codex

import (
	"os"
	"path/filepath"
	"testing"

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
