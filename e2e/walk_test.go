package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"orch/e2e/agents"
	"orch/internal/api"
	"orch/internal/proc"
	"orch/internal/work"
)

// newShop makes the tutorial's workspace, with a remote whose main refuses pushes. It returns the files that workers write.
func newShop(t *testing.T) (u *agentUser, drafts map[string]string) {
	u, drafts = newAgentUser(t), map[string]string{}
	node, _ := agents.Node(t)
	env := proc.Env(u.env)
	u.env = env.With("PATH=" + env.Get("PATH") + ":" + filepath.Dir(node))
	archive, err := txtar.ParseFile("testdata/shop.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range archive.Files {
		if name, ok := strings.CutPrefix(f.Name, "repo/"); ok {
			u.write(name, string(f.Data))
		} else {
			drafts[name] = string(f.Data)
		}
	}
	u.must("pnpm", "install", "--offline")
	u.commit()
	u.must("sh", "-ec", "git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main")
	u.write("../remote/hooks/pre-receive", "#!/bin/sh\nif grep -q ' refs/heads/main$'; then echo main is protected; exit 1; fi\n")
	u.must("chmod", "+x", "../remote/hooks/pre-receive")
	return u, drafts
}

// typed runs a line that must succeed. With -v the test shows it with its output, as the tutorial does.
func (u *user) typed(line string) string {
	u.t.Helper()
	out := u.must("sh", "-c", "exec 2>&1; "+line)
	u.t.Logf("$ %s\n%s", line, out)
	return out
}

func toolCall[T any](tool string, arguments T) agents.Step {
	data, _ := json.Marshal(arguments)
	return agents.Call(tool, string(data))
}

// says reports that the one criterion is met. The summary is in the reviewer's prompt, and so marks the reviewer's script.
func says(summary string) agents.Step {
	return toolCall("verify_report", work.Report{Summary: summary, Criteria: []work.Claim{{Number: 1, Met: true, Evidence: "I saw it"}}})
}

