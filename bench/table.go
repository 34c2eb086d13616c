package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// noTarget is the limit of a row that is only recorded.
const noTarget = 0

type table struct {
	title, note string
	header      []string
	rows        [][]string
}

// ratioTable starts a table of comparisons.
func ratioTable(title, note string) table {
	return table{title: title, note: note, header: []string{"What", "Samples", "orch (ms)", "Floor (ms)", "Ratio", "Target", "Met"}}
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

// addRatio adds a comparison whose target is at most limit times its floor.
func (t *table) addRatio(what string, c comparison, limit float64) {
	ratio := float64(c.orch) / float64(c.floor)
	target, verdict := "", ""
	if limit != noTarget {
		target, verdict = fmt.Sprintf("at most %g×", limit), met(ratio <= limit)
	}
	t.add(what, strconv.Itoa(c.samples), millis(c.orch), millis(c.floor), fmt.Sprintf("%.2f×", ratio), target, verdict)
}

func (t table) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "## %s\n\n%s\n", t.title, t.note)
	if len(t.rows) > 0 {
		rule := append([]string{"---"}, slices.Repeat([]string{"--:"}, len(t.header)-1)...)
		b.WriteString("\n")
		for _, cells := range slices.Concat([][]string{t.header, rule}, t.rows) {
			fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | "))
		}
	}
	return b.String()
}

func met(ok bool) string {
	if ok {
		return "yes"
	}
	return "**no**"
}

func millis(d time.Duration) string {
	ms := d.Seconds() * 1000
	switch {
	case ms < 10:
		return fmt.Sprintf("%.2f", ms)
	case ms < 100:
		return fmt.Sprintf("%.1f", ms)
	}
	return fmt.Sprintf("%.0f", ms)
}
