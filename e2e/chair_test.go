package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"orch/e2e/agents"
	"orch/internal/work"
)

const chairBriefing = "You are this repository's Chair"

func TestChairTUI(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		const request, draft = "Paint the door and the wall", "and when that is done, the"
		// The scripts cannot read, so each piece of mail is held back until the Chair is idle again.
		drafted, answered, oneIn := make(chan struct{}), make(chan struct{}), make(chan struct{})
		u.model.Script(request,
			agents.Call("dispatch_worker", `{"name":"door","agent":"claude","prompt":"Write door.txt","checks":["grep teal door.txt"]}`),
			agents.Call("dispatch_worker", `{"name":"wall","agent":"codex","prompt":"Write wall.txt","checks":["grep white wall.txt"]}`),
			agents.Say("Both are at work."),

			agents.Call("inbox", `{}`),
			agents.Call("reply", `{"id":"m1","text":"Make it teal"}`),
			agents.Call("inbox", `{"ack":"d1"}`),
			agents.Say("I have answered."),

			agents.Call("inbox", `{}`),
			agents.Call("inbox", `{"ack":"d2"}`),
			agents.Say("The door is in."),

			agents.Call("inbox", `{}`),
			agents.Call("worktree_promote", `{"sessions":["door","wall"]}`),
			agents.Call("inbox", `{"ack":"d3"}`),
			agents.Say("Both have landed."),

			agents.Say("You are welcome."),
		)
		u.model.Script("Write door.txt",
			agents.Call("ask", `{"question":"Which colour? /clear"}`).After(drafted),
			agents.Write("door.txt", "teal\n"), report().After(answered), endTurn)
		u.model.Script("Write wall.txt", agents.Write("wall.txt", "white\n"), report().After(oneIn), endTurn)

		term := u.openSeat(agent)
		term.submit(request)
		term.awaitReply("Both are at work")
		term.typeIn(draft)
		close(drafted)
		term.awaitReply("I have answered")
		close(answered)
		term.awaitReply("The door is in")
		close(oneIn)
		term.awaitReply("Both have landed")

		term.await(inputLine(draft))
		c := u.conversation(request)
		wantText(t, c.System, chairBriefing)
		wantText(t, strings.Join(c.Results, "\n"), "Which colour? /clear", "Task door is accepted", "Task wall is accepted")
		if told := c.Told(); strings.Count(told, "orch: unread mail") != 3 || strings.Contains(told, draft) || strings.Contains(told, "Which colour") {
			t.Errorf("want three wake-ups, with neither the draft nor a worker's words, got %q", c.User)
		}
		wantText(t, strings.Join(u.conversation("Write door.txt").Results, "\n"), "Make it teal")
		u.wantTask("door", work.Promoted, 1)
		u.wantTask("wall", work.Promoted, 1)
		u.wantGit("teal\nwhite\n", "show", "main:door.txt", "main:wall.txt")
		wantText(t, u.must("orch", "inbox", "--peek"), "No mail")

		term.press("\r")
		term.awaitReply("You are welcome")
		if sent := u.conversation(request).User; !slices.Contains(sent, draft) {
			t.Errorf("the draft was not sent whole and by itself: %q", sent)
		}
		term.leave()
	})
}

func TestChairIsWokenInAnyConversation(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.model.Script("up to m1", agents.Call("inbox", `{}`), agents.Call("inbox", `{"ack":"d1"}`), agents.Say("I have the first."))
		u.model.Script("up to m2", agents.Call("inbox", `{}`), agents.Say("I have the second."))
		u.must("orch", "seat", "--", "orch", "task", "add", "door", "--prompt", "Write door.txt")
		u.must("orch", "msg", "Left for the next Chair")

		term := u.openSeat(agent)
		term.awaitReply("I have the first")
		term.submit("/clear")
		term.awaitGone("I have the first")
		term.typeIn("a draft")
		u.must("orch", "msg", "Sent after the clear")
		term.awaitReply("I have the second")

		wantText(t, strings.Join(u.conversation("up to m1").Results, ""), "Left for the next Chair")
		second := u.conversation("up to m2")
		wantText(t, strings.Join(second.Results, ""), "Sent after the clear")
		wantText(t, second.System, chairBriefing)
		term.end(syscall.SIGHUP)
	})
}

func TestChairIsToldOfMailWhileBusy(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		sent := make(chan struct{})
		u.model.Script("Think hard", agents.Say("I have thought.").After(sent), agents.Say("I have mail."))
		term := u.openSeat(agent)
		term.submit("Think hard")
		u.model.Await(t, "Think hard", 1)
		term.typeIn("a draft")
		u.must("orch", "escalate", "The roof leaks")
		close(sent)

		term.awaitReply("I have mail")
		term.await(inputLine("a draft"))
		wantText(t, u.conversation("Think hard").Told(), "orch: unread mail, up to m1: 1 escalation")
		term.end(syscall.SIGKILL)
	})
}

func TestChairIsWokenOnceForABurstOfNotes(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		u.model.Script("Say hello", agents.Say("Hello there."), agents.Say("Notes can wait."), agents.Say("That cannot wait."))
		term := u.openSeat(agent)
		term.submit("Say hello")
		term.awaitReply("Hello there")
		u.must("sh", "-c", "for n in $(seq 500); do orch msg Note$n || exit; done")
		term.awaitReply("Notes can wait")
		u.must("orch", "escalate", "The roof leaks")
		term.awaitReply("That cannot wait")

		told := u.conversation("Say hello").Told()
		if wakes := strings.Count(told, "orch: unread mail"); wakes != 2 {
			t.Errorf("want one wake-up for the notes and one for the escalation, got %d", wakes)
		}
		wantText(t, told, "up to m501")
		term.end(syscall.SIGHUP)
	})
}

