package e2e

import (
	"bufio"
	"fmt"
	"os/exec"
	"reflect"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"orch/bench/footprint"
	"orch/internal/api"
	"orch/internal/work"
)

// killHub ends the hub as a crash would.
func (u *user) killHub() {
	u.t.Helper()
	u.must("orch", "status")
	hub := decode[api.Hub](u.t, u.must("orch", "hub", "status", "--json"))
	if hub.PID <= 0 {
		u.t.Fatal("no hub is running")
	}
	if err := syscall.Kill(hub.PID, syscall.SIGKILL); err != nil {
		u.t.Fatal(err)
	}
}

// readAndDie returns the Delivery of a reader that is killed before it can acknowledge it.
func (u *user) readAndDie() api.Delivery {
	u.t.Helper()
	cmd := u.command("sh", "-c", "orch inbox --wait 60s --json; exec sleep 1000")
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		u.t.Fatal(err)
	}
	line, _ := bufio.NewReader(out).ReadString('\n')
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	d := decode[api.Delivery](u.t, line)
	if d.Delivery == nil {
		u.t.Fatalf("the reader got %s", line)
	}
	return d
}

func TestMailArrivesOnceAndInOrder(t *testing.T) {
	t.Parallel()
	const senders, each = 20, 50
	u := newUser(t)
	// Every tenth request is made twice, as by a sender who lost the reply.
	u.write("../home/sender", fmt.Sprintf(`set -e
for n in $(seq %d); do
	first=$(orch msg $n --request-id note-$n)
	case $n in *0) test "$(orch msg $n --request-id note-$n)" = "$first" ;; esac
done
touch $ORCH_TASK
`, each))
	plan := fmt.Sprintf("jobs: %d\ntasks:\n", senders)
	for i := range senders {
		plan += fmt.Sprintf("  - {key: sender-%d, attempts: 1, command: sh ~/sender}\n", i)
	}
	u.write("../plan.yaml", plan)
	u.must("orch", "run", "--detach", "../plan.yaml")

	stopHub := func() { u.must("orch", "hub", "stop") }
	// Each upset comes after one ack and before the next, with the senders going on meanwhile.
	upsets := []func(){func() {}, u.killHub, stopHub, u.killHub}
	seen, last := map[work.MessageID]bool{}, map[string]int{}
	d := u.readAndDie()
	for letters, ended, upset := 0, 0, 0; ; {
		if upset < len(upsets) && letters >= upset*senders*each/len(upsets) {
			upsets[upset]()
			upset++
			if again := u.readAndDie(); *again.Delivery != *d.Delivery || !reflect.DeepEqual(again.Messages, d.Messages) {
				t.Fatalf("%s was not acknowledged, but the next reader got %s:\n%+v\nwant %+v", *d.Delivery, *again.Delivery, again.Messages, d.Messages)
			}
		}
		for _, m := range d.Messages {
			switch {
			case seen[m.ID]:
				t.Fatalf("%+v came back after its ack", m)
			case m.Kind == work.Letter && m.Text == strconv.Itoa(last[m.From]+1):
				last[m.From]++
				letters++
			case m.Kind == work.Reported && last[m.From] == each:
				ended++
			default:
				t.Fatalf("got %+v after number %d from its sender", m, last[m.From])
			}
			seen[m.ID] = true
		}
		if ended == senders {
			if letters != senders*each {
				t.Fatalf("%d messages arrived, want %d", letters, senders*each)
			}
			break
		}
		d = decode[api.Delivery](t, u.must("orch", "inbox", "--ack", *d.Delivery, "--wait", "60s", "--json"))
	}

	u.must("orch", "inbox", "--ack", *d.Delivery)
	for _, restart := range []func(){u.killHub, stopHub} {
		restart()
		wantText(t, u.must("orch", "inbox"), "No mail")
	}
}

func TestRepeatedSendAcrossRestart(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.must("orch", "task", "add", "idle", "--command", "true")
	send := func() string { return u.must("orch", "msg", "Only once", "--request-id", "same") }
	first := send()
	u.killHub()
	if again := send(); again != first {
		t.Errorf("the repeat printed %q, want %q", again, first)
	}
	d := decode[api.Delivery](t, u.must("orch", "inbox", "--json"))
	if len(d.Messages) != 1 {
		t.Fatalf("the inbox has %+v, want one message", d.Messages)
	}
	u.must("orch", "inbox", "--ack", *d.Delivery)
	send()
	wantText(t, u.must("orch", "inbox"), "No mail")
}

func TestContextBudgets(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	all, err := footprint.Measure(func(args ...string) *exec.Cmd { return u.command("orch", args...) }, u.work)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range all {
		if f.Tokens() > f.Budget {
			t.Errorf("%s: %d tokens, and the budget is %d: %+v", f.Who, f.Tokens(), f.Budget, f)
		}
	}
}

func TestAddedServerSitsAtFirstCall(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// The one that connects first calls last.
	late, early := u.mcp(), u.mcp()
	late.wantTools(chairTools...)
	u.must("orch", "seat", "--", "true")

	early.ok("status", `{}`)
	chair := decode[api.Status](t, u.must("orch", "status", "--json")).Chair
	if chair == nil {
		t.Fatal("the first call took no seat")
	}
	refusal := "project already has Chair session " + chair.ID + " (mcp) — one Chair per project; spawn workers with orch task run, or pass --force-chair"
	got := late.fails("dispatch_worker", `{"prompt": "Go", "command": "true"}`)
	if !regexp.MustCompile(`^` + regexp.QuoteMeta(refusal) + `\nNext: .+$`).MatchString(got) {
		t.Errorf("the second agent got %q, want %q and a hint", got, refusal)
	}
	wantText(t, u.orchExits(3, "seat", "--", "true").stderr, refusal)
	u.wantGit("refs/heads/main\n", "for-each-ref", "--format=%(refname)")

	if err := early.session.Close(); err != nil {
		t.Fatal(err)
	}
	late.ok("status", `{}`)
}
