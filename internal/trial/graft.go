package trial

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"orch/internal/git"
	"orch/internal/work"
)

var (
	testFile = work.Pattern(`(^|/)(tests?|__tests__|spec|testdata|e2e|__snapshots__)/|(^|/)(test_[^/]*|conftest\.py|tests?\.\w+)$|[._-](test|spec)s?\.\w+$|(Test|Tests|Spec)\.\w+$`)
	// runnerFile matches the settings that say which tests run, and how.
	runnerFile = work.Pattern(`(^|/)((jest|vitest|ava|playwright|karma)\.(config|conf|workspace)\.\w+|\.mocharc\.\w+|\.npmrc|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.rspec|phpunit\.xml(\.dist)?|\.cargo/config(\.toml)?)$`)
	// A task runner's file also says how to build, so it counts only if the verifier calls that runner.
	taskFile  = work.Pattern(`^(?:GNU)?(?i:(make|just|rake|task)file)(?:\.ya?ml)?$`)
	shellWord = work.Pattern(`[^\s;&|()'"]+`)
)

// files are a tree's, by path.
type files map[string]git.Entry

func list(ctx context.Context, repo git.Repo, tree string) (files, error) {
	entries, err := repo.Entries(ctx, tree)
	all := files{}
	for _, e := range entries {
		all[e.Path] = e
	}
	return all, err
}

// graft returns a stage's tree with the problem's tests and their runner in place of its own, so that
// nothing that a sample did to either can help it or harm it.
func (x examiner) graft(ctx context.Context, stage git.Repo, tree string) (string, error) {
	before, err := list(ctx, x.repo(), x.Base)
	after, afterErr := list(ctx, x.repo(), x.Verifier.From)
	own, ownErr := list(ctx, stage, tree)
	if err := cmp.Or(err, afterErr, ownErr); err != nil {
		return "", err
	}
	all, words := maps.Clone(own), shellWord().FindAllString(x.Verifier.Run, -1)
	maps.Copy(all, after)
	var borrowed, written []git.Entry
	for name := range all {
		want := after[name]
		switch want.Path = name; {
		case own[name] == after[name] || slices.ContainsFunc(x.hidden, func(e git.Entry) bool { return e.Path == name }):
		// A test's path that the commit changes, and that is not hidden, is part of the solution. So is a script that the verifier calls.
		case before[name] == after[name] && (testFile().MatchString(name) || isScript(name, words)), isRunner(name, words):
			borrowed = append(borrowed, want)
		case path.Base(name) == "package.json" && own[name].Object != "" && want.Object != "":
			if want, err = x.graftScripts(ctx, stage, own[name], want); err != nil {
				return "", err
			}
			written = append(written, want)
		}
	}
	borrowed = append(borrowed, x.hidden...)
	var blobs []string
	for _, e := range borrowed {
		if e.Object != "" && e.Mode != "160000" { // a submodule's commit is in neither repository
			blobs = append(blobs, e.Object)
		}
	}
	if len(blobs) > 0 {
		if err := x.repo().Copy(ctx, stage, blobs); err != nil {
			return "", err
		}
	}
	return stage.Overlay(ctx, tree, append(written, borrowed...))
}

func isRunner(name string, command []string) bool {
	tool := taskFile().FindStringSubmatch(path.Base(name))
	return runnerFile().MatchString(name) || tool != nil && slices.Contains(command, strings.ToLower(tool[1]))
}

// isScript reports whether the command names the file, and it looks like a way to run tests and not like the program that they test.
func isScript(name string, command []string) bool {
	return (path.Ext(name) == ".sh" || strings.Contains(name, "test") || strings.Contains(name, "ci/")) &&
		slices.ContainsFunc(command, func(word string) bool { return path.Clean(word) == name })
}

// graftScripts gives a sample's package.json the commit's word on how tests run. Its dependencies stay its own.
func (x examiner) graftScripts(ctx context.Context, stage git.Repo, own, solved git.Entry) (git.Entry, error) {
	ownText, err := stage.Blob(ctx, own.Object)
	solvedText, solvedErr := x.repo().Blob(ctx, solved.Object)
	if err := cmp.Or(err, solvedErr); err != nil {
		return own, err
	}
	manifest, wanted, changed := fields(ownText), fields(solvedText), false
	if manifest == nil || wanted == nil { // no runner can read it either
		return own, nil
	}
	for _, key := range []string{"scripts", "jest", "mocha", "ava", "tap"} {
		changed = changed || !bytes.Equal(manifest[key], wanted[key])
		if manifest[key] = wanted[key]; wanted[key] == nil {
			delete(manifest, key)
		}
	}
	if changed {
		own.Object, err = stage.WriteBlob(ctx, string(indented(manifest)))
	}
	return own, err
}

// fields returns nil for what is no JSON object.
func fields(text string) (object map[string]json.RawMessage) {
	_ = json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &object)
	return object
}
