package propose

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"orch/internal/work"
)

// golang needs no set-up, since Go fetches into a cache that trees share. A module's ./... stops at those within it.
func (s *survey) golang() {
	for _, dir := range s.folders("go.mod") {
		if slices.ContainsFunc(s.files, func(file string) bool { return under(dir, file) && path.Ext(file) == ".go" }) {
			reason := path.Join(dir, "go.mod") + " is a Go module"
			s.check("lint", dir, "go vet ./...", reason)
			s.check("test", dir, "go test ./...", reason)
		}
	}
}

func under(dir, file string) bool { return dir == "." || strings.HasPrefix(file, dir+"/") }

func (s *survey) rust() {
	for _, dir := range s.projects(s.folders("Cargo.toml"), "Cargo.lock") {
		flags, reason := "", path.Join(dir, "Cargo.toml")+" is a Rust project"
		if s.has(dir, "Cargo.lock") {
			flags = " --locked"
		}
		s.setUp(dir, "cargo fetch"+flags, reason, []string{"Cargo.lock", "**/Cargo.toml"}, []string{"target"})
		s.check("test", dir, "cargo test --workspace"+flags, reason)
	}
}

var (
	requirements = []string{"requirements.txt", "requirements-dev.txt", "requirements_dev.txt", "dev-requirements.txt", "requirements-test.txt", "test-requirements.txt"}
	extrasTable  = work.Pattern(`(?ms)^\[(project\.optional-dependencies|tool\.poetry\.extras)\].*?(^\[|\z)`)
	devExtra     = work.Pattern(`(?m)^(dev|tests?|testing|lint) *=`)
	pythonTest   = work.Pattern(`(^|/)test[^/]*\.py$`)
)

func (s *survey) python() {
	for _, dir := range s.projects(s.folders(append([]string{"pyproject.toml"}, requirements...)...), "uv.lock", "poetry.lock") {
		if !slices.ContainsFunc(s.files, func(file string) bool { return under(dir, file) && path.Ext(file) == ".py" }) || path.Base(dir) == "docs" {
			continue
		}
		run, declared := s.pythonSetUp(dir)
		if run == "" {
			continue
		}
		uses := func(tool string) bool {
			return regexp.MustCompile(`(?m)(^|["'])` + tool + `\s*($|["'=<>~!;\[])`).MatchString(declared)
		}
		if uses("ruff") {
			s.check("lint", dir, run+"ruff check .", "ruff is a dependency")
		}
		if uses("mypy") {
			s.check("types", dir, run+"mypy .", "mypy is a dependency")
		}
		i := slices.IndexFunc(s.files, func(file string) bool { return under(dir, file) && pythonTest().MatchString(file) })
		if uses("pytest") || uses(`pytest-[\w-]+`) {
			s.check("test", dir, run+"python -m pytest", "pytest is a dependency")
		} else if i >= 0 {
			s.unittest(dir, run, s.files[i])
		}
	}
}

func (s *survey) unittest(dir, run, test string) {
	command := run + "python -m unittest discover"
	switch {
	case s.has(dir, "manage.py"):
		command = run + "python manage.py test --noinput"
	case under(path.Join(dir, "tests"), test) && !s.has(dir, "tests/__init__.py"): // it would find nothing, and might pass
		command += " -s tests"
	}
	s.check("test", dir, command, test+" is a test, and pytest is no dependency")
}

