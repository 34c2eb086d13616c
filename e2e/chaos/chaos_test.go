//go:build linux

// Package chaos kills orch's processes while plans run, and then holds git and the store against orch's promises.
//
//	go test ./e2e/chaos                                           the short form
//	go test ./e2e/chaos -v -timeout 0 -run Long -kills 2000       the long form
//	go test ./e2e/chaos -v -timeout 0 -run Planted -planted       does the judge catch bugs?
//
// A seed fixes a round's plan and its kills. The OS still decides how processes interleave, so a replay may need -count.
package chaos

import (
	"flag"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"orch/internal/cli"
	"orch/internal/failpoint"
)

var (
	wanted  = flag.Int("kills", 0, "run the long form, until this many kills have hit")
	first   = flag.Uint64("seed", 1, "the long form's first seed")
	width   = flag.Int("rounds", 4, "how many rounds the long form plays at once")
	keep    = flag.Bool("keep", false, "keep the files of a round that fails")
	planted = flag.Bool("planted", false, "build orch with bugs, and require the judge to catch each")
)

func build(t *testing.T, flags ...string) string {
	t.Helper()
	runtime.KeepAlive(cli.Main) // linked in, because `go test` reuses its results unless the test binary changes
	orch := filepath.Join(t.TempDir(), "orch")
	if out, err := exec.Command("go", slices.Concat([]string{"build", "-o", orch}, flags, []string{"orch/cmd/orch"})...).CombinedOutput(); err != nil {
		t.Fatalf("cannot build orch: %v\n%s", err, out)
	}
	return orch
}

// totals counts the kills that hit, in rounds that are played at once.
type totals struct {
	mu              sync.Mutex
	hits            []kill
	rounds, resumes int
}

// play plays a round, and fails with all that is needed to look into it.
func (sum *totals) play(t *testing.T, orch string, s script, replay string) {
	r := newRound(t, orch, s)
	defer func() {
		if t.Failed() {
			t.Logf("kills, in order: %q\n\nplan:\n%s\nterminal:\n%s\nhub's log:\n%s\nreplay: go test ./e2e/chaos %s -keep",
				r.hits, s.plan(), read(r.path("terminal")), read(r.path("repo/.git/orch/hub.log")), replay)
		}
	}()
	r.play()
	for _, v := range r.violations {
		t.Errorf("%s: %s", v.breach, v.detail)
	}
	sum.mu.Lock()
	defer sum.mu.Unlock()
	sum.hits, sum.rounds, sum.resumes = append(sum.hits, r.hits...), sum.rounds+1, sum.resumes+r.resumes
}

func (sum *totals) playSeed(t *testing.T, orch string, seed uint64) {
	t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
		sum.play(t, orch, generate(seed, menu(seed)), fmt.Sprintf("-run Long -kills 1 -rounds 1 -seed %d", seed))
	})
}

func (sum *totals) kills() int {
	sum.mu.Lock()
	defer sum.mu.Unlock()
	return len(sum.hits)
}

func (sum *totals) String() string {
	counts := map[string]int{}
	for _, k := range sum.hits {
		counts[k.String()]++
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%d kills in %d rounds, with %d resumes\n", len(sum.hits), sum.rounds, sum.resumes)
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&b, "%6d  %s\n", counts[kind], kind)
	}
	return b.String()
}

func TestShort(t *testing.T) {
	const sweeps = 3
	orch := build(t, "-tags", "failpoints")
	var sum totals
	var rounds sync.WaitGroup // they mostly wait, so more run at once than t.Parallel would allow
	scripts := map[string]script{"batches": batchSweep(), "far": farSweep()}
	for part := range sweeps {
		scripts[fmt.Sprint("sweep=", part)] = sweep(part, sweeps)
	}
	for name, s := range scripts {
		rounds.Go(func() { t.Run(name, func(t *testing.T) { sum.play(t, orch, s, "-run Short/"+name) }) })
	}
	seeds := []uint64{3, 4}
	for _, seed := range seeds {
		rounds.Go(func() { sum.playSeed(t, orch, seed) })
	}
	scenes := map[string]func(*round){"spares": (*round).killSpares, "claim": (*round).killClaim, "terminal": (*round).killTerminal}
	for name, scene := range scenes {
		rounds.Go(func() {
			t.Run(name, func(t *testing.T) { sum.play(t, orch, script{scene: scene}, "-run Short/"+name) })
		})
	}
	rounds.Wait()
	t.Log(&sum)
	for _, point := range failpoint.All() {
		if sum.rounds == len(scripts)+len(seeds)+len(scenes) && !slices.ContainsFunc(sum.hits, func(k kill) bool { return k.point == point }) {
			t.Errorf("%s never fired", point)
		}
	}
}

func TestLong(t *testing.T) {
	if *wanted == 0 {
		t.Skip("pass -kills N")
	}
	orch := build(t, "-tags", "failpoints")
	var sum totals
	var played atomic.Uint64
	var lanes sync.WaitGroup
	for range *width {
		lanes.Go(func() {
			for sum.kills() < *wanted {
				sum.playSeed(t, orch, *first+played.Add(1)-1)
			}
		})
	}
	lanes.Wait()
	t.Log(&sum)
}

func TestReleaseHasNoFailpoints(t *testing.T) {
	s := sweep(0, 1)
	r := newRound(t, build(t), s)
	if r.play(); len(r.hits) > 0 || len(r.violations) > 0 {
		t.Errorf("with every point armed, these fired: %q; violations: %v", r.hits, r.violations)
	}
}
