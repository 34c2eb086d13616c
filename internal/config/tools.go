package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/proc"
	"orch/internal/upstream"
	"orch/internal/userfile"
	"orch/internal/work"
)

// serverEntry is an MCP server as the user's file gives it.
type serverEntry struct {
	Command string            `json:"command" jsonschema:"The program of a stdio server"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	Dir     string            `json:"dir" jsonschema:"Where the program runs; by default, your home folder"`
	URL     string            `json:"url" jsonschema:"The address of a streamable HTTP server"`
	Headers map[string]string `json:"headers"`
	Secrets map[string]string `json:"secrets" jsonschema:"For each NAME, the file whose text fills ${NAME}"`
	Reads   []string          `json:"reads" jsonschema:"The tools that only read; all others are writes"`
	Approve []string          `json:"approve" jsonschema:"The tools that need a person's approval"`
	Timeout string            `json:"timeout" jsonschema:"How long a call may take before its outcome is unknown, such as 2m"`
}

var (
	serverName = work.Pattern(`^[a-z0-9][a-z0-9_-]{1,63}$`)
	headerName = work.Pattern("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
)

// addTools adds the servers, and hides their secrets from workers.
func (u *User) addTools(file *userfile.File, written *map[string]*serverEntry, env proc.Env) error {
	for _, name := range slices.Sorted(maps.Keys(*written)) {
		line, key := file.KeyLine(written, name), strings.ToLower(name)
		if !serverName().MatchString(key) || key == "auto" {
			return file.Errorf(line, "%s cannot name a server", userfile.Quote(name)).
				Then("use 2 to 64 letters, digits, dashes and underscores, with a letter or digit first; `auto` is reserved")
		}
		if _, taken := u.Tools[key]; taken {
			return file.Errorf(line, "two servers named %q differ only in letter case", key).Then("rename or remove one of them")
		}
		server, err := (*written)[name].resolve(file, key, line, env)
		if err != nil {
			return err
		}
		if u.Tools == nil {
			u.Tools = map[string]upstream.Server{}
		}
		u.Tools[key] = server
		u.Sandbox.Hide = append(u.Sandbox.Hide, slices.Sorted(maps.Values(server.Secrets))...)
	}
	return nil
}

func (e *serverEntry) resolve(file *userfile.File, name string, line int, env proc.Env) (s upstream.Server, err error) {
	s = upstream.Server{
		Name: name, Args: e.Args, Env: e.Env, URL: e.URL, Headers: e.Headers, Reads: e.Reads, Approve: e.Approve,
		Timeout: userfile.DurationOr(e.Timeout, upstream.DefaultTimeout),
	}
	if s.Secrets, err = e.secretFiles(file, env); err != nil {
		return s, err
	}
	if err := cmp.Or(file.Duration(&e.Timeout, "timeout"), e.validateReferences(file)); err != nil {
		return s, err
	}
	switch stdio := strings.TrimSpace(e.Command) != ""; {
	case stdio == (e.URL != ""):
		return s, file.Errorf(line, "server %q needs either a `command` or a `url`", name).Then("give it exactly one of them")
	case stdio && len(e.Headers) > 0:
		return s, file.Errorf(line, "server %q has a `command`, so it takes no `headers`", name).Then("use `env` instead")
	case !stdio && (len(e.Args) > 0 || len(e.Env) > 0 || e.Dir != ""):
		return s, file.Errorf(line, "server %q has a `url`, so it takes no `args`, `env` or `dir`", name).Then("remove them; a credential goes in `headers`")
	case !stdio:
		return s, e.validateHTTP(file)
	}
	if s.Command, err = program(file, &e.Command, env); err != nil {
		return s, err
	}
	s.Dir, err = fullPath(file, cmp.Or(e.Dir, "~"), cmp.Or(file.Line(&e.Dir), line), env)
	return s, cmp.Or(err, validateEnv(file, &e.Env))
}

func (e *serverEntry) secretFiles(file *userfile.File, env proc.Env) (map[string]string, error) {
	paths := maps.Clone(e.Secrets)
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		line := file.KeyLine(&e.Secrets, name)
		if !variableName().MatchString(name) {
			return nil, file.Errorf(line, "%s cannot name a secret", userfile.Quote(name)).Then("use letters, digits and _, with no digit first")
		}
		var err error
		if paths[name], err = fullPath(file, paths[name], line, env); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// fullPath fills in ~ but no variable, since the hub and its callers must agree on the path.
// Its error does not quote the text, which may be a credential written in place of its file.
func fullPath(file *userfile.File, path string, line int, env proc.Env) (string, error) {
	if home := env.Get("HOME"); home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
		path = home + path[1:]
	}
	if !filepath.IsAbs(path) || strings.Contains(path, "${") {
		return "", file.Errorf(line, "a server's `dir` and each of its `secrets` must be a full path").Then("begin it with / or ~/, and use no variable")
	}
	return filepath.Clean(path), nil
}

func (e *serverEntry) validateReferences(file *userfile.File) (err error) {
	check := func(text string, line int) {
		for _, name := range upstream.References(text) {
			if _, ok := e.Secrets[name]; !ok && err == nil {
				err = file.Errorf(line, "%s is not one of this server's `secrets`, and is not read from the environment: "+
					"workers get the caller's environment, so a credential must not live there", userfile.Quote("${"+name+"}")).
					Then("put the value in a file, and name that under `secrets` as `NAME: path`")
			}
		}
	}
	check(e.URL, file.Line(&e.URL))
	for i := range e.Args {
		check(e.Args[i], file.Line(&e.Args[i]))
	}
	for _, values := range []*map[string]string{&e.Env, &e.Headers} {
		for _, name := range slices.Sorted(maps.Keys(*values)) {
			check((*values)[name], file.KeyLine(values, name))
		}
	}
	if err == nil && len(upstream.References(e.Command)) > 0 {
		return file.Errorf(file.Line(&e.Command), "a server's `command` takes no ${NAME}").Then("give the program's full path, or its name on PATH")
	}
	return err
}

func (e *serverEntry) validateHTTP(file *userfile.File) error {
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		if !headerName().MatchString(name) {
			return file.Errorf(file.KeyLine(&e.Headers, name), "this is not the name of a header").Then("write `Name: value`, with no space in the name")
		}
	}
	if len(upstream.References(e.URL)) > 0 {
		return nil // it is checked once it is filled in
	}
	if err := upstream.CheckURL(e.URL); err != nil {
		return file.Errorf(file.Line(&e.URL), "%s", err.Message).Then("%s", err.Next)
	}
	return nil
}