// TestWalk is docs/tutorial.md.
func TestWalk(t *testing.T) {
	u, drafts := newShop(t)

	wantText(t, u.typed("orch init"), "pnpm install --frozen-lockfile", "pnpm run test", "PORT: $ORCH_PORT", ".env")
	wantText(t, u.typed("orch check"), "`pnpm run test` passed")
	u.signal("flake")

	const (
		request = "Add product search to the catalog, the site and the CLI. Have Codex review each part."
		rethink = "Call the parameter name, not q."
		finding = "packages/cli/find.js:1 throws when it is given no word"
	)
	task := func(key, title, prompt string, criterion api.Criterion, needs ...string) agents.Step {
		return toolCall("dispatch_worker", api.TaskRequest{
			Name: key, Title: title, Prompt: prompt, Criteria: []api.Criterion{criterion}, Needs: needs, Agent: "claude", Review: "codex",
		})
	}
	served := func(parameter string) api.Criterion {
		path := "/search?" + parameter + "=tea"
		return api.Criterion{Text: path + " finds the teapot", Check: "node packages/web/get.js '" + path + "' | grep Teapot"}
	}
	// The scripts cannot read, so each report is held back until the Chair is idle again.
	dispatched, edited, tried := make(chan struct{}), make(chan struct{}), make(chan struct{})
	u.model.Script(request,
		task("match", "Search the catalog", "Write search(text) in the catalog.",
			api.Criterion{Text: "It ignores case", Check: `node -p 'require("./packages/catalog/search").search("TEA")' | grep Green`}),
		task("route", "Serve /search", "Serve /search?q= on the site.", served("q"), "match"),
		task("find", "Add a find command", "Write a find command in the CLI.", api.Criterion{Text: "It prints one product on each line"}, "match"),
		agents.Say("Three tasks are under way."),

		agents.Call("inbox", `{}`),
		agents.Call("diff", `{"session":"match"}`),
		agents.Call("worktree_promote", `{"sessions":["match"]}`),
		agents.Call("inbox", `{"ack":"d1"}`),
		agents.Say("The catalog has landed."),

		toolCall("task_edit", api.EditRequest{TaskRef: api.TaskRef{Key: "route"}, Prompt: "Serve /search?name= on the site.", Criteria: []api.Criterion{served("name")}}),
		agents.Say("Its worker has been told."),

		agents.Call("inbox", `{}`),
		agents.Call("inbox", `{"ack":"d2"}`),
		agents.Say("The route is ready to try."),

		agents.Call("inbox", `{}`),
		agents.Call("worktree_promote", `{"sessions":["route","find"]}`),
		agents.Call("inbox", `{"ack":"d3"}`),
		agents.Say("All three have landed."),
	)
	readDiff := agents.Shell("git diff $ORCH_BASE HEAD")
	u.model.Script("Write search(text)", agents.Write("packages/catalog/search.js", drafts["search.js"]), says("Added search(text).").After(dispatched), endTurn)
	u.model.Script("Added search(text).", readDiff, report(1, 2), endTurn)
	u.model.Script("Serve /search?q=",
		agents.Write("packages/web/routes/search.js", drafts["route.js"]),
		agents.Shell("pnpm test").After(edited),
		agents.Write("packages/web/routes/search.js", drafts["edited-route.js"]), says("Added the route."), endTurn)
	u.model.Script("Added the route.", readDiff, report(1, 2), endTurn)
	u.model.Script("Write a find command",
		agents.Write("packages/cli/find.js", drafts["find.js"]), says("Added find.js.").After(tried), endTurn,
		agents.Write("packages/cli/find.js", drafts["mended-find.js"]), says("Added find.js, which lists all products if given no word."), endTurn)
	u.model.Script("Added find.js.", readDiff,
		toolCall("verify_report", work.Report{Summary: "One bug.", Criteria: []work.Claim{{Number: 1, Met: true}, {Number: 2, Evidence: finding}}}), endTurn)
	u.model.Script("which lists all products", readDiff, report(1, 2), endTurn)

	term := u.openSeat("claude", "--target", "search", "--base", "origin/main")
	term.submit(request)
	term.awaitReply("Three tasks are under way")
	close(dispatched)
	term.awaitReply("The catalog has landed")

	u.model.Await(t, "Serve /search?q=", 2)
	term.submit(rethink)
	term.awaitReply("Its worker has been told")
	close(edited)
	term.awaitReply("The route is ready to try")

	wantText(t, u.typed("orch diff route"), `+module.exports`, `query.get("name")`)
	answer := u.typed("orch exec route -- node packages/web/get.js '/search?name=tea'")
	wantText(t, answer, `{"shop":"Corner Shop","items":["Green tea","Teapot"]}`)
	if strings.Contains(answer, ":3000/") {
		t.Errorf("the dev server did not get its tree's own port: %s", answer)
	}
	close(tried)
	term.awaitReply("All three have landed")
	term.leave()

	wantText(t, u.typed("orch status"), "for search")
	wantText(t, u.must("orch", "inbox", "--peek"), "No mail")
	u.wantTask("match", work.Promoted, 1)
	u.wantTask("route", work.Promoted, 1)
	u.wantTask("find", work.Promoted, 2)
	wantText(t, u.typed("orch task show match"), "flaky")
	wantText(t, u.typed("orch task show find"), finding)
	wantText(t, lastPrompt(u.conversation("Write a find command")), finding)
	wantText(t, strings.Join(u.conversation("Added find.js.").Results, "\n"), "+"+strings.TrimSpace(drafts["find.js"]))
	route := u.conversation("Serve /search?q=")
	wantText(t, route.Told(), "Serve /search?name=")
	wantText(t, route.Results[1], "Scope: 3 of 4")

	lines := regexp.MustCompile(`(git push .*?)\r?\n *gh pr create --base main --head search .* --body-file (\S+)`).FindStringSubmatch(term.printed())
	if lines == nil {
		t.Fatalf("the seat did not say how to open a pull request:\n%s", term.screen())
	}
	description, err := os.ReadFile(lines[2])
	if err != nil {
		t.Fatal(err)
	}
	verified, claimed, _ := strings.Cut(string(description), "## Claimed")
	wantText(t, verified, "It ignores case", "/search?name=tea finds the teapot")
	wantText(t, claimed, "It prints one product on each line", "flaky", "`find`: approved by `codex`")
	wantText(t, u.typed("orch runs describe"), string(description))

	u.wantGit("main\n", "-C", "../remote", "branch", "--format=%(refname:short)")
	u.typed(lines[1])
	u.wantGit("packages/catalog/search.js\npackages/cli/find.js\npackages/web/routes/search.js\n", "-C", "../remote", "diff", "--name-only", "main", "search")
	u.wantGit(drafts["mended-find.js"], "-C", "../remote", "show", "search:packages/cli/find.js")
	u.wantGit("", "diff", "main", "origin/main")
	wantText(t, u.run("git", "push", "origin", "search:main").stderr, "main is protected")
	if !eventually(func() bool { return u.must("git", "branch", "--list", "orch/match", "orch/find*") == "" }) {
		t.Error("the promoted workers and the reviewer were not released")
	}
}
