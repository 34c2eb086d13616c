package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"orch/e2e/upstreams"
	"orch/internal/api"
	"orch/internal/project"
	"orch/internal/work"
)

// shopper is a user whose configuration names one server, shop.
type shopper struct {
	*user
	shop *upstreams.Fake
}

func newShopper(t *testing.T, fields ...string) shopper {
	t.Helper()
	t.Parallel()
	u := shopper{newUser(t), upstreams.Stdio(t)}
	u.nameTools(u.shop.YAML("shop", fields...))
	return u
}

func (u *user) nameTools(entries string) {
	u.write("../home/.config/orch/config.yaml", "sandbox: {write: [$WORK]}\ntools:\n"+entries)
}

func (u *user) grant(limits ...string) string {
	u.t.Helper()
	return decode[api.MandateView](u.t, u.must("orch", append([]string{"mandate", "create", "--json"}, limits...)...)).ID
}

// callTool makes the operator's call, which must exit as given.
func (u shopper) callTool(exit int, mandate, tool, arguments string, more ...string) api.CallReceipt {
	u.t.Helper()
	return decode[api.CallReceipt](u.t, u.orchExits(exit, append([]string{"tool", "call", "--json", "--mandate", mandate, "shop." + tool, arguments}, more...)...).stdout)
}

// wantLedger checks how many calls the server has had, and a Mandate's reserved and consumed writes and its permits.
func (u shopper) wantLedger(mandate string, sent int, reserved, consumed, permits int64) {
	u.t.Helper()
	got := decode[api.MandateDetail](u.t, u.must("orch", "mandate", "show", mandate, "--json")).Counters
	if want := (work.Counters{WriteReserved: reserved, WriteConsumed: consumed, ActivePermits: permits}); got != want || len(u.shop.Calls()) != sent {
		u.t.Fatalf("the ledger has %+v and the server has had %v; want %+v and %d calls", got, u.shop.Calls(), want, sent)
	}
}

func TestGatewayCountsWrites(t *testing.T) {
	u := newShopper(t)
	m := u.grant("--tool", "shop.write,shop.write_many", "--tool", "shop.reject", "--tool", "shop.read", "--max-write-calls", "3")
	first := u.callTool(0, m, "write", `{"id":"a"}`, "--request-id", "one")
	if again := u.callTool(0, m, "write", `{"id":"a"}`, "--request-id", "one"); again.ID != first.ID {
		t.Errorf("a repeated request made %s after %s", again.ID, first.ID)
	}
	u.callTool(0, m, "write_many", `{"id":"b","items":["1","2","3"]}`)
	u.callTool(1, m, "reject", `{"id":"c"}`)
	u.wantLedger(m, 3, 0, 3, 0)
	wantText(t, u.orchExits(3, "tool", "call", "--mandate", m, "shop.write").stderr, "out of budget", "3 of 3 write calls")
	wantText(t, u.orchExits(3, "tool", "call", "--mandate", m, "shop.echo").stderr, "does not grant")
	wantText(t, u.must("orch", "tool", "call", "--mandate", m, "shop.read", `{"id":"d"}`), "read d")
	wantText(t, u.orchExits(3, "tool", "call", "--mandate", u.grant("--tool", "shop", "--max-write-calls", "0"), "shop.write").stderr, "is read-only")
	u.orchExits(3, "tool", "call", "shop.read")
	u.orchExits(2, "tool", "call", "--mandate", m, "shop.read", "[1]")
	u.wantLedger(m, 4, 0, 3, 0)
}

