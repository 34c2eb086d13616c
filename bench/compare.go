package main

import (
	"slices"
	"time"
)

// A side takes one sample. It times only what is being compared, and checks the result.
type side func() time.Duration

// interleave returns each side's median over n rounds. The sides take turns to go first,
// so that neither drift nor a warm cache favours one. If there is a prepare, it begins each round.
func (m *machine) interleave(n int, prepare func(), sides ...side) []time.Duration {
	samples := make([][]time.Duration, len(sides))
	for round := 0; round < n && m.ok(); round++ {
		if prepare != nil {
			prepare()
		}
		for turn := range sides {
			i := (round + turn) % len(sides)
			samples[i] = append(samples[i], sides[i]())
		}
	}
	medians := make([]time.Duration, len(sides))
	for i := range samples {
		medians[i] = median(samples[i])
	}
	return medians
}

func median[T ~int64](samples []T) T {
	n := len(samples)
	if n == 0 {
		return 0
	}
	slices.Sort(samples)
	return (samples[(n-1)/2] + samples[n/2]) / 2
}

// A comparison is orch's median beside a floor's.
type comparison struct {
	samples     int
	orch, floor time.Duration
}

func (m *machine) compare(n int, prepare func(), orch, floor side) comparison {
	medians := m.interleave(n, prepare, orch, floor)
	return comparison{n, medians[0], medians[1]}
}

// per divides both times among n items.
func (c comparison) per(n int) comparison {
	return comparison{c.samples, c.orch / time.Duration(n), c.floor / time.Duration(n)}
}
