//go:build linux

package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"orch/internal/failpoint"
)

// A bug is an edit to one file of the product, which only the compiler sees.
type bug struct {
	name, file string
	edits      map[string]string
	menu       []kill
	script     script // played in place of a seed's, if there is no menu
	want       breach
}

var bugs = []bug{
	{
		name: "a keeper forgets its journal", file: "keeper/journal.go",
		edits: map[string]string{"last = e": "_ = e"},
		menu:  of(keeper), want: promptedTwice,
	},
	{
		name: "a killed git's locks stay", file: "git/locks.go",
		edits: map[string]string{"_ = os.Remove(path)": "_ = path"},
		menu:  []kill{{victim: gitCall, landing: true}}, want: staleLock,
	},
	{
		name: "mail is acknowledged before its commit", file: "mail/send.go",
		edits: map[string]string{
			`"strings"`: `"strings"; "time"`,
			"err = o.DB.Write(func(tx *store.Tx) error {": `err = func(fn func(*store.Tx) error) error {
				done := make(chan error, 1)
				go o.DB.Write(func(tx *store.Tx) error {
					err := fn(tx)
					done <- err
					time.Sleep(200 * time.Millisecond)
					return err
				})
				return <-done
			}(func(tx *store.Tx) error {`,
		},
		menu: slices.Concat(of(hub), at(failpoint.BeforeCommit)), want: forgotten,
	},
	{
		name: "a dead keeper's orphans live on", file: "keeper/link.go",
		edits: map[string]string{"return unended(proc.End(func() []proc.ID { return Processes(spec) }))": "return nil"},
		menu:  of(keeper), want: overlap,
	},
	{
		name: "a new hub takes a call under way for unsent", file: "mandate/call.go",
		edits: map[string]string{`Outcome{State: work.CallUnknown, Text: "orch's hub`: `Outcome{State: work.CallNotSent, Text: "orch's hub`},
		menu:  at(failpoint.CallAnswered), want: overspent,
	},
	{
		name: "an undo that was cut short is made again", file: "promote/undo.go",
		edits:  map[string]string{"err != nil || len(result.Tasks) > 0": "err != nil"},
		script: batchSweep(), want: badUndo,
	},
	{
		name: "a red batch sends back more than its culprit", file: "promote/batch.go",
		edits: map[string]string{"l.old = m.old": `if last := batch[len(batch)-1]; last.failure != nil && len(good) > 1 && good[0].job.Task.Attempts == 1 {
			for _, e := range good {
				e.failure = last.failure
			}
			return l, nil
		}
		l.old = m.old`},
		script: batchSweep(), want: blamed,
	},
	{
		name: "a release leaves the branch", file: "worker/prune.go",
		edits:  map[string]string{"dropBranch(ctx, p.repo, w)": "error(nil)"},
		script: sweep(0, 3), want: unreleased,
	},
}

// overlay writes the file for `go build -overlay`.
func (b bug) overlay(t *testing.T) string {
	original, err := filepath.Abs(filepath.Join("../../internal", b.file))
	if err != nil {
		t.Fatal(err)
	}
	source := read(original)
	for old, edited := range b.edits {
		if n := strings.Count(source, old); n != 1 {
			t.Fatalf("%s holds %q %d times; plant this bug anew", b.file, old, n)
		}
		source = strings.Replace(source, old, edited, 1)
	}
	dir := t.TempDir()
	mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	data, _ := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: mutant}})
	for path, content := range map[string][]byte{mutant: []byte(source), overlay: data} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return overlay
}

func TestPlantedBugs(t *testing.T) {
	if !*planted {
		t.Skip("pass -planted")
	}
	const seeds = 20
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			orch, caught := build(t, "-tags", "failpoints", "-overlay", b.overlay(t)), false
			for seed := uint64(1); seed <= seeds && !caught; seed++ {
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
					s := b.script
					if b.menu != nil {
						s = generate(seed, b.menu)
					}
					r := newRound(t, orch, s)
					r.play()
					if i := slices.IndexFunc(r.violations, func(v violation) bool { return v.breach == b.want }); i >= 0 {
						t.Logf("caught after %d kills: %s: %s", len(r.hits), b.want, r.violations[i].detail)
						caught = true
					}
				})
			}
			if !caught {
				t.Errorf("in %d rounds the judge never found that %s", seeds, b.want)
			}
		})
	}
}
