package propose_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"orch/internal/config"
	"orch/internal/git"
	"orch/internal/propose"
)

type files map[string]string

func scripts(pairs string) string { return `{"scripts": {` + pairs + `}}` }

func TestProposals(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		files                  files
		setup, checks, leftOut string // the commands, with " | " between
		everyTime              bool
	}{
		"nothing": {files: files{"README": ""}},
		"go modules": {
			files:  files{"go.mod": "", "a.go": "", "my tools/go.mod": "", "my tools/b.go": "", "testdata/go.mod": "", "testdata/c.go": "", "Makefile": "test:\n\tgo test\n"},
			checks: "go vet ./... | go test ./... | (cd 'my tools' && go vet ./...) | (cd 'my tools' && go test ./...)", leftOut: "make test",
		},
		"npm's placeholder": {
			files: files{"package-lock.json": "", "package.json": scripts(`"test": "echo \"Error: no test specified\" && exit 1", "lint": "eslint ."`)},
			setup: "npm ci", checks: "npm run lint", leftOut: "npm run test",
		},
		"scripts that watch or mend": {
			files: files{"yarn.lock": "", "package.json": scripts(`"build": "tsc -w", "lint": "eslint --fix .", "test": "yarn w", "w": "jest --watch", "test:run": "jest --watchAll=false"`)},
			setup: "yarn install --frozen-lockfile", checks: "yarn run test:run", leftOut: "yarn run build | yarn run lint | yarn run test",
		},
		"pnpm workspace": {
			files: files{
				"pnpm-lock.yaml": "", "package.json": "{}", "pnpm-workspace.yaml": "packages: ['pkg/*', '!pkg/old']",
				"pkg/a/package.json": scripts(`"test": "vitest"`), "pkg/b/package.json": "{}", "pkg/old/package.json": scripts(`"lint": "x"`),
			},
			setup: "pnpm install --frozen-lockfile", checks: "pnpm --recursive run test",
		},
		"a workspace with a member that watches": {
			files: files{
				"package-lock.json": "", "package.json": `{"workspaces": {"packages": ["a", "b"]}, "scripts": {"test": "npm test --workspaces"}}`,
				"a/package.json": scripts(`"test": "node --test"`), "b/package.json": scripts(`"test": "ng test"`),
			},
			setup: "npm ci", checks: "(cd a && npm run test)", leftOut: "npm run test | (cd b && npm run test)",
		},
		"the named manager's lockfile": {
			files: files{"pnpm-lock.yaml": "", "yarn.lock": "", "package.json": `{"packageManager": "yarn@4.1.0"}`},
			setup: "yarn install --immutable",
		},
		"an install script": {
			files: files{"bun.lock": "", "package.json": scripts(`"postinstall": "prisma generate", "test": "bun test"`)},
			setup: "bun install --frozen-lockfile", checks: "bun run test", everyTime: true,
		},
		"no lockfile":                   {files: files{"package.json": "{}"}, setup: "npm install"},
		"a broken manifest":             {files: files{"package.json": "{"}, leftOut: "package.json"},
		"a package that no check needs": {files: files{"site/package.json": "{}"}, leftOut: "(cd site && npm install)"},
		"uv": {
			files: files{"uv.lock": "", "a.py": "", "pyproject.toml": "[project.optional-dependencies]\ngpu = [\"torch\"]\ndev = [\"pytest>=8\", \"ruff\"]\n[tool.mypy]\n"},
			setup: "uv sync --locked --extra dev", checks: "uv run --no-sync ruff check . | uv run --no-sync python -m pytest",
		},
		"poetry": {
			files: files{"poetry.lock": "", "a.py": "", "pyproject.toml": "[tool.poetry.group.dev.dependencies]\npytest = \"^8\"\n"},
			setup: "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction", checks: "poetry run python -m pytest",
		},
		"requirements beside rust": {
			files:  files{"api/requirements.txt": "flask\n", "api/tests/test_a.py": "", "core/Cargo.toml": "", "core/Cargo.lock": "", "core/sub/Cargo.toml": ""},
			setup:  "(cd api && python3 -m venv .venv && .venv/bin/pip install --no-input -r requirements.txt) | (cd core && cargo fetch --locked)",
			checks: "(cd api && .venv/bin/python -m unittest discover -s tests) | (cd core && cargo test --workspace --locked)",
		},
		"make": {files: files{"Makefile": "test := 1\nlint:\n\tls | entr lint\nall check: a\n\t./run\n"}, checks: "make check", leftOut: "make lint"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := checkout(t, c.files)
			p, err := propose.For(t.Context(), repo)
			if err != nil {
				t.Fatal(err)
			}
			var steps []propose.Item
			for _, step := range p.Setup {
				steps = append(steps, step.Item)
			}
			got := []string{values(steps), values(p.Checks), values(p.LeftOut)}
			if want := []string{c.setup, c.checks, c.leftOut}; !slices.Equal(got, want) {
				t.Errorf("got  %q\nwant %q", got, want)
			}

			file := p.Files(repo.Dir)[0]
			if len(steps) > 0 && strings.Contains(file.Content, "inputs:") == c.everyTime {
				t.Errorf("set-up should run every time: %t\n%s", c.everyTime, file.Content)
			}
			if err := file.Write(repo.Dir); err != nil {
				t.Fatal(err)
			}
			if read, err := config.ReadProject(repo.Dir); err != nil || len(read.Checks) != len(p.Checks) {
				t.Errorf("it reads back with %d checks: %v\n%s", len(read.Checks), err, file.Content)
			}
		})
	}
}

func values(items []propose.Item) string {
	var all []string
	for _, item := range items {
		all = append(all, item.Value)
	}
	return strings.Join(all, " | ")
}

func checkout(t *testing.T, tracked files) git.Repo {
	t.Helper()
	repo := git.Repo{Dir: t.TempDir(), Env: []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}}
	for name, content := range tracked {
		path := filepath.Join(repo.Dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "git init -q && git add -A")
	cmd.Dir, cmd.Env = repo.Dir, repo.Env
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return repo
}
