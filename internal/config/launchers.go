package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"orch/internal/fault"
	"orch/internal/launch"
	"orch/internal/launch/ssh"
	"orch/internal/plan"
	"orch/internal/proc"
	"orch/internal/userfile"
	"orch/internal/work"
)

// launcherEntry is a launcher as the user's file gives it. It has exactly one transport.
type launcherEntry struct {
	SSH        *sshEntry        `json:"ssh" jsonschema:"Start workers on hosts that your ssh can reach"`
	Kubernetes *kubernetesEntry `json:"kubernetes" jsonschema:"Start each worker in a pod, through your kubectl"`

	Env      []string `json:"env" jsonschema:"The names of your variables that its workers get"`
	Includes bool     `json:"includes" jsonschema:"True sends the files that .worktreeinclude names, and uncommitted instructions for agents"`
	Checks   string   `json:"checks" jsonschema:"local checks its tasks on this machine; by default, remote"`
	Sandbox  *bool    `json:"sandbox" jsonschema:"False runs its workers with no sandbox"`
}

type sshEntry struct {
	Hosts  map[string]int `json:"hosts" jsonschema:"For each destination, as ssh takes it, how many workers it takes at once"`
	Config string         `json:"config" jsonschema:"A file for ssh to read in place of ~/.ssh/config"`
	Binary string         `json:"binary" jsonschema:"The orch to put on the hosts, if their system or architecture is not this machine's"`
}

// sites is a transport's part of a launch.Launcher.
type sites = func(orch string, env proc.Env) []launch.Site

var (
	launcherName = work.Pattern(`^[a-z0-9][a-z0-9_-]{0,63}$`)
	destination  = work.Pattern(`^[\pL\pN_][^\s\pC]{0,254}$`)
)

func (u *User) addLaunchers(file *userfile.File, written *map[string]*launcherEntry, env proc.Env) (err error) {
	u.Launchers = map[string]launch.Launcher{}
	for _, name := range slices.Sorted(maps.Keys(*written)) {
		line := file.KeyLine(written, name)
		if !launcherName().MatchString(name) || name == launch.Local {
			return file.Errorf(line, "%s cannot name a launcher", userfile.Quote(name)).Then("use small letters, digits and dashes; `%s` is this machine", launch.Local)
		}
		if u.Launchers[name], err = (*written)[name].resolve(file, name, line, env); err != nil {
			return err
		}
	}
	return nil
}

func (e *launcherEntry) resolve(file *userfile.File, name string, line int, env proc.Env) (l launch.Launcher, err error) {
	l = launch.Launcher{Name: name, Env: e.Env, Includes: e.Includes, LocalChecks: e.Checks == launch.Local, Unsandboxed: e.Sandbox != nil && !*e.Sandbox}
	if !slices.Contains([]string{"", "remote", launch.Local}, e.Checks) {
		return l, file.Errorf(file.Line(&e.Checks), "checks cannot be %s", userfile.Quote(e.Checks)).Then("write remote or local")
	}
	for i, variable := range e.Env {
		if !variableName().MatchString(variable) || strings.HasPrefix(variable, "ORCH_") || variable == "PATH" || variable == "HOME" {
			return l, file.Errorf(file.Line(&e.Env[i]), "%s cannot be sent to another machine", userfile.Quote(variable)).
				Then("list only names, such as ANTHROPIC_API_KEY; PATH, HOME and ORCH_… are that machine's own")
		}
	}
	switch {
	case (e.SSH == nil) == (e.Kubernetes == nil):
		err = file.Errorf(line, "launcher %q does not say where its workers go", name).Then("give it either `ssh` or `kubernetes`")
	case e.SSH != nil:
		l.Sites, err = e.SSH.resolve(file, line, env)
	default:
		l.Sites, err = e.Kubernetes.resolve(file, line, env)
	}
	return l, err
}

func (e *sshEntry) resolve(file *userfile.File, line int, env proc.Env) (sites, error) {
	hosts := slices.Sorted(maps.Keys(e.Hosts))
	if len(hosts) == 0 {
		return nil, file.Errorf(line, "`ssh` has no hosts").Then("write `hosts: {build1: 4}` for four workers on build1")
	}
	for _, host := range hosts {
		line := file.KeyLine(&e.Hosts, host)
		if !destination().MatchString(host) {
			return nil, file.Errorf(line, "%s is no destination for ssh", userfile.Quote(host)).Then("write HOST or USER@HOST, and put any options in ssh's own configuration")
		}
		if slots := e.Hosts[host]; slots < 1 || slots > 4*plan.MaxJobs {
			return nil, file.Errorf(line, "%s cannot have %d workers", host, slots).Then("write a number from 1 to %d", 4*plan.MaxJobs)
		}
	}
	config, err := optionalPath(file, &e.Config, env)
	if err != nil {
		return nil, err
	}
	binary, err := optionalPath(file, &e.Binary, env)
	return func(orch string, env proc.Env) (all []launch.Site) {
		for _, host := range hosts {
			transport := ssh.Host{Destination: host, Config: config, Binary: cmp.Or(binary, orch), Named: binary != "", Env: env}
			all = append(all, launch.Site{Transport: transport, Name: host, Slots: e.Hosts[host], Shared: true})
		}
		return all
	}, err
}

// optionalPath fills in a path's ~ and variables, unless none is written.
func optionalPath(file *userfile.File, written *string, env proc.Env) (string, error) {
	path := []string{*written}
	if *written != "" && (expandPaths(file, path, env) != nil || path[0] == "") {
		return "", file.Errorf(file.Line(written), "%s is not an absolute path", userfile.Quote(*written)).Then("begin it with / or ~/")
	}
	return path[0], nil
}

// Launcher returns the launcher of that name.
func (u User) Launcher(name string) (launch.Launcher, error) {
	if l, ok := u.Launchers[name]; ok {
		return l, nil
	}
	known := append([]string{launch.Local}, slices.Sorted(maps.Keys(u.Launchers))...)
	return launch.Launcher{}, fault.New(fault.InvalidConfig, "unknown launcher %s; the known ones are %s", userfile.Quote(name), strings.Join(known, ", ")).
		Then("choose one of those, or add it under `launchers` in ~/.config/orch/config.yaml")
}