func TestGatewayWaitsForApproval(t *testing.T) {
	u := newShopper(t, "approve: [write]")
	m := u.grant("--tool", "shop")
	c := u.callTool(4, m, "write", `{"id":"a"}`).ID.String()
	if again := u.callTool(4, m, "write", `{ "id": "a" }`).ID.String(); again != c {
		t.Errorf("the same call waits twice, as %s and %s", c, again)
	}
	u.orchExits(4, "tool", "resume", c)
	u.orchExits(3, "seat", "--mandate", m, "--", "orch", "tool", "approve", c)
	u.must("orch", "mandate", "pause", m)
	u.must("orch", "tool", "approve", c)
	u.orchExits(3, "tool", "resume", c)
	u.must("orch", "mandate", "resume", m)
	u.callTool(4, m, "write", `{"id":"a"}`)
	wantText(t, u.must("orch", "tool", "receipt", c), "approved, and not sent", `"id": "a"`)
	u.wantLedger(m, 0, 1, 0, 0)
	for range 2 {
		wantText(t, u.must("orch", "tool", "resume", c), "wrote a")
	}
	u.wantLedger(m, 1, 0, 1, 0)

	c = u.callTool(4, m, "write", `{"id":"a"}`).ID.String()
	u.must("orch", "tool", "deny", c, "--reason", "Once is enough")
	wantText(t, u.orchExits(3, "tool", "resume", c).stderr, "Once is enough")
	u.orchExits(2, "tool", "approve", c)

	// What was approved for one server does not go to another.
	c = u.callTool(4, m, "write", `{"id":"b"}`).ID.String()
	u.must("orch", "tool", "approve", c)
	other := upstreams.Stdio(t)
	u.nameTools(other.YAML("shop", "approve: [write]"))
	wantText(t, u.orchExits(3, "tool", "resume", c).stderr, "has changed")
	u.must("orch", "mandate", "reconcile", c, "--as", "not_dispatched", "--reason", "It has moved")
	if u.wantLedger(m, 1, 0, 1, 0); len(other.Calls()) > 0 {
		t.Errorf("the other server has had %v", other.Calls())
	}
}

func TestGatewayNeverRepeatsAnUnknownCall(t *testing.T) {
	u := newShopper(t)
	m := u.grant("--tool", "shop", "--max-concurrent-calls", "2")
	c := u.callTool(5, m, "die", `{"id":"a"}`).ID.String()
	u.must("orch", "hub", "stop")
	u.orchExits(5, "tool", "resume", c)
	u.callTool(5, u.grant("--tool", "shop"), "die", `{"id":"a"}`) // as a model would try again
	u.wantLedger(m, 1, 1, 0, 1)

	second := u.callTool(5, m, "die", `{"id":"b"}`).ID.String()
	wantText(t, u.orchExits(3, "tool", "call", "--mandate", m, "shop.read").stderr, "whose outcome is unknown")
	u.orchExits(2, "mandate", "reconcile", c, "--as", "executed")
	u.must("orch", "mandate", "reconcile", c, "--as", "executed", "--reason", "I saw it in the shop")
	u.must("orch", "mandate", "reconcile", second, "--as", "not_dispatched", "--reason", "It is not there")
	u.orchExits(2, "mandate", "reconcile", c, "--as", "not_dispatched", "--reason", "On second thoughts")
	u.wantLedger(m, 2, 0, 1, 0)
	wantText(t, u.must("cat", ".git/orch/audit.ndjson"), "reconciled as executed: I saw it in the shop")
}

func TestGatewayKeepsALateResult(t *testing.T) {
	u := newShopper(t, "timeout: 200ms")
	m, release := u.grant("--tool", "shop"), filepath.Join(u.work, "release")
	c := u.callTool(5, m, "hold", fmt.Sprintf(`{"id":"a","until":%q}`, release)).ID.String()
	u.must("orch", "mandate", "cancel", m)
	u.shop.Await("hold", "a")
	u.wantLedger(m, 1, 1, 0, 1)
	u.must("touch", release)
	if got := decode[api.CallReceipt](t, u.must("orch", "tool", "receipt", c, "--wait", "1m", "--json")); got.State != work.CallExecuted {
		t.Errorf("after its answer, the call is %s", got.State)
	}
	u.wantLedger(m, 1, 0, 1, 0)
}

