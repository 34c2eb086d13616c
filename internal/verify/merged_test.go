package verify

import (
	"strings"
	"testing"

	"orch/internal/work"
)

func TestCombineKeepsEachOrder(t *testing.T) {
	for _, c := range []struct {
		lists, want string // a letter is a check
		n           int
	}{
		{"pq pq", "pq", 2},
		{"apq bpq q", "abpq", 3},
		{"p pq", "pq", 2},
		{"pq qp a", "pq", 1},
	} {
		var shares []share
		for list := range strings.FieldsSeq(c.lists) {
			var s share
			for _, letter := range list {
				s.checks = append(s.checks, work.Check{Run: string(letter)})
			}
			shares = append(shares, s)
		}
		all, n := combine(shares)
		var got strings.Builder
		for _, check := range all {
			got.WriteString(check.Run)
		}
		if got.String() != c.want || n != c.n {
			t.Errorf("%s: got %s for %d, want %s for %d", c.lists, &got, n, c.want, c.n)
		}
	}
}
