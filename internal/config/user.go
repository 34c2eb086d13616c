package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/agent"
	"orch/internal/agent/catalogue"
	"orch/internal/fault"
	"orch/internal/gate"
	"orch/internal/launch"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/sandbox"
	"orch/internal/upstream"
	"orch/internal/userfile"
	"orch/internal/work"
)

// User is the user's own configuration. Its zero value has the built-in agents.
type User struct {
	Agents  map[string]agent.Agent // the user's own, by name in lower case
	Sandbox sandbox.Settings
	Gates   gate.Settings
	Tools   map[string]upstream.Server // by name in lower case
	Notify  Notify

	Launchers map[string]launch.Launcher
}

// UserFile is the user's configuration as they write it.
type UserFile struct {
	Agents  map[string]*agentEntry  `json:"agents" jsonschema:"Your agents, by name"`
	Sandbox sandboxEntry            `json:"sandbox" jsonschema:"What workers may touch"`
	Gates   gatesEntry              `json:"gates" jsonschema:"What must hold before a worker starts, and what it may run"`
	Tools   map[string]*serverEntry `json:"tools" jsonschema:"MCP servers whose tools orch offers to agents, by name"`
	Notify  notifyEntry             `json:"notify" jsonschema:"How you are told that you are needed, or that a Run has ended"`

	Launchers map[string]*launcherEntry `json:"launchers" jsonschema:"Other machines for workers, by the name that --on takes"`
}

// agentEntry is an agent as the user's file gives it.
type agentEntry struct {
	Driver   string            `json:"driver" jsonschema:"A built-in agent, of which this is a variant; acp for any ACP program; terminal for any other TUI; or command"`
	Command  string            `json:"command" jsonschema:"The program; for the command driver, a line of shell"`
	Args     []string          `json:"args" jsonschema:"Added to each launch"`
	Model    string            `json:"model"`
	Env      map[string]string `json:"env"`
	Provider string            `json:"provider" jsonschema:"Whose lease and quota it shares"`
	State    []string          `json:"state" jsonschema:"Folders that it must write in the sandbox"`

	Ready        string `json:"ready" jsonschema:"For the terminal driver: a regular expression that its screen matches when it can take a task"`
	ReadyTimeout string `json:"ready_timeout" jsonschema:"For the terminal driver: how long it may take to be ready, such as 2m"`
	IdleAfter    string `json:"idle_after" jsonschema:"For the terminal driver: how long its screen must be still to count as idle, such as 5s"`
}

var agentName = work.Pattern(`^[\pL\pN_][\pL\pM\pN_.-]*$`)

// ReadUser reads orch/config.yaml in env's XDG configuration folder, if there is one. With an error come the defaults, which are the strictest.
func ReadUser(env proc.Env) (User, error) {
	u, err := readUser(env)
	if err != nil || u.Agents == nil {
		u = User{Gates: gate.Defaults()}
	}
	return u, err
}

func readUser(env proc.Env) (User, error) {
	dir, err := project.XDG(env, "XDG_CONFIG_HOME", ".config")
	if err != nil {
		return User{}, nil //nolint:nilerr // with no home there is no file
	}
	var written UserFile
	file := newFile(filepath.Join(dir, "config.yaml"))
	if err := readOptional(file, &written); err != nil {
		return User{}, err
	}
	u := User{Agents: map[string]agent.Agent{}}
	for _, name := range slices.Sorted(maps.Keys(written.Agents)) {
		line, key := file.KeyLine(&written.Agents, name), strings.ToLower(name)
		if !agentName().MatchString(name) {
			return User{}, file.Errorf(line, "%s cannot name an agent", userfile.Quote(name)).Then("use letters, digits and dashes")
		}
		if other, taken := u.Agents[key]; taken {
			return User{}, file.Errorf(line, "agents %q and %q differ only in letter case", other.Name, name).Then("rename or remove one of them")
		}
		if u.Agents[key], err = written.Agents[name].resolve(file, name, line, env); err != nil {
			return User{}, err
		}
	}
	if u.Sandbox, err = written.Sandbox.resolve(file, env); err == nil {
		u.Gates, err = written.Gates.resolve(file, u)
	}
	if err == nil {
		err = u.addTools(file, &written.Tools, env)
	}
	if err == nil {
		err = u.addLaunchers(file, &written.Launchers, env)
	}
	if err == nil {
		u.Notify, err = written.Notify.resolve(file)
	}
	return u, err
}

