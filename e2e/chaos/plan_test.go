//go:build linux

package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"orch/internal/failpoint"
)

// A script is all that a seed decides about a round.
type script struct {
	jobs    int
	tasks   []task
	follows bool // `orch run` and `orch resume` stay to watch, and so can start a hub
	chaired bool
	byHand  bool // the user promotes all that is accepted at once, so it lands in batches

	during   []kill // while the Run goes on
	undoing  []kill // at the start of an undo, of the promote after it, and of a revert
	tidying  []kill // one for each try of a prune or a restore
	restored []string

	scene func(*round) // played in place of all that, for a moment that no plan is sure to reach
}

type task struct {
	key    string
	needs  []string
	traits []string // see worker.sh
}

func (t task) has(trait string) bool { return slices.Contains(t.traits, trait) }

func (s script) far() bool {
	return slices.ContainsFunc(s.tasks, func(t task) bool { return t.has("far") })
}

// A kill waits for the Run's progress and not only for the clock, so a slow machine spreads them as a fast one does.
type kill struct {
	victim  victim
	point   failpoint.Point // if set, it is armed, and fires whenever it is next passed
	events  int             // it is due this many events after the last
	landing bool            // and then when the target is locked
	delay   time.Duration
	pick    int // among several victims
}

type victim string

const (
	hub       victim = "hub"
	standby   victim = "standby"
	keeper    victim = "keeper"
	either    victim = "hub or keeper"
	worker    victim = "worker or check"
	gitCall   victim = "git"
	command   victim = "the user's command"
	chair     victim = "Chair's seat"
	outside   victim = "the hub's tool server"
	farKeeper victim = "keeper on a host"
	link      victim = "ssh"
	reboot    victim = "reboot"
	wipe      victim = "reboot, runtime folder removed"
)

func (k kill) String() string {
	if k.point != "" {
		return fmt.Sprintf("%s at %s", k.victim, k.point)
	}
	return string(k.victim)
}

var (
	keeperPoints = []failpoint.Point{
		failpoint.TreeHalfMade, failpoint.TurnAsked, failpoint.TurnNoted, failpoint.TurnBegun, failpoint.TurnOver,
		failpoint.TreeSealed, failpoint.TreeMerging, failpoint.TreeSetAside, failpoint.SpareHalfMade, failpoint.SpareTaken,
	}
	prunePoints   = []failpoint.Point{failpoint.TreeSetAside, failpoint.TreeRemoved, failpoint.BranchDropped}
	batchPoints   = []failpoint.Point{failpoint.BatchRed, failpoint.BatchLanded}
	placePoints   = []failpoint.Point{failpoint.SlotTaken, failpoint.PlaceClaimed, failpoint.SealFetched, failpoint.PlaceRemoved}
	landingPoints = []failpoint.Point{
		failpoint.LandingNoted, failpoint.TargetLocked, failpoint.IndexLocked, failpoint.FilesSwitched, failpoint.IndexSwitched, failpoint.TargetMoved,
	}
)

func at(points ...failpoint.Point) (kills []kill) {
	for _, p := range points {
		k := kill{victim: hub, point: p}
		if slices.Contains(keeperPoints, p) {
			k.victim = keeper
		} else if p == failpoint.RefsUpdated { // a tree has refs too
			k.victim = either
		}
		kills = append(kills, k)
	}
	return kills
}

func of(victims ...victim) (kills []kill) {
	for _, v := range victims {
		kills = append(kills, kill{victim: v})
	}
	return kills
}

func without(kills []kill, victims ...victim) []kill {
	return slices.DeleteFunc(slices.Clone(kills), func(k kill) bool { return slices.Contains(victims, k.victim) })
}

// menu is what a seed's kills are drawn from. orch may take the death of a hub together with a keeper's or the
// standby's for a reboot. So half of the rounds leave out one side, and have no excuse for a pause.
func menu(seed uint64) []kill {
	all := slices.Concat(
		at(failpoint.All()...),
		slices.Repeat(of(hub, gitCall), 7), slices.Repeat(of(keeper, worker, standby, farKeeper, link), 3), slices.Repeat(of(command, chair), 2),
		[]kill{{victim: gitCall, landing: true}, {victim: hub, landing: true}, {victim: reboot, landing: true}}, of(reboot, wipe, wipe),
	)
	switch seed % 4 {
	case 0:
		return without(all, keeper, either, standby, reboot, wipe)
	case 1:
		return without(all, hub, either, reboot, wipe)
	}
	return all
}