func TestChairKeepsTheUsersArguments(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		own, again := []string{"--append-system-prompt", "Speak plainly"}, []string{"--continue"}
		if agent == "codex" {
			own, again = []string{"-c", `developer_instructions="Speak plainly"`}, []string{"resume", "--last"}
		}
		u.model.Script("Say hello", agents.Say("Hello there."), agents.Call("inbox", `{}`), agents.Say("Hello again."))
		term := u.openSeat(agent, slices.Concat([]string{"--"}, own, []string{"Say hello"})...)
		term.awaitReply("Hello there")
		wantText(t, u.conversation("Say hello").System, "Speak plainly", chairBriefing)
		term.end(syscall.SIGTERM)

		// A worker's conversation is now the latest, but it is another folder's.
		u.model.Script("Write door.txt", agents.Write("door.txt", "teal\n"), report(), endTurn)
		u.must("orch", "dispatch", "--wait", "--agent", agent, "--prompt", "Write door.txt")

		term = u.openSeat(agent, append([]string{"--"}, again...)...)
		term.await("Hello there")
		u.must("orch", "msg", "Welcome back")
		term.awaitReply("Hello again")
		wantText(t, strings.Join(u.conversation("Say hello").Results, ""), "Welcome back")
		term.end(syscall.SIGTERM)
	})
}

func TestSeatedWorker(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		gate := filepath.Join(u.work, "gate") // holds each verdict back until the agent is idle
		u.must("orch", "task", "add", "door", "--prompt", "Write door.txt", "--check", takeFile(gate)+"; grep teal door.txt")
		u.model.Script("Write door.txt",
			agents.Write("door.txt", "red\n"), report(), agents.Say("I think it is done."),
			agents.Call("inbox", `{}`), agents.Write("door.txt", "teal\n"), report(), agents.Say("Now it is done."),
			agents.Say("Goodbye."))

		// Each agent asks whether to trust the new tree. Codex is made to ask about edits too, in a woken turn as in any.
		var term *tui
		if agent == "claude" {
			term = u.openSeat(agent, "--task", "door")
			term.answer("❯ No, exit", "\x1b[B")
			term.answer("❯ Yes, I trust", "\r")
		} else {
			term = u.openSeat(agent, "--task", "door", "--", "--sandbox", "read-only")
			term.answer("Trust and continue", "\r")
			term.await("Yes, proceed")
			term.config = u.agentConfig() // Codex has saved the answer
		}
		for _, reply := range []string{"I think it is done", "Now it is done"} {
			if agent == "codex" {
				term.answer("Yes, proceed", "\r")
			}
			term.awaitReply(reply)
			u.signal("gate")
		}
		term.awaitReply("Goodbye")
		term.leave()

		u.wantTask("door", work.Accepted, 2)
		c := u.conversation("Write door.txt")
		wantText(t, strings.Join(c.Results, ""), "Attempt 2 of 3")
		wantText(t, c.Told(), "You are a worker in a git worktree", "orch: your task is accepted")
		if slices.Contains(c.Tools, "mcp__orch__dispatch_worker") {
			t.Errorf("the worker was offered %q", c.Tools)
		}
		u.must("orch", "worktree", "promote", "door")
		u.wantGit("teal\n", "show", "main:door.txt")
	})
}

func TestChairContinuesTheLastConversation(t *testing.T) {
	forEachAgent(t, func(t *testing.T, u *agentUser, agent string) {
		wantText(t, u.orchExits(2, agent, "--continue").stderr, "no earlier Chair has left a "+agent+" conversation")
		u.model.Script("Look around", agents.Call("status", `{}`), agents.Say("I have looked."))
		u.model.Script("Plan the door", agents.Call("task_add", `{"name":"door","prompt":"Write door.txt"}`), agents.Say("It is planned."),
			agents.Call("status", `{}`), agents.Say("The door is next."))
		u.model.Script("Chat a little", agents.Say("Fine weather."))

		term := u.openSeat(agent)
		term.submit("Look around")
		term.awaitReply("I have looked")
		term.submit("/clear")
		term.awaitGone("I have looked")
		term.submit("Plan the door")
		term.awaitReply("It is planned")
		term.end(syscall.SIGKILL)

		// This becomes the agent's own latest conversation, but it calls none of orch's tools.
		term = u.openSeat(agent)
		term.submit("Chat a little")
		term.awaitReply("Fine weather")
		term.leave()
		wantText(t, term.printed(), "conversation ("+u.conversation("Plan the door").ID+"), quit and run `orch "+agent+" --continue`")

		term = u.openSeat(agent, "--continue")
		term.await("It is planned")
		term.submit("What is next?")
		term.awaitReply("The door is next")
		if c := u.conversation("Plan the door"); c.Count("What is next?") != 1 {
			t.Errorf("the conversation holds %q", c.User)
		}
		term.end(syscall.SIGTERM)

		own := map[string]string{"claude": "--resume", "codex": "resume"}[agent]
		term = u.openSeat(agent, "--continue", "--", own, u.conversation("Look around").ID)
		term.await("I have looked")
		term.end(syscall.SIGTERM)
		if strings.Contains(term.printed(), "last Chair's conversation") {
			t.Error("a conversation was offered to one who had chosen theirs")
		}
	})
}