// pythonSetUp returns how to run a program of the environment that it sets up, and the text that declares what that holds.
func (s *survey) pythonSetUp(dir string) (run, declared string) {
	pyproject := s.read(dir, "pyproject.toml")
	var extras []string
	for _, match := range devExtra().FindAllStringSubmatch(extrasTable().FindString(pyproject), -1) {
		extras = append(extras, match[1])
	}
	each := func(flag string, values []string) string {
		return strings.Join(append([]string{""}, values...), " "+flag+" ")
	}
	keeps := []string{".venv", "**/*.egg-info"}
	switch {
	case s.has(dir, "uv.lock"):
		command := "uv sync --locked" + each("--extra", extras)
		if strings.Contains(pyproject, "[tool.uv.workspace]") {
			command += " --all-packages"
		}
		s.setUp(dir, command, path.Join(dir, "uv.lock")+" is uv's", []string{"uv.lock", "**/pyproject.toml"}, keeps)
		return "uv run --no-sync ", pyproject
	case s.has(dir, "poetry.lock") || strings.Contains(pyproject, "[tool.poetry]"):
		command := "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction" + each("--extras", extras)
		s.setUp(dir, command, s.present(dir, "poetry.lock", "pyproject.toml")[0]+" is Poetry's", []string{"poetry.lock", "pyproject.toml"}, keeps)
		return "poetry run ", pyproject
	}
	lists := slices.DeleteFunc(slices.Clone(requirements), func(name string) bool { return !s.has(dir, name) })
	install := each("-r", lists)
	for _, name := range lists {
		declared += s.read(dir, name) + "\n"
	}
	if strings.Contains(pyproject, "[project]") {
		install += " -e " + strings.Replace("'.["+strings.Join(extras, ",")+"]'", "'.[]'", ".", 1)
		lists, declared = append(lists, "pyproject.toml"), declared+pyproject
	}
	if install == "" {
		return "", ""
	}
	s.setUp(dir, "python3 -m venv .venv && .venv/bin/pip install --no-input"+install, path.Join(dir, lists[0])+" lists Python packages", lists, keeps)
	return ".venv/bin/", declared
}

// makefile adds the targets for what no other check does. It comes last, since a recipe
// often assumes an environment that only the language's own tool enters.
func (s *survey) makefile() {
	names := s.present(".", "GNUmakefile", "makefile", "Makefile")
	if len(names) == 0 {
		return
	}
	text := s.read(".", names[0])
	for _, t := range []struct{ target, purpose string }{{"lint", "lint"}, {"test", "test"}, {"check", "test"}} {
		rule := regexp.MustCompile(`(?m)^(?:[\w.-]+ +)*` + t.target + `(?: +[\w.-]+)* *::?(?:[^=:\n].*)?$(?:\n\t.*)*`).FindString(text)
		if rule == "" {
			continue
		}
		why := unfit(rule)
		if s.covered[t.purpose] {
			why = cmp.Or(why, "another check seems to do the same")
		}
		if why != "" {
			s.leaveOut("make "+t.target, why)
		} else {
			s.check(t.purpose, ".", "make "+t.target, names[0]+" has that target")
		}
	}
}

var unfitting = []struct {
	sign func() *regexp.Regexp
	why  string
}{
	{work.Pattern(`no test specified`), "it is npm's placeholder"},
	{work.Pattern(`--watch(All)?(=true)?($|[\s"'])|\b(nodemon|watchexec|entr|ptw)\s|\b(vitest|cargo) (watch|dev)\b|\b(tsc|mocha|vitest|ava|rollup|webpack)\b[^&|;]* -w\b`), "it watches, and never ends"},
	{work.Pattern(`\bcypress open\b|--(ui|interactive|pdb|inspect-brk)($|\s)|\bread -p\b`), "it waits for a person"},
	{work.Pattern(`--(fix|write)($|\s)`), "it mends files, so it could pass a commit that needs mending"},
}

// unfit says why a script cannot be a check, or is "".
func unfit(script string) string {
	script = strings.NewReplacer("--watch false", "", "--watchAll false", "").Replace(script)
	for _, u := range unfitting {
		if u.sign().MatchString(script) {
			return u.why
		}
	}
	if strings.Contains(script, "karma start") && !strings.Contains(script, "--single-run") ||
		regexp.MustCompile(`\bng test\b`).MatchString(script) && !regexp.MustCompile(`--no-watch|--watch=false`).MatchString(script) {
		return "it watches unless it is told not to"
	}
	return ""
}
