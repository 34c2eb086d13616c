package e2e

import (
	"strings"
	"testing"
	"time"

	"orch/internal/api"
)

func (u *user) runAtTerminal(plan string) *terminal {
	u.t.Helper()
	u.write("../plan.yaml", plan)
	return u.openTerminal(100, 60, "orch", "run", "../plan.yaml")
}

// answer types at a question's prompt. What comes with the prompt is taken for typing ahead, so it first reads, as a person does.
func (term *terminal) answer(question, keys string) {
	term.t.Helper()
	term.await(`(?s)\| ` + question + `[^|]*your answer here:\s*$`)
	time.Sleep(300 * time.Millisecond)
	term.press(keys)
}

func (term *terminal) wantSuccess() {
	term.t.Helper()
	term.await(`Landed on|Not landed`)
	if code := term.exit(); code != 0 {
		term.t.Fatalf("exit status %d:\n%s", code, term.screen())
	}
}

func TestQuestionsAtTheTerminal(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	term := u.runAtTerminal(`
tasks:
  - key: paint
    command: orch ask Colour --options red,blue > colour && orch ask Why > why && orch ask Coats --options 2,1 > coats
`)
	term.await(`question from paint\s+\| Colour\s+1\. red\s+2\. blue`)
	term.answer("Colour", "2\r")
	term.answer("Why", "\r")
	term.await(`Your answer:\s*$`)
	term.press("It's calm, $HOME\r")
	term.answer("Coats", "1\r") // an option's text wins over its number
	term.wantSuccess()
	u.wantGit("blue\nIt's calm, $HOME\n1\n", "show", "main:colour", "main:why", "main:coats")
}

func TestQuestionsComeOneAtATime(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	term := u.runAtTerminal(`
jobs: 2
tasks:
  - {key: one, command: orch ask First > one}
  - {key: two, command: "until test -e $WORK/go; do sleep 0.02; done; orch ask Second > two"}
`)
	term.answer("First", "meant for the first")
	u.signal("go")
	var status api.Status
	if !eventually(func() bool {
		status = decode[api.Status](t, u.must("orch", "status", "--json"))
		return len(status.Questions) == 2
	}) {
		t.Fatalf("the open questions are %+v", status.Questions)
	}
	if screen := term.screen(); strings.Contains(screen, "Second") {
		t.Errorf("a question was printed over the person's typing:\n%s", screen)
	}

	// Half an answer must not pass to the next question.
	u.must("orch", "reply", status.Questions[0].ID.String(), "from elsewhere")
	term.answer("Second", "typed\r")
	term.wantSuccess()
	u.wantGit("from elsewhere\ntyped\n", "show", "main:one", "main:two")
}

func TestTypingAheadAnswersNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	term := u.runAtTerminal(`tasks: [{key: w, command: "until test -e $WORK/go; do sleep 0.02; done; orch ask Sure > sure"}]`)
	term.await(`w +running`)
	term.press("a stray line\rand half of another")
	u.signal("go")
	term.answer("Sure", "\x04") // Ctrl-D leaves the question open
	term.await(`Your answer:\s*$`)
	term.press("yes\r")
	term.wantSuccess()
	u.wantGit("yes\n", "show", "main:sure")
}
