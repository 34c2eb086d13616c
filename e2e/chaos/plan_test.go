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

	during   []kill // while the Run goes on
	tidying  []kill // one for each try of a prune or a restore
	restored []string
}

type task struct {
	key    string
	needs  []string
	traits []string // see worker.sh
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
	hub     victim = "hub"
	standby victim = "standby"
	keeper  victim = "keeper"
	either  victim = "hub or keeper"
	worker  victim = "worker or check"
	gitCall victim = "git"
	command victim = "orch run, resume, prune or restore"
	chair   victim = "Chair's seat"
	outside victim = "the hub's tool server"
	reboot  victim = "reboot"
	wipe    victim = "reboot, runtime folder removed"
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
	prunePoints = []failpoint.Point{failpoint.TreeSetAside, failpoint.TreeRemoved}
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

func onlyInPrune(k kill) bool { return slices.Contains(prunePoints, k.point) }

// menu is what a seed's kills are drawn from. orch may take the death of a hub together with a keeper's or the
// standby's for a reboot. So half of the rounds leave out one side, and have no excuse for a pause.
func menu(seed uint64) []kill {
	all := slices.Concat(
		at(failpoint.All()...),
		slices.Repeat(of(hub, gitCall), 7), slices.Repeat(of(keeper, worker, standby), 3), slices.Repeat(of(command, chair), 2),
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
	s := script{jobs: 2 + random.IntN(3), follows: chance(40), chaired: chance(30)}

	for i := range 4 + random.IntN(3) {
		t := task{key: fmt.Sprint("t", i)}
		if i < 2 {
			t.traits = []string{"rival", "conflicts"}
		}
		for _, trait := range []string{"conflicts", "clashes", "breaks", "commits", "serves", "mails", "reports", "lingers"} {
			if chance(45) && !slices.Contains(t.traits, trait) {
				t.traits = append(t.traits, trait)
			}
		}
		for _, earlier := range s.tasks {
			if i >= 2 && chance(30) {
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
	for range 6 * len(s.tasks) {
		s.during = append(s.during, draw(menu, 30*time.Millisecond))
	}
	tidy := slices.Concat(at(prunePoints...), at(prunePoints...), at(failpoint.BeforeCommit, failpoint.AfterCommit, failpoint.RefsUpdated),
		of(hub, keeper, gitCall, gitCall, command, reboot, wipe))
	for range 6 {
		s.tidying = append(s.tidying, draw(tidy, 150*time.Millisecond))
	}
	return s
}

// sweep is one of several scripts that between them are sure to fire every failpoint, since each is armed from the start.
func sweep(part, parts int) script {
	s := generate(uint64(part), of(hub))
	s.during, s.tidying = nil, nil
	for i, k := range at(failpoint.All()...) {
		switch {
		case i%parts != part:
		case onlyInPrune(k):
			s.tidying = append(s.tidying, k)
		default:
			s.during = append(s.during, k)
		}
	}
	return s
}

func (s script) plan() string {
	var b strings.Builder
	fmt.Fprintf(&b, "jobs: %d\nattempts: 100\nchecks: [sh $CHAOS/check.sh]\ntasks:\n", s.jobs)
	for _, t := range s.tasks {
		fmt.Fprintf(&b, "  - key: %s\n    needs: [%s]\n    command: exec sh $CHAOS/worker.sh %s\n", t.key, strings.Join(t.needs, ", "), strings.Join(t.traits, " "))
		if slices.Contains(t.traits, "reports") {
			fmt.Fprintf(&b, "    acceptance_criteria: [{text: It has a state, check: test -s state/%s}]\n", t.key)
		}
	}
	return b.String()
}
