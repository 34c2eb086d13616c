package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"orch/internal/cli"
)

const (
	statusLimit = 6 // starts of git
	usualTasks  = 6
	gitStartIs  = "The floor is one start of git: `git rev-parse HEAD`."
)

// A tourist goes through a project as a user would, and times each step under its name.
type tourist struct {
	repo
	laps   map[string][]time.Duration
	order  *[]string // of the names, as they first came
	floors *[]time.Duration
}

func (t tourist) lap(name string, took time.Duration) {
	if !slices.Contains(*t.order, name) {
		*t.order = append(*t.order, name)
	}
	t.laps[name] = append(t.laps[name], took)
	*t.floors = append(*t.floors, t.gitStart())
}

// note records an outcome, which must hold all of the texts.
func (t tourist) note(name string, o outcome, texts ...string) outcome {
	t.lap(name, o.saying(texts...))
	return o
}

// do times a command, which must print the text.
func (t tourist) do(text string, args ...string) outcome {
	return t.note(commandName(args), t.orch(args...), text)
}

// look times a command that changes nothing, so it takes more samples.
func (t tourist) look(text string, args ...string) {
	for range t.pick(3, 1) {
		t.do(text, args...)
	}
}

// marked are the flags that make another job of a command, and so another row.
var marked = []string{"--all", "--dry-run", "--wait"}

func commandName(args []string) string {
	cmd, _, _ := cli.Commands().Find(args)
	words := strings.Fields(cmd.CommandPath())
	for _, flag := range marked {
		if slices.Contains(args, flag) {
			words = append(words, flag)
		}
	}
	return "`" + strings.Join(words, " ") + "`"
}

// projects returns a new project and an old one, which are made once.
func (m *machine) projects() [2]repo {
	if m.aged == nil {
		remove := m.addServers()
		old, rest := m.agedRepo(m.age())
		m.aged, m.rest = &[2]repo{m.smallRepo(), old}, sync.OnceFunc(func() { rest(); remove() })
	}
	return *m.aged
}

func (m *machine) age() age {
	return age{runs: m.pick(100, 3), tasksPerRun: m.pick(100, 4), events: m.pick(1_000_000, 1000), workers: m.pick(100, 2)}
}

// tour has both projects take turns at each of the legs. limits are targets, in starts of git.
func (m *machine) tour(title, note string, limits map[string]float64, legs ...func(tourist)) table {
	var order []string
	var floors []time.Duration
	var both [2]tourist
	for i, r := range m.projects() {
		both[i] = tourist{r, map[string][]time.Duration{}, &order, &floors}
	}
	for _, leg := range legs {
		for round := 0; round < m.pick(7, 1) && m.ok(); round++ {
			leg(both[round%2])
			leg(both[1-round%2])
		}
	}
	floor := median(floors)
	t := table{
		title: title, header: []string{"What", "Samples", "New (ms)", "Old (ms)", "Old ÷ new", "Old, in starts of git", "Target", "Met"},
		note: fmt.Sprintf("%s *Old* has %s. A start of git took %s ms.", note, m.age(), millis(floor)),
	}
	for _, name := range order {
		young, old := median(both[0].laps[name]), median(both[1].laps[name])
		starts, target, verdict := float64(old)/float64(floor), "", ""
		if limit, ok := limits[name]; ok {
			target, verdict = fmt.Sprint("at most ", limit), met(float64(max(young, old))/float64(floor) <= limit)
		}
		t.add(name, strconv.Itoa(len(both[1].laps[name])), millis(young), millis(old), fmt.Sprintf("%.2f×", float64(old)/float64(young)), fmt.Sprintf("%.1f", starts), target, verdict)
	}
	return t
}

// leftOut adds to a table's note those of the names that it has no row for.
func (t *table) leftOut(names []string) {
	names = slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(t.rows, func(row []string) bool {
			return strings.Contains(row[0], "`"+name+"`") || strings.Contains(row[0], "`"+name+" --")
		})
	})
	if len(names) > 0 {
		t.note += " Not here: `" + strings.Join(names, "`, `") + "`."
	}
}
