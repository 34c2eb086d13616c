//go:build linux

package chaos

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A breach is a way to break a promise.
type breach string

const (
	stalled       breach = "the work did not go on"
	restarted     breach = "work restarted after a reboot"
	overlap       breach = "a task ran twice at once"
	promptedTwice breach = "a prompt was delivered twice"
	unequipped    breach = "a worker started without its variables"
	wasted        breach = "an attempt was spent for no kill"
	forgotten     breach = "something acknowledged is not in the store"
	actedTwice    breach = "a request acted twice"
	sentTwice     breach = "a call reached its server twice"
	overspent     breach = "a write was made beyond the budget"
	miscounted    breach = "the ledger and what happened disagree"
	badLanding    breach = "the store and the target disagree"
	badTarget     breach = "the target moved to a tree that fails"
	blamed        breach = "a task went back for another's fault"
	untold        breach = "a worker was not told of its conflicts"
	badUndo       breach = "an undo took back too much or too little"
	unreleased    breach = "a promoted worker's tree or branch is left"
	revived       breach = "a place that was given up was used again"
	lostWork      breach = "a worker's file is lost"
	trespass      breach = "the user's checkout is disturbed"
	staleLock     breach = "a git lock is left"
	corrupt       breach = "git or the store is corrupt"
	orphan        breach = "a process is left"
)

type violation struct {
	breach breach
	detail string
}

func (r *round) violate(b breach, format string, args ...any) {
	r.violations = append(r.violations, violation{b, fmt.Sprintf(format, args...)})
}

func tally[T comparable](values []T) map[T]int {
	counts := map[T]int{}
	for _, v := range values {
		counts[v]++
	}
	return counts
}

func (r *round) judgeRestart() {
	if prompts := r.notes("prompted"); r.rebooted && len(prompts) > r.prompts && !r.far() { // a far worker is taken to have survived
		r.violate(restarted, "with no resume: %v", prompts[r.prompts:])
	}
}

// judgeRest requires that only the hub and its tool server stay once the work is over, and that they stop when asked.
func (r *round) judgeRest() {
	var left []process
	gone := func(but ...victim) bool {
		return await(patience/4, 20*time.Millisecond, func() bool {
			left = slices.DeleteFunc(r.processes(), func(p process) bool { return slices.Contains(but, p.kind) })
			return len(left) == 0
		})
	}
	r.disarm()
	if !gone(hub, outside) || !r.orch("hub", "stop").succeeds() || !gone() {
		r.violate(orphan, "%v", left)
	}
}

func (r *round) judgeWorkers() {
	for _, n := range r.notes("unequipped") {
		r.violate(unequipped, "in %s", n.what)
	}
	for _, n := range r.notes("overlapped") {
		r.violate(overlap, "%s found an earlier process of its task alive", n.what)
	}
	for _, n := range r.notes("untold") {
		r.violate(untold, "%s", n.what)
	}
	for n, count := range tally(r.notes("prompted")) {
		if count > 1 {
			r.violate(promptedTwice, "%s had %s (resumes.attempt) %d times", n.task, n.what, count)
		}
	}
}

// judgeAttempts keeps the many attempts that tasks have from hiding failures of orch's own making.
func (r *round) judgeAttempts() {
	for which, causes := range map[string][]victim{"LIKE": {keeper, either}, "NOT LIKE": {worker, gitCall}} {
		endings := r.column(`SELECT ending FROM attempt WHERE ending != '' AND ending NOT LIKE 'interrupted%' AND ending NOT LIKE 'its place on %' AND ending NOT LIKE 'its environment %' AND ending ` + which + ` '%keeper died'`)
		if kills := r.count(causes...); len(endings) > kills {
			r.violate(wasted, "%d kills of %q, and the endings %q", kills, causes, endings)
		}
	}
}

// judgeRecords holds what scripts were told against what the store has.
func (r *round) judgeRecords() {
	for verb, query := range map[string]string{
		"sent":         `SELECT text FROM message WHERE text GLOB 't[0-9]*'`,
		"reported":     `SELECT report ->> 'summary' FROM attempt WHERE report ->> 'summary' != ''`,
		"acknowledged": `SELECT 'd' || id FROM delivery WHERE NOT open`,
	} {
		stored := tally(r.column(query))
		for _, n := range r.notes(verb) {
			if stored[n.what] == 0 {
				r.violate(forgotten, "%s %s %s", n.task, verb, n.what)
			}
		}
		for what, count := range stored {
			if count > 1 {
				r.violate(actedTwice, "%s was %s %d times", what, verb, count)
			}
		}
	}
	if runs := r.column(`SELECT id FROM run`); len(runs) > 1 {
		r.violate(actedTwice, "one plan became the Runs %v", runs)
	}
}

