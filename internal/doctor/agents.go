package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"orch/internal/agent"
	"orch/internal/agent/catalogue"
	"orch/internal/agent/drivers"
	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/intake"
	"orch/internal/proc"
	"orch/internal/work"
)

// Agent is what a finding about an agent adds.
type Agent struct {
	Name      string          `json:"name"`
	Protocol  agent.Protocol  `json:"protocol"`
	Found     bool            `json:"found"`
	Version   string          `json:"version,omitempty"`
	Tested    string          `json:"tested_version,omitempty"`
	Abilities agent.Abilities `json:"abilities"`
}

// Can says in words what orch can do with the agent.
func (a Agent) Can() string {
	if a.Protocol == agent.Terminal {
		return work.TerminalManaged + ": read its screen, type to it, wait for idle"
	}
	var can []string
	for _, ability := range []struct {
		has  bool
		word string
	}{
		{a.Abilities.Gates, "gate tools"}, {a.Abilities.Tokens, "meter tokens"}, {a.Abilities.Cost, "meter cost"},
		{a.Abilities.Steers, "mail mid-turn"}, {a.Abilities.Resumes, "resume"},
	} {
		if ability.has {
			can = append(can, ability.word)
		}
	}
	return cmp.Or(strings.Join(can, ", "), "nothing promised beyond a task and a report")
}

// examineAgents looks at all of them at once, since some take seconds to answer.
func examineAgents(ctx context.Context, user config.User, env proc.Env) []Finding {
	names := user.Names()
	findings := make([]Finding, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		a, _ := user.Agent(name)
		all.Go(func() { findings[i] = examineAgent(ctx, a, env) })
	}
	all.Wait()
	// Nobody has them all, so a missing one matters only if the user has set it up, or has no other.
	none := true
	for _, f := range findings {
		none = none && !f.Agent.Found
	}
	for i, f := range findings {
		if _, own := user.Agents[strings.ToLower(f.Agent.Name)]; !f.Agent.Found && !own && (i > 0 || !none) {
			findings[i].Level, findings[i].Detail, findings[i].Next = Absent, "not installed", ""
		}
	}
	return findings
}

func examineAgent(ctx context.Context, a agent.Agent, env proc.Env) Finding {
	entry, builtIn := catalogue.Find(a.BuiltIn)
	about := &Agent{Name: a.Name, Protocol: a.Protocol, Tested: entry.Tested, Abilities: drivers.For(a.Protocol).Abilities(a)}
	var asked sync.WaitGroup
	if builtIn && a.Protocol != agent.Terminal { // nothing says that its program knows --version
		asked.Go(func() { about.Version = version(ctx, a, entry, env.With(a.Env...)) })
	}
	err := intake.CheckAgent(ctx, a, env)
	asked.Wait()
	about.Found = !fault.Is(err, fault.AgentMissing)

	detail := "version " + cmp.Or(about.Version, "unknown")
	switch {
	case a.Protocol == agent.Command:
		detail = "a shell command, which is not tried here"
	case !builtIn:
		detail = "installed"
	case about.Tested == "":
		detail += "; orch has been tested with none"
	case about.Version == about.Tested:
		detail += ", as tested"
	default:
		detail += "; orch is tested with " + about.Tested
	}
	f := newFinding("agent "+a.Name, detail, err, Warning)
	if f.Agent = about; err != nil && about.Found {
		f.Detail += " (" + detail + ")"
	}
	return f
}

var versionNumber = work.Pattern(`\d+\.\d+\.\d+`)

// version is "" if it cannot be told. It prefers the npm package that holds the program, since starting that takes seconds.
func version(ctx context.Context, a agent.Agent, entry catalogue.Entry, env proc.Env) string {
	path, err := env.LookPath(a.Command)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return ""
	}
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		var manifest struct{ Name, Version string }
		if data, _ := os.ReadFile(filepath.Join(dir, "package.json")); json.Unmarshal(data, &manifest) == nil && manifest.Name == entry.Package {
			return versionNumber().FindString(manifest.Version)
		}
	}
	if len(a.Args) > 0 && !strings.HasPrefix(a.Args[0], "-") {
		return "" // a wrapper would give its own
	}
	ctx, cancel := context.WithTimeout(ctx, agent.CheckTimeout)
	defer cancel()
	var out proc.Excerpt
	_, _ = proc.Run(ctx, proc.Spec{Argv: []string{a.Command, "--version"}, Env: env, Stdout: &out})
	return versionNumber().FindString(out.String())
}
