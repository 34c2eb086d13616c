package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"orch/e2e/agents"
	"orch/internal/work"
)

func goOutput(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("go", args...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

// Both agents work on a module that was not written for orch, with its own tests as the check.
func TestSixTasksOnARealModule(t *testing.T) {
	u := newAgentUser(t)
	u.must("git", "rm", "-q", "README.md")
	if err := os.CopyFS(u.repo, os.DirFS(goOutput(t, "list", "-m", "-f", "{{.Dir}}", "github.com/google/uuid"))); err != nil {
		t.Fatal(err)
	}
	// The test that is left out depends on the clock.
	u.write("orch.yaml", "checks: ['go test -vet=off -skip TestVersion6 ./...']\n")
	u.commit()
	bin := t.TempDir()
	if err := os.Symlink(filepath.Join(goOutput(t, "env", "GOROOT"), "bin", "go"), filepath.Join(bin, "go")); err != nil {
		t.Fatal(err)
	}
	u.env = append(u.env, "PATH="+bin+":"+strings.TrimSpace(u.must("sh", "-c", "echo $PATH")), "GOCACHE="+goOutput(t, "env", "GOCACHE"), "GOTELEMETRY=off")

	source := func(name, body string) agents.Step { return agents.Write(name+".go", "package uuid\n\n"+body+"\n") }
	build := agents.Shell("go build ./... && echo it-builds")
	u.model.Script("ADD-ZERO", source("zero", "func (u UUID) IsZero() bool { return u == Nil }"), build, report(), endTurn)
	u.model.Script("ADD-SHORT", source("short", "func (u UUID) Short() string { return u.String()[:8] }"), build, report(), endTurn)
	u.model.Script("ADD-UPPER",
		agents.Shell(`perl -pi -e 's/"urn:uuid:"\)$/"URN:UUID:")/' uuid.go`), report(), endTurn, // breaks the module's own tests
		agents.Shell("git checkout -q $ORCH_BASE -- uuid.go"),
		source("upper", "import \"strings\"\n\nfunc (u UUID) Upper() string { return strings.ToUpper(u.URN()) }"), report(), endTurn)
	u.model.Script("ADD-LABEL", source("label", `func (u UUID) Label() string { if u.IsZero() { return "none" }; return u.Short() }`), build, report(), endTurn)
	u.model.Script("ADD-TEST", source("label_test", `import "testing"
func TestLabel(t *testing.T) { if Nil.Label() != "none" || Max.Label() != "ffffffff" || Max.Upper()[:3] != "URN" { t.Fail() } }`), report(1), endTurn)
	u.write("../plan.yaml", `
tasks:
  - {key: zero, agent: claude, spec: ADD-ZERO}
  - {key: short, agent: codex, spec: ADD-SHORT}
  - {key: upper, agent: codex, spec: ADD-UPPER}
  - {key: label, agent: claude, spec: ADD-LABEL, needs: [zero, short]}
  - key: test
    agent: claude
    spec: ADD-TEST
    needs: [label, upper]
    acceptance_criteria: [{text: The test runs, check: go test -vet=off -v -run TestLabel | grep 'PASS. TestLabel'}]
  - {key: format, needs: [test], command: go fmt ./...}
`)

	u.must("orch", "run", "../plan.yaml")
	for key, attempts := range map[string]int{"zero": 1, "short": 1, "upper": 2, "label": 1, "test": 1, "format": 1} {
		u.wantTask(key, work.Promoted, attempts)
	}
	wantText(t, fmt.Sprint(u.conversation("ADD-LABEL").Results), "it-builds")
	wantText(t, fmt.Sprint(u.conversation("ADD-SHORT").Results), "it-builds")
	wantText(t, lastPrompt(u.conversation("ADD-UPPER")), "--- FAIL: TestCoding")
	u.wantGit("", "status", "--porcelain")
	u.must("go", "test", "-vet=off", "-run", "TestLabel|TestCoding")
}