func (r *round) judgeTarget() {
	var history []string // oldest first
	landings := map[string][]string{}
	for line := range strings.Lines(r.git("log", "--first-parent", "--reverse", "--format=%H %s", "main")) {
		words := strings.Fields(line)
		if history = append(history, words[0]); len(history) > 1 {
			key := strings.TrimSuffix(words[2], ":")
			landings[key] = append(landings[key], words[0])
		}
	}
	if len(history) != len(r.tasks)+1 {
		r.violate(badLanding, "%d tasks made %d landings", len(r.tasks), len(history)-1)
	}
	for commit := range strings.FieldsSeq(r.git("log", "--walk-reflogs", "--format=%H", "main")) {
		if !slices.Contains(history, commit) {
			r.violate(badLanding, "the target was at %s, which it no longer holds", commit)
		}
	}
	announced := tally(r.column(`SELECT task FROM event WHERE kind = 'task' AND state = 'promoted'`))
	for _, t := range r.storedTasks() {
		if !slices.Equal(landings[t.key], []string{t.landed}) || announced[t.key] != 1 || r.git("rev-parse", t.landed+"^2") != t.accepted {
			r.violate(badLanding, "the store has %+v, promoted %d times, and git has %v", t, announced[t.key], landings[t.key])
		}
	}

	// This is check.sh again, on what the target held and not on what orch chose to check.
	soles := map[string]int{}
	for line := range strings.Lines(r.git(slices.Concat([]string{"grep", "-e", ""}, history, []string{"--", "state", "list"})...)) {
		found := strings.SplitN(strings.TrimSpace(line), ":", 3)
		commit, text := found[0], found[2]
		if text == "sole" {
			soles[commit]++
		}
		if text == "broken" || text == "sole" && soles[commit] > 1 || strings.HasPrefix(text, "<<<<<<<") {
			r.violate(badTarget, "%s", line)
		}
	}

	files, listed := strings.Fields(r.git("ls-tree", "--name-only", "main:work")), strings.Fields(r.git("show", "main:list"))
	for _, n := range r.notes("wrote") {
		if !strings.HasSuffix(n.what, ".late") && !slices.Contains(files, n.what) {
			r.violate(lostWork, "%s is promoted without %s", n.task, n.what)
		}
	}
	for _, t := range r.tasks {
		if t.has("conflicts") && !slices.Contains(listed, "listed/"+t.key) {
			r.violate(lostWork, "a merge dropped the line of %s", t.key)
		}
	}
}

// judgeBlame requires that a red batch or a conflict sent back only work that can cause one.
func (r *round) judgeBlame() {
	for trait, why := range map[string]string{"conflicts": "it conflicts with", "clashes": "merged with"} {
		for _, key := range r.column(`SELECT task FROM event WHERE text LIKE '` + why + ` %back to its worker'`) {
			if !slices.ContainsFunc(r.tasks, func(t task) bool { return t.key == key && t.has(trait) }) && (trait == "conflicts" || r.count(worker) == 0) {
				r.violate(blamed, "%s, which never %s", key, trait)
			}
		}
	}
}

// judgeReleased requires that, unasked, orch removes the tree and the branch of each worker that has left nothing but what landed.
func (r *round) judgeReleased() {
	if !r.comesTo(`SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM worker WHERE state != 'pruned' AND NOT kept)`) {
		r.violate(unreleased, "%v", r.column(`SELECT session || ' is ' || state FROM worker WHERE state != 'pruned' AND NOT kept`))
		return
	}
	kept := r.column(`SELECT session FROM worker WHERE kept`)
	for _, t := range r.tasks {
		if branch := r.git("branch", "--list", "orch/"+t.key); slices.Contains(kept, t.key) && !t.has("lingers") {
			r.violate(unreleased, "%s: %v", t.key, r.column(`SELECT text FROM event WHERE text LIKE 'its tree is kept%' AND task = '`+t.key+`'`))
		} else if slices.Contains(kept, t.key) == (branch == "") {
			r.violate(unreleased, "the kept are %v, and the branch of %s is %q", kept, t.key, branch)
		}
	}
}

// judgeSaved is for when no tree is left, and so a ref must hold each file.
func (r *round) judgeSaved() {
	r.judgeIntegrity() // before gc can hide anything
	r.git("gc", "-q", "--prune=now")
	reachable := strings.Fields(r.git("rev-list", "--all", "--objects"))
	for _, n := range r.notes("wrote") {
		if !slices.Contains(reachable, "work/"+n.what) {
			r.violate(lostWork, "no ref holds %s", n.what)
		}
	}
	for _, t := range r.storedTasks() {
		if exists(t.tree) {
			r.violate(stalled, "%s is pruned, and its tree is still there", t.key)
		}
	}
}

func (r *round) judgeRestored(key string) {
	tasks := r.storedTasks()
	tree := tasks[slices.IndexFunc(tasks, func(t storedTask) bool { return t.key == key })].tree
	for _, n := range r.notes("wrote") {
		if n.task == key && read(filepath.Join(tree, "work", n.what)) != n.what+"\n" {
			r.violate(lostWork, "%s is restored without %s", key, n.what)
		}
	}
}

func (r *round) judgeCheckout() {
	status, head := r.git("status", "--porcelain", "--ignored"), r.git("symbolic-ref", "HEAD")
	if edit := read(r.path("repo/README")); edit != usersEdit || status != " M README" || head != "refs/heads/main" {
		r.violate(trespass, "it is on %s, the edit reads %q, and its status is %q", head, edit, status)
	}
}

func (r *round) judgeLocks() {
	_ = filepath.WalkDir(r.path("repo/.git"), func(path string, _ fs.DirEntry, _ error) error {
		if path == r.path("repo/.git/orch") {
			return fs.SkipDir
		}
		if name := filepath.Base(path); strings.HasSuffix(name, ".lock") || name == "packed-refs.new" || strings.HasPrefix(name, "index.orch") {
			r.violate(staleLock, "%s", path)
		}
		return nil
	})
}

func (r *round) judgeIntegrity() {
	if _, err := r.tryGit("fsck", "--no-dangling"); err != nil {
		r.violate(corrupt, "%v", err)
	}
	if found := r.column(`PRAGMA integrity_check`); !slices.Equal(found, []string{"ok"}) {
		r.violate(corrupt, "%v", found)
	}
	if tables := r.column(`SELECT "table" FROM pragma_foreign_key_check`); len(tables) > 0 {
		r.violate(corrupt, "rows of %v refer to nothing", tables)
	}
}