func TestGatewayTellsARateFromABudget(t *testing.T) {
	u := newShopper(t)
	m := u.grant("--tool", "shop", "--rate", "2/h", "--max-write-calls", "5")
	u.callTool(0, m, "write", `{"id":"a"}`)
	u.callTool(0, m, "read", `{"id":"b"}`)
	u.must("orch", "hub", "stop")
	wantText(t, u.orchExits(4, "tool", "call", "--mandate", m, "shop.write", "--json").stdout, "rate_wait", "is not out of budget")
	wantText(t, u.must("orch", "mandate", "show", m), "active", "calls wait until")
	u.wantLedger(m, 2, 0, 1, 0)

	// A short wait is taken.
	m = u.grant("--tool", "shop", "--rate", "1/s")
	first, second := u.callTool(0, m, "read", `{}`), u.callTool(0, m, "read", `{}`)
	if gap := second.At.Sub(first.At); gap.Seconds() < 1 {
		t.Errorf("at 1/s, two calls were %s apart", gap)
	}
}

func TestGatewayKeepsCredentialsFromWorkers(t *testing.T) {
	u := newShopper(t)
	m := u.grant("--tool", "shop.write")
	theirs := u.callTool(0, m, "write", `{"id":"operator"}`).ID.String()
	u.orchExits(0, "dispatch", "--mandate", m, "--wait", "--command", fmt.Sprintf(`set -e
		orch tool call shop.write '{"id":"worker"}'
		for refused in "tool call shop.credential" "tool receipt %s" "tool call shop.write --mandate %s"; do
			orch $refused && exit 1 || test $? = 3
		done
		cat %s ~/.config/orch/config.yaml /proc/*/environ > $WORK/seen || true`, theirs, u.grant("--tool", "shop"), u.shop.TokenFile))
	if seen, err := os.ReadFile(filepath.Join(u.work, "seen")); err != nil || strings.Contains(string(seen), u.shop.Token) {
		t.Errorf("the worker could read the server's token, or nothing at all: %v", err)
	}
	u.orchExits(1, "dispatch", "--wait", "--command", "orch tool call shop.write")
	u.wantLedger(m, 2, 0, 2, 0)
}

func TestChairsToolsAreItsMandates(t *testing.T) {
	u := newShopper(t)
	m := u.grant("--tool", "shop.read", "--tool", "shop.odd_name_1", "--max-attempts", "1")
	chair := connectMCP(t, &mcp.CommandTransport{Command: u.command("orch", "seat", "--mandate", m, "--", "orch", "mcp")})
	chair.wantTools(slices.Sorted(slices.Values(append([]string{"call_receipt", "call_resume", "shop__odd_name_1", "shop__read"}, chairTools...)))...)
	wantText(t, chair.call("shop__read", `{"id":"a"}`, false), "read a")
	for _, field := range []string{`"mandate":"` + u.grant() + `"`, `"grant":{"limits":{}}`, `"max_cost":9`} {
		wantText(t, chair.call("dispatch_worker", `{"prompt":"Go","command":"true",`+field+`}`, true), "only the operator chooses a Mandate")
	}
	wantText(t, chair.call("mandate_create", `{}`, true), "only the operator")
	chair.call("dispatch_worker", `{"prompt":"Go","command":"true"}`, false)
	wantText(t, chair.call("dispatch_worker", `{"prompt":"Go","command":"true"}`, true), "out of budget")
	wantText(t, chair.call("status", `{}`, false), `"budget"`, "only the user can go on")
}