func (e *agentEntry) resolve(file *userfile.File, name string, line int, env proc.Env) (agent.Agent, error) {
	driver := string(agent.Command)
	if own, ok := catalogue.Find(strings.ToLower(name)); ok {
		name, driver = own.Name, own.Name
	}
	driver = cmp.Or(strings.ToLower(e.Driver), driver)
	a := agent.Agent{Protocol: agent.Protocol(driver), Provider: name}
	entry, variant := catalogue.Find(driver)
	if variant {
		a = entry.Agent()
	}
	a.Name, a.Command, a.Args, a.Model, a.State = name, e.Command, e.Args, e.Model, e.State
	a.Provider = strings.ToLower(cmp.Or(e.Provider, a.Provider))
	if !agentName().MatchString(a.Provider) {
		return a, file.Errorf(file.Line(&e.Provider), "%s cannot name a provider", userfile.Quote(e.Provider)).Then("use letters, digits and dashes")
	}
	for _, variable := range slices.Sorted(maps.Keys(e.Env)) {
		a.Env = append(a.Env, variable+"="+e.Env[variable])
	}
	var err error
	if a.Terminal, err = e.terminalSettings(file, a); err != nil {
		return a, err
	}
	switch {
	case variant, a.Protocol == agent.ACP, a.Protocol == agent.Terminal:
		if a.Command, err = program(file, &e.Command, env); err != nil {
			return a, err
		}
		if a.Command = cmp.Or(a.Command, entry.Command); a.Command == "" {
			return a, file.Errorf(line, "agent %q has no command", name).Then("give its program as `command`, and as `args` any that it needs, such as what makes it speak ACP")
		}
	case a.Protocol == agent.Command:
		if strings.TrimSpace(a.Command) == "" {
			return a, file.Errorf(line, "agent %q has no command", name).Then("give it a line of shell as its `command`, or set `driver` to acp or to a built-in agent")
		}
		if a.Model != "" {
			return a, file.Errorf(file.Line(&e.Model), "agent %q is a line of shell, so orch cannot set its model", name).
				Then("name the model in its `command`, or set `driver` to acp or to a built-in agent")
		}
	default:
		return a, file.Errorf(file.Line(&e.Driver), "unknown driver %s", userfile.Quote(e.Driver)).Then("write %s, acp, terminal or command", strings.Join(catalogue.Names(), ", "))
	}
	return a, cmp.Or(validateEnv(file, &e.Env), expandPaths(file, e.State, env))
}

// program fills in a command's ~. It refuses a relative path, which could name a file of any repository.
func program(file *userfile.File, written *string, env proc.Env) (string, error) {
	command, home := *written, env.Get("HOME")
	if rest, ok := strings.CutPrefix(command, "~/"); ok && filepath.IsAbs(home) {
		command = filepath.Join(home, rest)
	}
	if name, _, spaced := strings.Cut(command, " "); spaced && !strings.Contains(name, "/") {
		return "", file.Errorf(file.Line(written), "command %s is more than a program's name", userfile.Quote(command)).Then("put its arguments in `args`")
	}
	if strings.Contains(command, "/") && !filepath.IsAbs(command) {
		return "", file.Errorf(file.Line(written), "command %s is a relative path", userfile.Quote(command)).
			Then("give the program's full path, or its name on PATH; its arguments go in `args`")
	}
	return command, nil
}

// Agent returns the agent of that name, in any letter case.
func (u User) Agent(name string) (agent.Agent, error) {
	key := strings.ToLower(name)
	if a, ok := u.Agents[key]; ok {
		return a, nil
	}
	if entry, ok := catalogue.Find(key); ok {
		return entry.Agent(), nil
	}
	return agent.Agent{}, fault.New(fault.AgentMissing, "unknown agent %s; the known ones are %s", userfile.Quote(name), strings.Join(u.Names(), ", ")).
		Then("choose one of those, or add it under `agents` in ~/.config/orch/config.yaml")
}

// Names lists the built-in agents, then the user's own in order.
func (u User) Names() []string {
	names := catalogue.Names()
	for _, key := range slices.Sorted(maps.Keys(u.Agents)) {
		if _, builtIn := catalogue.Find(key); !builtIn {
			names = append(names, u.Agents[key].Name)
		}
	}
	return names
}
