package propose

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"orch/internal/work"
)

// manifest is a package.json.
type manifest struct {
	dir            string
	PackageManager string            `json:"packageManager"`
	Scripts        map[string]string `json:"scripts"`
	Workspaces     json.RawMessage   `json:"workspaces"` // a list, or an object that holds one
}

type lockfile struct{ name, manager string }

var lockfiles = []lockfile{
	{"pnpm-lock.yaml", "pnpm"}, {"yarn.lock", "yarn"}, {"bun.lock", "bun"}, {"bun.lockb", "bun"},
	{"package-lock.json", "npm"}, {"npm-shrinkwrap.json", "npm"},
}

// purposes are in the order in which they run, each with the names of its script, the best first.
var purposes = [][]string{
	{"build"}, {"typecheck", "type-check", "check-types"}, {"lint", "lint:check"}, {"test:ci", "test", "test:run", "test:unit"},
}

func (s *survey) node() {
	var names []string
	for _, lock := range lockfiles {
		names = append(names, lock.name)
	}
	for _, dir := range s.projects(s.folders("package.json"), names...) {
		root, err := s.manifest(dir)
		if err != nil {
			s.leaveOut(path.Join(dir, "package.json"), "it cannot be read: "+err.Error())
			continue
		}
		members, steps, checks := s.members(root), len(s.Setup), len(s.Checks)
		manager := s.install(root, members)
		for _, scripts := range purposes {
			if !s.script(manager, root, members, scripts) {
				s.memberScripts(manager, root, members, scripts)
			}
		}
		s.port(append(members, root))
		if dir != "." && len(s.Checks) == checks { // a documentation site or a tool, most likely
			s.leaveOut(s.Setup[steps].Value, "no check needs it")
			s.Setup = s.Setup[:steps]
		}
	}
}

// port keeps the servers of trees that are in use at once from meeting on one port. Most Node servers obey PORT.
func (s *survey) port(packages []manifest) {
	for _, m := range packages {
		for _, name := range []string{"dev", "start", "serve"} {
			if m.Scripts[name] != "" && len(s.Env) == 0 {
				s.Env = append(s.Env, Item{"PORT: $ORCH_PORT", path.Join(m.dir, "package.json") + " has a " + name + " script, and each tree's server needs its own port"})
			}
		}
	}
}

func (s *survey) manifest(dir string) (manifest, error) {
	m := manifest{dir: dir}
	err := json.Unmarshal([]byte(s.read(dir, "package.json")), &m)
	return m, err
}

// members lists the packages of a workspace.
func (s *survey) members(root manifest) (members []manifest) {
	var workspace struct{ Packages []string }
	if json.Unmarshal(root.Workspaces, &workspace.Packages) != nil {
		_ = json.Unmarshal(root.Workspaces, &workspace)
	}
	_ = yaml.Unmarshal([]byte(s.read(root.dir, "pnpm-workspace.yaml")), &workspace)
	for _, dir := range s.folders("package.json") {
		member := false
		for _, pattern := range workspace.Packages {
			pattern, excludes := strings.CutPrefix(pattern, "!")
			if matches, _ := doublestar.Match(globs(root.dir, pattern)[0], dir); matches {
				member = !excludes
			}
		}
		if member && dir != root.dir {
			if m, err := s.manifest(dir); err == nil {
				members = append(members, m)
			}
		}
	}
	return members
}

