package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"orch/e2e/agents"
	"orch/internal/proc"
	"orch/internal/work"
)

// addFarm gives the user the launcher farm, whose one host is behind the stand-in ssh. It returns that host's home.
func (u *user) addFarm(variables ...string) string {
	u.t.Helper()
	standIn, err := filepath.Abs(filepath.Join("testdata", "ssh"))
	if err != nil {
		u.t.Fatal(err)
	}
	hosts := filepath.Join(filepath.Dir(u.home), "hosts")
	u.env = append(u.env, "HOSTS="+hosts)
	u.must("sh", "-ec", `ln -s "$0" "$ORCH_RUNTIME_DIR/bin/ssh"; mkdir -p "$HOSTS/one"; cp -R "$HOME/.config" "$HOSTS/one"
		echo "launchers: {farm: {ssh: {hosts: {one: 2}}, env: [$1]}}" >> "$HOME/.config/orch/config.yaml"`, standIn, strings.Join(variables, ", "))
	return filepath.Join(hosts, "one")
}

// addFarm sends the variables by which the agents find the model. Codex has its own home there.
func (u *agentUser) addFarm() string {
	var names []string
	for _, pair := range u.model.Env(u.t, u.home) {
		if name, _, _ := strings.Cut(pair, "="); !slices.Contains([]string{"HOME", "TMPDIR", "PATH", "CODEX_HOME"}, name) {
			names = append(names, name)
		}
	}
	home := u.user.addFarm(names...)
	u.must("cp", "-R", proc.Env(u.env).Get("CODEX_HOME"), home)
	return home
}

func TestRemoteAgent(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		far := u.addFarm()
		u.model.Script("Write door.txt",
			agents.Shell("git push origin main"),
			agents.Shell("echo $HOME > door.txt; touch $WORK/started; "+takeFile(filepath.Join(u.work, "gate"))+"; sleep 1"),
			report(), endTurn,
			agents.Shell("echo again >> door.txt"), report(), endTurn)
		u.must("orch", "dispatch", "--agent", agent, "--on", "farm", "--name", "door", "--prompt", "Write door.txt", "--check", "test -s door.txt", "--max-tokens", "1000000")
		u.must("sh", "-c", takeFile(filepath.Join(u.work, "started")))
		u.comesToSay(`doing +.*door.txt`, "worker", "show", "door")
		u.must("orch", "msg", "--to", "door", "Make it teal")
		u.signal("gate")
		u.comesToSay(`state +stopped`, "worker", "show", "door")
		_, worker := u.wantTask("door", work.Accepted, 1)
		wantUsage(t, worker, agent, 4)
		wantText(t, u.conversation("Write door.txt").Told(), "Make it teal")
		wantText(t, u.must("orch", "events"), "refused `", "git push")

		// Its place has gone, and its conversation goes on in a new one.
		u.must("orch", "task", "retry", "door", "--note", "Once more", "--wait")
		wantText(t, lastPrompt(u.conversation("Write door.txt")), "Once more")
		u.wantGit(far+"\nagain\n", "show", "orch/door:door.txt")
	})
}

// A new pod has no conversation to go on with, so its agent must get the whole task.
func TestRemoteAgentLosesItsHome(t *testing.T) {
	forEachAgent(t, func(_ *testing.T, u *agentUser, agent string) {
		far := u.addFarm()
		u.model.Script("Write door.txt", agents.Shell("echo line >> door.txt"), report(), endTurn)
		u.must("orch", "dispatch", "--agent", agent, "--on", "farm", "--name", "door", "--prompt", "Write door.txt", "--wait")
		u.comesToSay(`state +stopped`, "worker", "show", "door")
		u.must("sh", "-c", `rm -rf "$0"/.claude* "$0"/.codex; cp -R "$CODEX_HOME" "$0"`, far)
		u.must("orch", "task", "retry", "door", "--note", "Once more", "--wait")
		u.wantGit("line\nline\n", "show", "orch/door:door.txt")
	})
}

func TestRemoteTerminal(t *testing.T) {
	t.Parallel()
	u := newUser(t).withTUI("", "")
	u.addFarm()
	u.must("orch", "dispatch", "--agent", "tui", "--on", "farm", "--name", "a", "--prompt", "Draft it")
	u.comesToSay("Wrote a draft", "worker", "screen", "a")
	u.types("Ran: on one", "echo on $HOST | tee answer")
	u.must("orch", "task", "submit", "a")
	u.wantGit("on one\n", "show", "orch/a:answer")
}
