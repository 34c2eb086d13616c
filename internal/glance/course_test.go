package glance

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"orch/internal/api"
	"orch/internal/seeded"
	"orch/internal/work"
)

func TestMain(m *testing.M) { seeded.Main(m) }

// The marked line is compared with every line that the graph has.
func TestCriticalPathIsTheLongestLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lanes := make([]api.Lane, rapid.IntRange(1, 9).Draw(t, "tasks"))
		worked := map[int64]int64{}
		for i := range lanes {
			lane := &lanes[i]
			lane.ID = int64(i + 1)
			lane.Needs = rapid.SliceOfDistinct(rapid.Int64Range(-1, int64(i)), rapid.ID).Draw(t, "needs") // those below 1 are not shown
			for _, state := range rapid.SliceOfN(rapid.SampledFrom([]work.State{work.Running, work.Verifying, work.Accepted}), 0, 3).Draw(t, "states") {
				took := 100 * rapid.Int64Range(0, 9).Draw(t, "took")
				if lane.Spans = append(lane.Spans, api.Span{State: state, From: 5, To: 5 + took}); state != work.Accepted {
					worked[lane.ID] += took
				}
			}
		}
		var longest func(id int64) (time int64, depth int)
		longest = func(id int64) (time int64, depth int) {
			for _, need := range lanes[id-1].Needs {
				if need > 0 {
					its, below := longest(need)
					time, depth = max(time, its), max(depth, below+1)
				}
			}
			return time + worked[id], depth
		}

		marked := rapid.Permutation(lanes).Draw(t, "order")
		markCritical(marked)
		slices.SortFunc(marked, func(a, b api.Lane) int { return int(a.ID - b.ID) })
		var got, want, before int64
		for _, lane := range marked {
			time, depth := longest(lane.ID)
			if want = max(want, time); lane.Depth != depth {
				t.Fatalf("task %d has the depth %d; want %d", lane.ID, lane.Depth, depth)
			}
			if !lane.Critical {
				continue
			}
			if lane.After != before || before != 0 && !slices.Contains(lane.Needs, before) {
				t.Fatalf("the marked tasks are no line: %+v", marked)
			}
			got, before = got+worked[lane.ID], lane.ID
		}
		if before == 0 || got != want {
			t.Fatalf("the marked line took %d, and the longest %d: %+v", got, want, marked)
		}
	})
}
