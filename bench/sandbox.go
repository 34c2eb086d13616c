package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/sandbox"
	"orch/internal/toolgate"
)

const (
	launchLimit   = 10 * time.Millisecond
	decisionLimit = time.Millisecond
	homeEntries   = 200
	tempEntries   = 2000
	fewEntries    = 200
)

// confinement times the sandbox and the tool gate in this process, as a keeper calls them.
func confinement(m *machine) table {
	t := table{
		title: "Sandbox",
		note: fmt.Sprintf("A launch is `sh -c :`, to its end. The first in a tree also makes the policy and its rules, and later ones reuse them. "+
			"The home has %d entries and the temp folder %d. orch's files are hidden in both, so Landlock takes a rule for each entry. "+
			"A gate's time is its decision alone, without the agent's round trip.", homeEntries, tempEntries),
		header: []string{"What", "Samples", "With (ms)", "Without (ms)", "Added (ms)", "Target", "Met"},
	}
	add := func(what string, n int, with, without, limit time.Duration) {
		t.add(what, strconv.Itoa(n), millis(with), millis(without), millis(with-without), fmt.Sprintf("under %d ms", limit.Milliseconds()), met(with-without < limit))
	}
	_, err := sandbox.Probe()
	m.check(err)
	l, tidy := m.newLane(tempEntries), m.newLane(fewEntries)
	box := sandbox.New(l.policy())
	defer box.Rest()
	m.expect(l.run(box, "echo > file && ! cat ~/.ssh/key && ! touch ~/file").OK(), "the sandbox does not hold")

	n := m.pick(201, 21)
	medians := m.interleave(n, nil, timed(func() { l.launch(nil) }), timed(func() { l.launch(box) }), l.firstLaunch, tidy.firstLaunch)
	add("First launch in a tree", n, medians[2], medians[0], launchLimit)
	add(fmt.Sprintf("The same, with %d entries in the temp folder", fewEntries), n, medians[3], medians[0], launchLimit)
	add("Later launch", n, medians[1], medians[0], launchLimit)

	gate := toolgate.Gate{Tree: l.tree, Temp: l.temp, Home: l.env.Get("HOME"), Scope: []string{"src/**"}, Writable: box.Writable}
	const build = `cd src && timeout 60 go test $(go list ./...) 2>&1 | tee ~/.cache/log && git commit -am "Fix it"`
	n = m.pick(2001, 201)
	for _, call := range []struct {
		what    string
		allowed bool
		decide  func() string
	}{
		{"Gate allows an edit", true, func() string { return gate.Edit(l.tree, "src/new/file.go") }},
		{"Gate allows a line of five commands", true, func() string { return gate.Command(l.tree, build) }},
		{"Gate refuses a wrapped push", false, func() string { return gate.Command(l.tree, `env A=b sh -c 'git push origin main'`) }},
	} {
		took := m.interleave(n, nil, timed(func() {
			refusal := call.decide()
			m.expect(refusal == "" == call.allowed, "%s: the answer is %q", call.what, refusal)
		}))
		add(call.what, n, took[0], 0, decisionLimit)
	}
	return t
}

func timed(fn func()) side {
	return func() time.Duration {
		began := time.Now()
		fn()
		return time.Since(began)
	}
}

// A lane is a worker's folders, among those of a user whose home and temp folder are crowded.
type lane struct {
	*machine
	env                  proc.Env
	home                 project.Home
	checkout, tree, temp string
}

func (m *machine) newLane(inTemp int) lane {
	root := filepath.Join(m.root, m.name("lane"))
	home, temp := filepath.Join(root, "home"), filepath.Join(root, "tmp")
	l := lane{machine: m, env: m.env.With("HOME=" + home), checkout: filepath.Join(home, "repo")}
	l.home = project.Home{CommonDir: l.checkout + "/.git", State: home + "/.local/state/orch/repo", Runtime: temp + "/orch/repo"}
	l.tree, l.temp = l.home.Trees()+"/task", l.home.Runtime+"/task.tmp"
	for _, dir := range []string{l.home.CommonDir, l.tree + "/src", l.temp, home + "/.ssh", home + "/.config/orch"} {
		m.check(os.MkdirAll(dir, 0o700))
	}
	for _, file := range []string{home + "/.ssh/key", l.checkout + "/go.mod", l.checkout + "/package.json"} {
		m.check(os.WriteFile(file, nil, 0o600))
	}
	for dir, entries := range map[string]int{home: homeEntries, temp: inTemp} {
		for i := 0; i < entries; i += 2 {
			m.check(os.Mkdir(filepath.Join(dir, m.name("folder")), 0o700))
			m.check(os.WriteFile(filepath.Join(dir, m.name("file")), nil, 0o600))
		}
	}
	return l
}

// policy is a keeper's, for a user with no settings.
func (l lane) policy() sandbox.Policy {
	return sandbox.Policy{
		Own: []string{l.tree, l.temp}, Write: sandbox.Caches(l.env, l.checkout),
		Sealed: []string{l.checkout}, Locked: []string{l.home.CommonDir},
		Private: project.Private(l.home, l.env), Secret: sandbox.Secrets(l.env), Home: l.env.Get("HOME"),
	}
}

func (l lane) run(box proc.Sandbox, line string) proc.Exit {
	exit, err := proc.Run(l.ctx, proc.Spec{Argv: proc.Shell(line), Dir: l.tree, Env: l.env, Sandbox: box})
	l.check(err)
	return exit
}

func (l lane) launch(box proc.Sandbox) { l.expect(l.run(box, ":").OK(), "a shell failed") }

func (l lane) firstLaunch() time.Duration {
	began := time.Now()
	box := sandbox.New(l.policy())
	defer box.Rest()
	l.launch(box)
	return time.Since(began)
}
