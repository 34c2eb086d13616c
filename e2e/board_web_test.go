package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

func TestWebDemo(t *testing.T) {
	t.Parallel()
	needChromium(t)
	u := newUser(t)
	u.env = append(u.env, "TMPDIR="+u.work)
	served := u.serveBoard("demo")
	p := openPage(t, served.link())
	p.await(".need.question", "Which should I print")
	p.await(".need.escalation", "14 rows with no price")
	p.await("#conflicts", "name will conflict with slogan in README.md")
	p.await(".need.to-promote", "(?s)discount.*name.*slogan")
	p.await("#facts", `(?s)2 of 8 finished.*3 verified, 1 claimed, 2 unmet.*8 of 20 attempts`)
	p.await("title", `^\(5\) repo$`)
	p.shoot("board")

	// From the keyboard alone: the question is the first stop.
	p.press("jrPounds\r")
	p.await(".group.promoted b", "currency")
	p.click("[data-task=currency]", "")
	p.await("#task", "Prices are in Pounds")

	p.click("[data-task=total]", "")
	p.await("#task", `(?s)verified: orch ran its check.*Attempt 2.*Attempt 1.*300 \+ 120 gave 300120`)
	p.shoot("checks")

	p.click("[data-task=discount]", "")
	p.click(".line.added", "threshold=1000")
	p.press("Make this 500")
	p.shoot("diff")
	p.press("\r")
	p.await(".line.added", "A reviewer has commented")
	p.press("[")
	p.await("#task .body", "(?s)A comment on line 2 of \"discount.sh\".*threshold=1000.*Make this 500.*Read your comment")
	p.shoot("transcript")
	p.click("#task [data-act=promote]", "")
	p.press("\r")
	p.await(".group.promoted b", "checkout")
	p.press("\x1b")

	p.click(".need.escalation [data-act=dismiss]", "")
	p.await(".need.escalation", "^$")
	p.click("nav button", "Graph")
	p.await(".node", "checkout")
	if edges := p.ask("document.querySelectorAll('.edge').length"); edges != "5" {
		t.Errorf("the graph has %s edges", edges)
	}
	p.shoot("graph")
	p.press("3")
	p.await(".lane.critical", "catalogue")
	p.shoot("timeline")
	p.press("4")
	p.await(".plot", "10 of 20 attempts")
	p.shoot("spend")

	if exit := served.stop(); exit != 0 {
		t.Errorf("it exited %d", exit)
	}
	p.await("#problem", "has ended")
	if left, _ := filepath.Glob(filepath.Join(u.work, "orch-demo-*")); len(left) > 0 {
		t.Errorf("it left %s", left)
	}
}

// hostile would be markup in a page, and would drive a terminal.
const hostile = `<img src=x onerror=alert(1)><script>alert(2)</script>` + "\x1b]2;owned\a\u202e"

// withHostileTexts has a Run in which every text that a plan or a worker gives is hostile.
func (u *user) withHostileTexts() {
	text, _ := json.Marshal(hostile)
	u.must("sh", "-c", `printf %s "$0" > "$WORK/text"`, hostile)
	u.write("../plan.yaml", strings.ReplaceAll(`{"objective": TEXT, "attempts": 1, "tasks": [
		{"key": "asks", "title": TEXT, "spec": TEXT, "command": "T=$(cat $WORK/text); orch escalate \"$T\"; echo \"$T\"; orch ask \"$T\" --options \"$T,no\" > answer"},
		{"key": "lands", "title": TEXT, "promote": "manual", "acceptance_criteria": [TEXT],
		 "command": "T=$(cat $WORK/text); echo \"$T\" > '<b>x<b>.html'; orch report --summary \"$T\" --met \"1=$T\""},
		{"key": "fails", "title": TEXT, "checks": ["cat $WORK/text; false # <i>"], "command": "touch y"}]}`, "TEXT", string(text)))
	u.must("orch", "run", "../plan.yaml", "--detach")
}

func TestWebBoardKeepsTextAsText(t *testing.T) {
	t.Parallel()
	needChromium(t)
	u := newUser(t)
	served := u.serveBoard("board")
	p := openPage(t, served.link())
	p.await("#needs", "Nothing has run here yet")
	u.withHostileTexts()

	const shown = `<img src=x onerror=alert\(1\)><script>alert\(2\)</script>\\u001b\]2;owned\\u0007\\u202e`
	expect := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			p.await(selector, shown)
		}
		if made := p.ask("document.querySelectorAll('#page img, #page script, #task summary b b').length"); made != "0" {
			t.Fatalf("text has become %s elements", made)
		}
	}
	expect(".fact h2", ".need.question .words", ".need.question .acts button", ".need.escalation", ".row .name", ".row.running .doing")
	p.click(".row.accepted", "lands")
	expect("#task .title", ".line")
	p.await(".file summary", `<b>x<b>\.html`)
	p.click("#task nav button", "Checks")
	expect(".criterion .words", ".criterion .dim", "blockquote")
	p.click(".row.failed", "fails")
	expect(".check pre")
	p.click(".row.running", "asks")
	expect(".entry.is-output")
	p.click("#views button", "Graph")
	expect(".node title")
	p.click("#views button", "Board")

	// Half an answer outlasts the hub, and the board comes back in step by itself.
	p.ask("document.querySelector('.need.question textarea').focus()")
	p.press("half an")
	u.killHub()
	u.must("orch", "task", "cancel", "fails")
	p.await(".group.cancelled", "fails")
	p.press(" answer\r")
	p.await(".group.promoted", "asks")
	u.wantGit("half an answer\n", "show", "main:answer")
}

