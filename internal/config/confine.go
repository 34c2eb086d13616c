package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"orch/internal/gate"
	"orch/internal/plan"
	"orch/internal/proc"
	"orch/internal/sandbox"
	"orch/internal/userfile"
)

// sandboxEntry is `sandbox` as the user's file gives it.
type sandboxEntry struct {
	Enabled *bool    `json:"enabled" jsonschema:"False runs workers with no sandbox"`
	Write   []string `json:"write" jsonschema:"More paths that workers may write"`
	Read    []string `json:"read" jsonschema:"Hidden paths that workers may read"`
	Hide    []string `json:"hide" jsonschema:"More paths to hide"`
}

func (e *sandboxEntry) resolve(file *userfile.File, env proc.Env) (sandbox.Settings, error) {
	err := cmp.Or(expandPaths(file, e.Write, env), expandPaths(file, e.Read, env), expandPaths(file, e.Hide, env))
	return sandbox.Settings{Off: e.Enabled != nil && !*e.Enabled, Write: e.Write, Read: e.Read, Hide: e.Hide}, err
}

// expandPaths fills in ~ and variables. A path whose variable is not set becomes "", which names nothing.
func expandPaths(file *userfile.File, paths []string, env proc.Env) error {
	for i, written := range paths {
		if written == "~" || strings.HasPrefix(written, "~/") {
			written = "${HOME}" + written[1:]
		}
		unset := false
		path := os.Expand(written, func(name string) string {
			unset = unset || env.Get(name) == ""
			return env.Get(name)
		})
		switch {
		case unset:
			paths[i] = ""
		case !filepath.IsAbs(path):
			return file.Errorf(file.Line(&paths[i]), "%s is not an absolute path", userfile.Quote(written)).Then("begin it with / or ~/, and put a lone ~ in quotes")
		default:
			paths[i] = filepath.Clean(path)
		}
	}
	return nil
}

// gatesEntry is `gates` as the user's file gives it.
type gatesEntry struct {
	MinMemory   string         `json:"min_memory" jsonschema:"Such as 500MB"`
	MinDisk     string         `json:"min_disk" jsonschema:"Such as 2GB"`
	MaxUsage    string         `json:"max_usage" jsonschema:"The share of a provider's window to use, such as 95%"`
	Concurrency map[string]int `json:"concurrency" jsonschema:"The most workers of each provider, in all your projects"`
	Allow       []string       `json:"allow" jsonschema:"Refused commands to allow, each by its first words"`
}

func (e *gatesEntry) resolve(file *userfile.File, u User) (s gate.Settings, err error) {
	s = gate.Defaults()
	s.Allow = e.Allow
	if e.MaxUsage != "" {
		if s.MaxUsage, err = strconv.Atoi(strings.TrimSuffix(e.MaxUsage, "%")); err != nil || s.MaxUsage < 1 || s.MaxUsage > 100 {
			return s, file.Errorf(file.Line(&e.MaxUsage), "max_usage cannot be %s", userfile.Quote(e.MaxUsage)).Then("write a share from 1%% to 100%%")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Concurrency)) {
		line, provider := file.KeyLine(&e.Concurrency, name), strings.ToLower(name)
		if !slices.Contains(u.providers(), provider) {
			return s, file.Errorf(line, "no agent has the provider %s", userfile.Quote(name)).Then("write one of %s", strings.Join(u.providers(), ", "))
		}
		if s.Concurrency[provider] = e.Concurrency[name]; e.Concurrency[name] < 1 || e.Concurrency[name] > 4*plan.MaxJobs {
			return s, file.Errorf(line, "%s cannot have %d workers", name, e.Concurrency[name]).Then("write a number from 1 to %d", 4*plan.MaxJobs)
		}
	}
	return s, cmp.Or(size(file, &e.MinMemory, &s.MinMemory), size(file, &e.MinDisk, &s.MinDisk))
}

func size(file *userfile.File, text *string, bytes *uint64) (err error) {
	if *text == "" {
		return nil
	}
	_, bare := strconv.ParseFloat(*text, 64)
	if *bytes, err = humanize.ParseBytes(*text); err != nil || bare == nil && *bytes != 0 || *bytes > 1<<54 {
		return file.Errorf(file.Line(text), "%s is not a size with a unit", userfile.Quote(*text)).Then("write it as 500MB or 2GB")
	}
	return nil
}

func (u User) providers() (all []string) {
	for _, name := range u.Names() {
		a, _ := u.Agent(name)
		all = append(all, a.Provider)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}
