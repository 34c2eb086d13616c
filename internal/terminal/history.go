package terminal

import (
	"hash/maphash"
	"slices"
	"strings"
	"time"
	"unicode"
)

const (
	// remembered is how many lines are known again when a program redraws them.
	remembered = 8192
	// steady is how long a line must stay as it is to be recorded while the rest of the screen moves.
	steady = time.Second
	// maxRewrites is the most lines of one screen that are taken for spinners, counters or text being typed.
	maxRewrites = 3
)

// history turns screens into lines of a transcript. A line is recorded once: when it has stayed, or as it leaves.
type history struct {
	record func(line string)

	rows      []row // the last screen that it saw, without its blank lines
	redrawing bool  // the screen has just been erased, so what scrolls by may be old
	flowing   bool  // lines have scrolled by since the last look, so those that came in are new, whatever they say
	seed      maphash.Seed
	seen      map[uint64]bool
}

type row struct {
	text     string
	since    time.Time
	restless bool // it replaced a line much like it
	flowed   bool
	recorded bool
}

func newHistory(record func(string)) *history {
	return &history{record: record, seed: maphash.MakeSeed(), seen: map[uint64]bool{}}
}

func (h *history) known(line string) bool { return h.seen[maphash.String(h.seed, line)] }

func (h *history) add(lines ...string) {
	for _, line := range lines {
		if len(h.seen) == remembered {
			clear(h.seen)
		}
		h.seen[maphash.String(h.seed, line)] = true
		h.record(line)
	}
}

// scrolled takes a line that has left by the top.
func (h *history) scrolled(line string) {
	h.flowing = !h.redrawing
	recorded := line == "" || h.redrawing && h.known(line)
	if i := slices.IndexFunc(h.rows, func(r row) bool { return r.text == line }); i >= 0 {
		recorded = recorded || h.rows[i].recorded
		h.rows = slices.Delete(h.rows, i, i+1)
	}
	if !recorded {
		h.add(line)
	}
}

// erasing takes a screen that is about to be erased.
func (h *history) erasing(lines []string) {
	h.look(lines)
	h.redrawing = true
}

// settle records all of a screen that is at rest.
func (h *history) settle(lines []string) {
	h.look(lines)
	h.keep(h.rows, func(row) bool { return true })
}

// cropped takes what a resize has left of a settled screen. A line that has lost its end is no new one.
func (h *history) cropped(lines []string) {
	h.rows = nil
	for _, line := range lines {
		if line != "" {
			h.rows = append(h.rows, row{text: line, since: time.Now(), recorded: true})
		}
	}
}

// look compares a screen with the last one.
func (h *history) look(lines []string) {
	now := time.Now()
	var rows []row
	var fresh []int
	stays := make([]int, len(h.rows)) // for each old row, its place among the new ones, from 1
	for _, line := range lines {
		if line == "" {
			continue
		}
		rows = append(rows, row{text: line, since: now, flowed: h.flowing})
		if i := h.find(line, stays); i >= 0 {
			stays[i] = len(rows)
		} else {
			fresh = append(fresh, len(rows)-1)
		}
	}
	if len(rows) == 0 && h.redrawing { // what follows will show which lines are gone
		return
	}

	for i, old := range slices.Backward(h.rows) {
		if stays[i] > 0 {
			continue
		}
		again := slices.IndexFunc(fresh, func(j int) bool {
			return len(fresh) <= maxRewrites && rewrites(rows[j].text, old.text)
		})
		if again >= 0 {
			rows[fresh[again]].restless, h.rows[i].restless = true, true
		} else if !old.recorded && !h.known(old.text) {
			h.keep(h.rows[:i+1], func(r row) bool { return !r.restless || r.text == old.text })
		}
	}
	for i, place := range stays {
		if place > 0 {
			rows[place-1] = h.rows[i]
		}
	}
	h.rows, h.redrawing, h.flowing = rows, false, false
	h.keep(rows, func(r row) bool { return !r.restless && now.Sub(r.since) >= steady })
}

// rewrites reports whether a line is an old one with more typed, or with another turn of a spinner.
func rewrites(line, old string) bool {
	if letters(old) == "" {
		return letters(line) == "" || strings.HasPrefix(line, old)
	}
	return strings.HasPrefix(letters(line), letters(old))
}

func (h *history) find(line string, taken []int) int {
	for i, r := range h.rows {
		if taken[i] == 0 && r.text == line {
			return i
		}
	}
	return -1
}

// keep records the rows that are due, unless they are only drawn again.
// A row that has stood since before a due one below it came goes with that, so that a typed command stays above its output.
func (h *history) keep(rows []row, due func(row) bool) {
	var lines []string
	for i, r := range rows {
		leads := func(below row) bool {
			return !below.recorded && due(below) && !r.since.After(below.since) && time.Since(r.since) >= steady
		}
		if !r.recorded && (due(r) || slices.ContainsFunc(rows[i+1:], leads)) {
			if rows[i].recorded = true; r.flowed || !h.known(r.text) {
				lines = append(lines, r.text)
			}
		}
	}
	h.add(lines...)
}

// letters is a text without what spinners, clocks, boxes and wrapping add to it.
func letters(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return r
		}
		return -1
	}, text)
}