// 64 callers want 256 writes of a budget of 100, while the hub is killed again and again.
func TestGatewayRace(t *testing.T) {
	const callers, each, budget = 64, 4, 100
	u := newShopper(t)
	m := u.grant("--tool", "shop", "--max-write-calls", fmt.Sprint(budget), "--max-concurrent-calls", fmt.Sprint(budget))
	var executed sync.Map
	var racing sync.WaitGroup
	var left atomic.Int64
	left.Store(callers)
	hub := project.Lock(filepath.Join(u.repo, ".git/orch/hub.lock"))
	racing.Go(func() { // so that one call at least is under way at the first kill
		if r := u.run("orch", "tool", "call", "--mandate", m, "shop.hold", `{"id":"held","until":"/never"}`); r.exit != 5 {
			t.Errorf("the call that was under way exited %d: %s", r.exit, r.stderr)
		}
	})
	u.shop.Await("hold", "held")
	for caller := range callers {
		racing.Go(func() {
			defer left.Add(-1)
			for n := range each {
				id := fmt.Sprint(caller, "-", n)
				switch r := u.run("orch", "tool", "call", "--mandate", m, "shop.write", `{"id":"`+id+`"}`); r.exit {
				case 0:
					executed.Store(id, true)
				case 3, 5:
				default:
					t.Errorf("call %s exited %d: %s", id, r.exit, r.stderr)
				}
			}
		})
	}
	kills := 0
	for seen := 0; kills == 0 || kills < 6 && left.Load() > 0; kills++ {
		eventually(func() bool { return left.Load() == 0 || len(u.shop.Calls()) > seen+2 })
		hub.Holder().Signal(syscall.SIGKILL)
		seen = len(u.shop.Calls())
	}
	racing.Wait()

	sent := map[string]bool{}
	for _, call := range u.shop.Calls() {
		if sent[call.ID] {
			t.Errorf("%s was sent twice", call.ID)
		}
		sent[call.ID] = true
		executed.Delete(call.ID)
	}
	for id := range executed.Range {
		t.Errorf("%s was said to be executed, and was never sent", id)
	}
	n := decode[api.MandateDetail](t, u.must("orch", "mandate", "show", m, "--json")).Counters
	t.Logf("%d kills; %d sent; %+v", kills, len(sent), n)
	if len(sent) > budget || int64(len(sent)) < n.WriteConsumed || n.WriteConsumed+n.WriteReserved != budget || n.WriteReserved != n.ActivePermits || n.ActivePermits == 0 {
		t.Errorf("after %d kills, %d writes were sent, and the ledger has %+v", kills, len(sent), n)
	}
}

// A worker that is stopped in mid-call makes the call again when it goes on.
func TestGatewayGivesARepeatTheAnswerThatItMissed(t *testing.T) {
	u := newShopper(t)
	m := u.grant("--tool", "shop")
	call := fmt.Sprintf(`orch tool call shop.hold '{"id":"a","until":"%s/release"}'`, u.work)
	u.must("orch", "dispatch", "--name", "twice", "--mandate", m, "--command", call+" && touch $WORK/answered && sh -c '"+takeFile(u.work+"/again")+"' && "+call)
	u.shop.Await("hold", "a")
	u.must("orch", "mandate", "pause", m)
	u.signal("release")
	u.must("orch", "mandate", "resume", m)
	u.must("sh", "-c", takeFile(u.work+"/answered"))
	u.wantLedger(m, 1, 0, 1, 0)
	u.signal("again") // now it means a second
	u.awaitState("twice", work.Done)
	u.wantLedger(m, 2, 0, 2, 0)
}

func TestSuccessorKeepsTheRateAndDropsWhatWaits(t *testing.T) {
	u := newShopper(t, "approve: [reject]")
	m := u.grant("--tool", "shop", "--rate", "1/d")
	u.callTool(0, m, "write", `{}`)
	c := u.callTool(4, m, "reject", `{}`).ID.String()
	wantText(t, u.must("orch", "status"), "orch tool approve "+c)
	next := decode[api.MandateView](t, u.must("orch", "mandate", "supersede", m, "--max-attempts", "3", "--json")).ID
	wantText(t, u.must("orch", "events"), c+" to shop.reject is given up")
	wantText(t, u.orchExits(4, "tool", "call", "--mandate", next, "shop.write").stderr, "allows 1/d")
	u.wantLedger(m, 1, 0, 1, 0)
}

func TestIncludesHoldNoCredential(t *testing.T) {
	u := newShopper(t)
	u.write(".gitignore", ".env\n")
	u.write(".worktreeinclude", ".env\n")
	u.must("ln", u.shop.TokenFile, ".env")
	wantText(t, u.orchExits(2, "dispatch", "--command", "cat .env").stderr, "holds a credential of the tool server shop")
}
