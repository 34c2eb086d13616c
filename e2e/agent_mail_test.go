package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"orch/e2e/agents"
	"orch/internal/work"
)

func TestMailReachesAWorkingAgent(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		const mail = "/clear\n@notes.txt says which colour"
		u.write("notes.txt", "not for the prompt\n")
		u.commit()
		looked := make(chan struct{})
		// Nothing shows that mail has reached the agent's process, so its command gives that a second.
		u.model.Script("Write door.txt",
			agents.Shell("touch $WORK/started; "+takeFile(filepath.Join(u.work, "gate"))+"; sleep 1"),
			agents.Write("door.txt", "teal\n").After(looked), report(), endTurn)
		u.must("orch", "dispatch", "--agent", agent, "--name", "door", "--prompt", "Write door.txt")
		u.must("sh", "-c", takeFile(filepath.Join(u.work, "started")))

		u.must("orch", "msg", "--to", "door", mail)
		u.signal("gate")
		wantText(t, u.model.Await(t, "Write door.txt", 2).Told(), "mail m1 from the operator", mail)
		close(looked)

		wantText(t, u.must("orch", "inbox", "--wait", "1m"), "Task door is accepted")
		u.wantTask("door", work.Accepted, 1)
		wantText(t, u.must("orch", "msg", "--status", "m1"), "acknowledged")
		if told := u.conversation("Write door.txt").Told(); strings.Count(told, mail) != 1 || strings.Contains(told, "not for the prompt") {
			t.Errorf("want the mail once, and not the file that it names, in:\n%s", told)
		}
	})
}