func generate(seed uint64, menu []kill) script {
	random := rand.New(rand.NewPCG(seed, 0))
	chance := func(percent int) bool { return random.IntN(100) < percent }
	s := script{jobs: 2 + random.IntN(3), follows: chance(40), chaired: chance(30), byHand: chance(40)}
	far := chance(35)

	for i := range 4 + random.IntN(3) {
		t := task{key: fmt.Sprint("t", i)}
		if i < 2 {
			t.traits = []string{"rival", "conflicts"}
		}
		for _, trait := range []string{"conflicts", "clashes", "breaks", "commits", "serves", "mails", "reports", "lingers"} {
			if chance(45) && !t.has(trait) {
				t.traits = append(t.traits, trait)
			}
		}
		red := s.byHand && (i == 2 || i == 3) // these two merge cleanly in the first batch, and fail together
		if red {
			t.traits = append(slices.DeleteFunc(t.traits, func(trait string) bool { return trait == "conflicts" || trait == "clashes" }), "clashes")
		}
		if far && chance(60) {
			t.traits = append(t.traits, "far")
		}
		for _, earlier := range s.tasks {
			if i >= 2 && !red && chance(30) {
				t.needs = append(t.needs, earlier.key)
			}
		}
		if s.tasks = append(s.tasks, t); i == 0 || chance(30) {
			s.restored = append(s.restored, t.key)
		}
	}

	draw := func(menu []kill, longest time.Duration) kill {
		k := menu[random.IntN(len(menu))]
		k.events, k.delay, k.pick = random.IntN(7), time.Duration(random.Int64N(int64(longest))), random.IntN(1000)
		return k
	}
	if !s.chaired {
		menu = without(menu, chair)
	}
	if !s.follows {
		menu = without(menu, command)
	}
	if !s.far() {
		menu = without(menu, farKeeper, link)
	}
	for _, k := range menu { // rounds that can reach these are few
		if s.byHand && slices.Contains(batchPoints, k.point) || s.far() && (slices.Contains(placePoints, k.point) || k.victim == farKeeper || k.victim == link) {
			menu = append(slices.Clip(menu), k, k)
		}
	}
	for range 6 * len(s.tasks) {
		s.during = append(s.during, draw(menu, 30*time.Millisecond))
	}
	tidy := slices.Concat(at(prunePoints...), at(prunePoints...), at(failpoint.BeforeCommit, failpoint.AfterCommit, failpoint.RefsUpdated),
		of(hub, keeper, gitCall, gitCall, command, reboot, wipe))
	for range 6 {
		s.tidying = append(s.tidying, draw(tidy, 150*time.Millisecond))
	}
	undo := slices.Concat(at(landingPoints...), at(landingPoints...), at(failpoint.BeforeCommit, failpoint.AfterCommit, failpoint.BeforeAnswer),
		of(hub, gitCall, command), []kill{{victim: gitCall, landing: true}, {victim: reboot, landing: true}, {victim: wipe, landing: true}})
	for range 3 {
		s.undoing = append(s.undoing, draw(undo, 60*time.Millisecond))
	}
	return s
}

// sweep is one of several scripts that between them are sure to fire every failpoint, since each is armed from the start.
func sweep(part, parts int) script {
	s := script{jobs: 3, follows: part == 1, chaired: part == 2, restored: []string{"t0"}, tasks: []task{
		{key: "t0", traits: []string{"rival", "conflicts", "mails", "reports", "lingers"}},
		{key: "t1", traits: []string{"rival", "conflicts", "commits", "serves"}},
		{key: "t2", traits: []string{"breaks", "reports"}, needs: []string{"t0"}},
	}}
	for i, k := range at(failpoint.All()...) {
		if i%parts == part {
			if s.during = append(s.during, k); slices.Contains(prunePoints, k.point) { // in a release, and again in a prune
				s.tidying = append(s.tidying, k)
			}
		}
	}
	return s
}

// batchSweep promotes four tasks at once, of which one conflicts and one makes the batch red. It then takes back what landed last.
func batchSweep() script {
	return script{jobs: 4, byHand: true, during: at(slices.Concat(batchPoints, landingPoints)...), undoing: at(failpoint.LandingNoted, failpoint.IndexSwitched, failpoint.TargetMoved), tasks: []task{
		{key: "t0", traits: []string{"conflicts"}},
		{key: "t1", traits: []string{"conflicts", "commits"}},
		{key: "t2", traits: []string{"clashes"}},
		{key: "t3", traits: []string{"clashes"}},
	}}
}

// farSweep has two workers on a host, of which one has to merge.
func farSweep() script {
	return script{jobs: 2, restored: []string{"t0"}, during: at(append(placePoints, failpoint.TreeSealed)...), tasks: []task{
		{key: "t0", traits: []string{"far", "rival", "conflicts", "mails"}},
		{key: "t1", traits: []string{"far", "rival", "conflicts", "reports"}},
	}}
}

func (s script) plan() string {
	var b strings.Builder
	if s.byHand {
		b.WriteString("promote: manual\n")
	}
	fmt.Fprintf(&b, "jobs: %d\nattempts: 100\nchecks: [sh $CHAOS/check.sh]\ntasks:\n", s.jobs)
	for _, t := range s.tasks {
		fmt.Fprintf(&b, "  - key: %s\n    needs: [%s]\n    command: exec sh $CHAOS/worker.sh %s\n", t.key, strings.Join(t.needs, ", "), strings.Join(t.traits, " "))
		if t.has("far") {
			b.WriteString("    on: farm\n")
		}
		if t.has("reports") {
			fmt.Fprintf(&b, "    acceptance_criteria: [{text: It has a state, check: test -s state/%s}]\n", t.key)
		}
	}
	return b.String()
}
