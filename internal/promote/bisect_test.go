package promote

import (
	"math/bits"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"orch/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

// world is branches numbered from 0, and the pairs of them that cannot go together. A branch paired with itself is broken.
type world struct {
	size             int
	fails, conflicts [][]int
	mends            [][]int // the first fails unless the second is there
	checked          [][]int
}

func drawWorld(t *rapid.T) *world {
	size := rapid.IntRange(1, maxBatch).Draw(t, "size")
	pairs := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, size-1), 2, 2), 0, 6)
	return &world{size: size, fails: pairs.Draw(t, "fails"), conflicts: pairs.Draw(t, "conflicts"), mends: pairs.Draw(t, "mends")}
}

func holds(pairs [][]int, tree []int) bool {
	return slices.ContainsFunc(pairs, func(p []int) bool { return slices.Contains(tree, p[0]) && slices.Contains(tree, p[1]) })
}

func (w *world) green(tree []int) bool {
	return !holds(w.fails, tree) && !slices.ContainsFunc(w.mends, func(p []int) bool { return slices.Contains(tree, p[0]) && !slices.Contains(tree, p[1]) })
}

func (w *world) sift() []int {
	all := make([]int, w.size)
	for i := range all {
		all[i] = i
	}
	good, _ := sift(all, func(waiting []int) (chain []int, _ error) {
		for _, b := range waiting {
			if next := append(slices.Clone(chain), b); !holds(w.conflicts, next) {
				chain = next
			}
		}
		return chain, nil
	}, func(tree []int) (bool, error) {
		w.checked = append(w.checked, slices.Clone(tree))
		return w.green(tree), nil
	})
	return good
}

func TestSiftLandsWhatOneAtATimeWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		w.mends = nil
		var want []int
		for b := range w.size {
			if next := append(slices.Clone(want), b); !holds(w.conflicts, next) && w.green(next) {
				want = next
			}
		}
		if got := w.sift(); !slices.Equal(got, want) {
			t.Fatalf("landed %v, want %v", got, want)
		}
		most := 1
		if len(w.fails) > 0 {
			most += (w.size - len(want)) * (2 + bits.Len(uint(w.size)))
		}
		if len(w.checked) > most {
			t.Fatalf("%d checks, want at most %d", len(w.checked), most)
		}
	})
}

// When a later branch mends an earlier, a longer chain can pass where a shorter fails.
func TestSiftLandsOnlyWhatItSawPass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		got := w.sift()
		if len(got) > 0 && !slices.ContainsFunc(w.checked, func(tree []int) bool { return slices.Equal(tree, got) }) {
			t.Fatalf("%v landed unchecked", got)
		}
		if !w.green(got) || holds(w.conflicts, got) || !slices.IsSorted(got) {
			t.Fatalf("%v landed", got)
		}
		for i, tree := range w.checked {
			if w.green(tree) && slices.ContainsFunc(w.checked[:i], func(before []int) bool { return slices.Equal(before, tree) }) {
				t.Fatalf("%v had passed, and was checked again", tree)
			}
		}
	})
}

func TestSiftDoesNotSearchARedBase(t *testing.T) {
	w := &world{size: maxBatch}
	for b := range w.size {
		w.fails = append(w.fails, []int{b, b})
	}
	if got := w.sift(); len(got) > 0 || len(w.checked) > w.size+bits.Len(maxBatch) {
		t.Fatalf("landed %v after %d checks", got, len(w.checked))
	}
}