// install adds the set-up, and returns the package manager.
func (s *survey) install(root manifest, members []manifest) string {
	manager, version, _ := strings.Cut(root.PackageManager, "@")
	if !slices.ContainsFunc(lockfiles, func(l lockfile) bool { return l.manager == manager }) {
		manager = ""
	}
	if manager == "" && s.has(root.dir, "pnpm-workspace.yaml") {
		manager = "pnpm"
	}
	inputs, keeps := []string{"**/package.json"}, []string{"**/node_modules"}
	i := slices.IndexFunc(lockfiles, func(l lockfile) bool { return s.has(root.dir, l.name) && (manager == "" || manager == l.manager) })
	var command, reason string
	if i < 0 {
		manager, reason = cmp.Or(manager, "npm"), path.Join(root.dir, "package.json")+" has no lockfile"
		command = manager + " install"
	} else {
		lock := lockfiles[i]
		manager, reason, inputs = lock.manager, path.Join(root.dir, lock.name)+" is "+lock.manager+"'s", append([]string{lock.name}, inputs...)
		command = manager + " install --frozen-lockfile"
		if manager == "npm" {
			command = "npm ci"
		} else if manager == "yarn" && (version != "" && !strings.HasPrefix(version, "1.") || strings.Contains(s.read(root.dir, lock.name), "\n__metadata:")) {
			command, keeps = "yarn install --immutable", append(keeps, ".yarn", ".pnp.*")
		}
	}
	for _, name := range []string{"pnpm-workspace.yaml", ".npmrc", ".yarnrc.yml", "bunfig.toml"} {
		if s.has(root.dir, name) {
			inputs = append(inputs, name)
		}
	}
	if slices.ContainsFunc(s.files, func(file string) bool { return under(path.Join(root.dir, "patches"), file) }) {
		inputs = append(inputs, "patches/**")
	}
	if slices.ContainsFunc(append([]manifest{root}, members...), manifest.generates) {
		inputs, reason = nil, reason+"; it runs before every verdict, because an install script may generate files"
	}
	s.setUp(root.dir, command, reason, inputs, keeps)
	return manager
}

var harmless = work.Pattern(`^(husky( install)?|lefthook install|simple-git-hooks|patch-package)?$`)

// generates reports whether installing runs a script whose output may rest on any file.
func (m manifest) generates() bool {
	return !harmless().MatchString(m.Scripts["postinstall"]) || !harmless().MatchString(m.Scripts["prepare"])
}

var (
	runsScript = work.Pattern(`\b(?:npm|pnpm|yarn|bun|run-[sp]|npm-run-all)((?: +[\w:-]+)+)`)
	delegates  = work.Pattern(`\b(turbo|nx|lerna|workspaces?)\b|\s(-r|-ws|--recursive|--filter)\b`)
)

// unfit also judges the scripts that a script runs.
func (m manifest) unfit(name string, seen map[string]bool) string {
	if seen[name] {
		return ""
	}
	seen[name] = true
	why := unfit(m.Scripts[name])
	for _, match := range runsScript().FindAllStringSubmatch(m.Scripts[name], -1) {
		for word := range strings.FieldsSeq(match[1]) {
			why = cmp.Or(why, m.unfit(word, seen))
		}
	}
	return why
}

func purposeOf(scripts []string) string {
	purpose, _, _ := strings.Cut(scripts[0], ":")
	return purpose
}

// script adds the first of the scripts that a package has and that is fit to be a check.
func (s *survey) script(manager string, m manifest, members []manifest, scripts []string) bool {
	for _, name := range scripts {
		if m.Scripts[name] == "" {
			continue
		}
		command, why := manager+" run "+name, m.unfit(name, map[string]bool{})
		for _, member := range members {
			if theirs := member.unfit(name, map[string]bool{}); why == "" && theirs != "" && delegates().MatchString(m.Scripts[name]) {
				why = "it may run the script in " + member.dir + ", and " + theirs
			}
		}
		if why == "" {
			s.check(purposeOf(scripts), m.dir, command, path.Join(m.dir, "package.json")+" has that script")
			return true
		}
		s.leaveOut(in(m.dir, command), why)
	}
	return false
}

// memberScripts runs a script across the workspace if it can, since pnpm then keeps to the order of dependencies.
func (s *survey) memberScripts(manager string, root manifest, members []manifest, scripts []string) {
	var found []string
	fit := true
	for _, m := range members {
		if i := slices.IndexFunc(scripts, func(name string) bool { return m.Scripts[name] != "" }); i >= 0 {
			found, fit = append(found, scripts[i]), fit && m.unfit(scripts[i], map[string]bool{}) == ""
		}
	}
	across := map[string]string{"pnpm": "pnpm --recursive run ", "npm": "npm run --workspaces --if-present "}[manager]
	if found = slices.Compact(found); len(found) == 1 && fit && across != "" {
		s.check(purposeOf(scripts), root.dir, across+found[0], "packages of the workspace have that script")
		return
	}
	for _, m := range members {
		s.script(manager, m, nil, scripts)
	}
}
