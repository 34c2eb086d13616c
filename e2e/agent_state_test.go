package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"orch/e2e/agents"
	"orch/internal/proc"
)

const settingsNotice = "settings changed while this worker ran"

// settingsFile is the agent's main one, below the user's home.
var settingsFile = map[string]string{"claude": ".claude/settings.json", "codex": ".codex/config.toml"}

// news is all that orch has for the user.
func (u *agentUser) news() string { return u.must("orch", "events") + u.run("orch", "inbox").stdout }

func TestAgentRefreshesItsLogin(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		var login *agents.Login
		login, u.env = agents.LogIn(t, agent, u.env)
		// The sandbox holds this agent from its start, while orch's question about the login is asked outside it.
		expired := u.writeHome("expired", u.must("cat", login.File))
		u.must("chmod", "+x", u.writeHome("bin/confined", fmt.Sprintf(
			"#!/bin/sh\n[ -n \"$ORCH_ROLE\" ] || exit 1\ncmp %s %s > $WORK/differs 2>&1\nexec %s \"$@\"\n", expired, login.File, agent)))
		u.configure(fmt.Sprintf("agents: {%s: {command: %s/bin/confined}}", agent, u.home))

		told := u.runJob(agent, "", agents.Shell("rm "+login.File))

		u.wantFile(filepath.Join(u.work, "differs"), "")
		if login.Token() == agents.FirstToken {
			t.Error("the login was not refreshed")
		}
		wantText(t, u.must("cat", login.File), login.Token())
		wantText(t, told, "your own settings")
		if news := u.news(); strings.Contains(news, settingsNotice) {
			t.Errorf("ordinary work was taken for a change of settings:\n%s", news)
		}
	})
}

// The user's own session replaces that file all the time, and a running worker cannot read the new one.
func TestClaudeOutlivesAReplacedStateFile(t *testing.T) {
	u := newAgentUser(t)
	var login *agents.Login
	login, u.env = agents.LogIn(t, "claude", u.env)
	agents.Onboard(t, u.home, u.repo)
	replaced := make(chan struct{})
	u.model.Script("Do the job", agents.Shell("true").After(replaced), agents.Write("a", "1\n"), report(), endTurn,
		agents.Write("b", "2\n"), report(), endTurn)
	u.must("orch", "dispatch", "--agent", "claude", "--name", "job", "--prompt", "Do the job", "--check", "test -e b")
	u.model.Await(t, "Do the job", 1)

	const state = `{"hasCompletedOnboarding":true,"numStartups":7}`
	u.must("mv", u.writeHome("new", state), u.home+"/.claude.json")
	before := login.Token()
	close(replaced)

	wantText(t, u.must("orch", "inbox", "--wait", "1m"), "Task job is accepted")
	u.wantFile(u.home+"/.claude.json", state)
	if login.Token() == before {
		t.Error("the login was not refreshed afterwards")
	}
	wantText(t, u.must("cat", login.File), login.Token())
}

func TestAgentCannotChangeItsSettingsUnseen(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		agents.Onboard(t, u.home, u.repo)
		file := filepath.Join(u.home, settingsFile[agent])
		before := u.must("cat", file)
		u.write("tidy.sh", "echo >> "+file+"\n")
		u.commit()

		told := u.runJob(agent, "", agents.Write(file, "{}\n"), agents.Shell("echo x >> "+file), agents.Shell("sh tidy.sh"))

		wantText(t, told, "holds your own settings or hooks")
		u.wantFile(file, before+"\n")
		wantText(t, u.news(), settingsNotice, "look at "+file)
	})
}

func TestAgentKeepsTheUsersSettings(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		// Codex's notify is the hook that needs no trust on record.
		settings, variable := `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"echo $WHOSE > $WORK/hooked"}]}]}}`, "CLAUDE_CONFIG_DIR"
		args := fmt.Sprintf("[--settings, %s]", u.writeHome(".config/orch/extra.json", `{"env":{"WHOSE":"theirs"}}`))
		if agent == "codex" {
			settings, variable = `notify = ["sh", "-c", "echo theirs > $WORK/hooked"]`+"\n"+u.must("cat", u.home+"/.codex/config.toml"), "CODEX_HOME"
			args = fmt.Sprintf("[-c, model_instructions_file=%s]", u.writeHome(".config/orch/extra.md", "Speak softly."))
		}
		u.configure(fmt.Sprintf("agents: {%s: {args: %s}}", agent, args))
		name, folder := filepath.Base(settingsFile[agent]), u.home+"/elsewhere"
		target, startup := u.writeHome("dotfiles/"+name, settings), u.writeHome(".bashrc", "# mine\n")
		u.must("git", "init", "-q", filepath.Dir(target))
		u.must("mkdir", folder)
		u.must("ln", "-s", target, folder)
		u.env = proc.Env(u.env).With(variable + "=" + folder + "/")
		u.write("tidy.sh", "echo >> "+filepath.Join(folder, name)+"\n")
		u.commit()

		// The reminder to report keeps the agent alive until its hook has run.
		told := u.runJob(agent, "", agents.Shell("sh tidy.sh"), endTurn, agents.Shell("until [ -s $WORK/hooked ]; do sleep 0.02; done; cp $WORK/hooked $WORK/seen"))

		wantText(t, told, "Permission denied")
		u.wantFile(filepath.Join(u.work, "seen"), "theirs\n")
		u.wantFile(target, settings)
		u.wantFile(startup, "# mine\n")
		if link := u.must("readlink", filepath.Join(folder, name)); link != target+"\n" {
			t.Errorf("the link leads to %s", link)
		}
		if news := u.news(); strings.Contains(news, settingsNotice) {
			t.Errorf("ordinary work was taken for a change of settings:\n%s", news)
		}
	})
}
