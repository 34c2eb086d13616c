// Package config reads the project's settings and the user's own. A repository may
// say how its work is checked, but only the user says which programs are agents.
package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"orch/internal/fault"
	"orch/internal/plan"
	"orch/internal/userfile"
	"orch/internal/work"
)

// MaxBytes is the limit of each file.
const MaxBytes = 1 << 20

// Project is what a checkout says about its own work. A zero field asks for the default.
type Project struct {
	Agent      string            `json:"agent,omitempty" jsonschema:"For plans that name none"`
	Jobs       int               `json:"jobs,omitempty" jsonschema:"How many workers run at once"`
	Attempts   int               `json:"attempts,omitempty" jsonschema:"How many times each task may be tried"`
	CheckJobs  int               `json:"check_jobs,omitempty" jsonschema:"How many trees are checked at once"`
	Spares     *int              `json:"spares,omitempty" jsonschema:"How many trees are made ready ahead of need; 0 for none"`
	Checks     []plan.Check      `json:"checks,omitempty" jsonschema:"For every task, and for each merged tree"`
	Setup      *Setup            `json:"setup,omitempty" jsonschema:"Runs in each new tree"`
	Teardown   *Teardown         `json:"teardown,omitempty" jsonschema:"Undoes what set-up made outside its tree"`
	Env        map[string]string `json:"env,omitempty" jsonschema:"Variables for every tree"`
	Protected  []string          `json:"protected,omitempty" jsonschema:"Globs of paths that only you can land a change to"`
	Landing    work.Landing      `json:"landing,omitempty" jsonschema:"merge or squash"`
	Clarify    bool              `json:"clarify_before_spawn,omitempty" jsonschema:"True if no worker starts while the ledger has an open point"`
	StallAfter string            `json:"stall_after,omitempty" jsonschema:"How long a worker may get nowhere, such as 10m"`
	Includes   []string          `json:"-"` // the patterns of .worktreeinclude
}

// Setup makes a tree ready.
type Setup struct {
	Run     string   `json:"run,omitempty" userfile:"short" jsonschema:"A line of shell, such as npm ci"`
	Timeout string   `json:"timeout,omitempty" jsonschema:"Such as 10m"`
	Inputs  []string `json:"inputs,omitempty" jsonschema:"Globs; a check tree or a spare is set up again only when one of these files changes"`
	Keeps   []string `json:"keeps,omitempty" jsonschema:"Ignored paths that stay in a check tree, in gitignore syntax"`
}

// Teardown undoes what set-up made outside its tree.
type Teardown struct {
	Run     string `json:"run,omitempty" userfile:"short" jsonschema:"A line of shell, such as docker compose down"`
	Timeout string `json:"timeout,omitempty" jsonschema:"Such as 10m"`
}

func (p *Project) validateSetup(file *userfile.File) (err error) {
	if s := p.Setup; s != nil {
		err = cmp.Or(plan.ValidateShell(file, &s.Run, &s.Timeout, file.Line(&p.Setup)), file.Globs(s.Inputs, "inputs"), file.Globs(s.Keeps, "keeps"))
	}
	if t := p.Teardown; t != nil {
		err = cmp.Or(err, plan.ValidateShell(file, &t.Run, &t.Timeout, file.Line(&p.Teardown)))
	}
	return err
}

func (p *Project) validateSpares(file *userfile.File) error {
	if n := p.Spares; n != nil && (*n < 0 || *n > work.MaxSpares) {
		return file.Errorf(file.Line(&p.Spares), "spares must be from 0 to %d, not %d", work.MaxSpares, *n).Then("change it, or leave it out for the default")
	}
	return nil
}

// ReadProject reads orch.yaml and .worktreeinclude, both optional, at the root of a
// checkout. The checkout "" has neither.
func ReadProject(checkout string) (Project, error) {
	var p Project
	if checkout == "" {
		return p, nil
	}
	file := newFile(filepath.Join(checkout, work.ConfigFile))
	file.Misplaced = map[string]string{}
	for _, name := range []string{"agents", "sandbox", "gates", "tools", "notify", "launchers"} {
		file.Misplaced[name] = "remove it: agents and what they may do belong in your own configuration, " +
			"~/.config/orch/config.yaml, because a repository must not widen their authority"
	}
	err := readOptional(file, &p)
	if err == nil {
		p.Includes, err = readIncludes(newFile(filepath.Join(checkout, work.IncludeFile)))
	}
	if err := cmp.Or(
		err,
		file.Count(&p.Jobs, "jobs", plan.MaxJobs),
		file.Count(&p.Attempts, "attempts", plan.MaxAttempts),
		file.Count(&p.CheckJobs, "check_jobs", plan.MaxJobs),
		p.validateSpares(file),
		plan.ValidateChecks(file, p.Checks),
		file.Duration(&p.StallAfter, "stall_after"),
		plan.ValidateLanding(file, &p.Landing),
		p.validateSetup(file),
		validateEnv(file, &p.Env),
		file.Globs(p.Protected, "protected"),
	); err != nil {
		return Project{}, err
	}
	return p, nil
}

// readIncludes leaves each pattern as written, since spaces and escapes mean something to git.
func readIncludes(file *userfile.File) ([]string, error) {
	if !exists(file.Name) {
		return nil, nil
	}
	text, err := file.ReadText(file.Name)
	var patterns []string
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			patterns = append(patterns, line)
		}
	}
	return patterns, err
}

func newFile(path string) *userfile.File {
	return &userfile.File{Name: path, Code: fault.InvalidConfig, Limit: MaxBytes}
}

// readOptional decodes a .yaml file if there is one. It refuses a lone .yml in its
// place, whose settings would otherwise be skipped in silence.
func readOptional(file *userfile.File, into any) error {
	if exists(file.Name) {
		return file.Read(file.Name, into)
	}
	if misnamed := strings.TrimSuffix(file.Name, ".yaml") + ".yml"; exists(misnamed) {
		return newFile(misnamed).Errorf(0, "orch does not read a file of this name").Then("rename it to %s", filepath.Base(file.Name))
	}
	return nil
}

// exists counts a broken link or an unreadable folder, so that reading reports it.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}