func TestWebBoardHoldsStillForAPerson(t *testing.T) {
	t.Parallel()
	needChromium(t)
	u := newUser(t)
	p := openPage(t, u.serveBoard("board").link())
	u.must("orch", argv("dispatch --name talks --command", `echo one; until test -e "$WORK/go"; do sleep 0.05; done; echo two; sleep 1000`)...)
	p.await(".row .doing", "one")

	// A row that changes while the button is down still takes the click.
	p.ask("void import('./hub.js').then(hub => window.board = hub.board)")
	p.mouse("mousePressed", ".row", 1)
	u.signal("go")
	p.awaitValue("window.board?.cards.values().next().value.doing", "two")
	p.mouse("mouseReleased", ".row", 1)
	p.await("#task .body", "(?s)one.*two")
	p.await(".row .doing", "two")
	p.press("\x1b")

	// The second of a double click answers nothing, and half an answer outlasts its question.
	u.must("orch", argv("dispatch --name asks --command", "orch ask Which? --options this,that; sleep 1000")...)
	p.await(".need.question", "Which")
	p.mouse("mousePressed", ".need .acts button", 2)
	p.mouse("mouseReleased", ".need .acts button", 2)
	p.ask("document.querySelector('.need textarea').focus()")
	p.press("half")
	u.comesToSay("question from asks", "status")
	u.must("orch", "task", "cancel", "asks")
	p.await(".need.gone", "no longer open")
	p.press(" an answer")
	p.awaitValue("document.activeElement.value", "^half an answer$")
	p.shoot("gone")
	p.click(".discard", "")
	p.await("#needs", "Nothing needs you")
}

func TestWebBoardShowsEachTaskOfAReusedWorker(t *testing.T) {
	t.Parallel()
	needChromium(t)
	u := newUser(t)
	u.must("orch", argv("dispatch --name first --wait --command", "echo earlier > one")...)
	u.must("orch", "worktree", "promote", "first")
	u.must("orch", argv("worker reuse first --name second --wait --command", "echo later > two")...)
	p := openPage(t, u.serveBoard("board").link())
	for task, line := range map[string]string{"first": "earlier", "second": "later"} {
		p.click(".row[data-task="+task+"]", "")
		p.await("#task h2", task)
		p.click("#task nav button", "Diff")
		p.await("#task .line.added", line)
		p.press("\x1b")
	}
}

func TestWebBoardsDoor(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	served := u.serveBoard("board")
	address, ticket, _ := strings.Cut(served.link(), "#")
	if !strings.HasPrefix(address, "http://127.0.0.1:") {
		t.Fatalf("it listens at %s", address)
	}
	post := func(want int, path, secret, body string, header ...string) string {
		t.Helper()
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, address+"api/"+path, strings.NewReader(body))
		if req.Header.Set("Authorization", "Bearer "+secret); len(header) > 0 && header[0] == "Host" {
			req.Host = header[1]
		} else if len(header) > 0 {
			req.Header.Set(header[0], header[1])
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		reply, _ := io.ReadAll(resp.Body)
		if resp.StatusCode != want || !strings.Contains(resp.Header.Get("Content-Security-Policy"), "default-src 'none'") || len(resp.Cookies()) > 0 {
			t.Fatalf("%s %q: got %d %s %v; want %d", path, header, resp.StatusCode, reply, resp.Header, want)
		}
		return string(reply)
	}
	for _, path := range []string{"enter", "board", "task", "watch", "course", "diff", "act"} {
		post(http.StatusUnauthorized, path, "", "{}")
	}
	post(http.StatusUnauthorized, "course", ticket, "{}")
	post(http.StatusForbidden, "enter", ticket, "", "Origin", "http://127.0.0.1:1")
	secret := decode[string](t, post(http.StatusOK, "enter", ticket, ""))
	post(http.StatusUnauthorized, "enter", ticket, "")
	if _, next, _ := strings.Cut(served.link(), "#"); next == ticket {
		t.Error("the same link was offered again")
	}
	post(http.StatusForbidden, "course", secret, "{}", "Host", "rebound.example:80")
	post(http.StatusForbidden, "course", secret, "{}", "Origin", "null")
	post(http.StatusBadRequest, "act", secret, strings.Repeat(" ", 300<<10)+"{}")
	wantText(t, post(http.StatusConflict, "act", secret, `{"act": "hub_stop"}`), "a board cannot")

	u.says(0, argv("dispatch --name w --wait --command", `orch board --web > "$WORK/said" 2>&1; test $? = 3`))
	u.says(3, argv("seat -- orch board --web"), "only the operator")
	post(http.StatusOK, "course", secret, "{}", "Origin", strings.TrimSuffix(address, "/"))
	if found := u.run("grep", "-rlF", secret, filepath.Dir(u.home), filepath.Dir(filepath.Dir(u.command("orch").Path))).stdout; found != "" {
		t.Errorf("the secret is in %s", found)
	}
}
