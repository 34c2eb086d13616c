package work

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func FuzzUsageLimit(f *testing.F) {
	f.Add("You've hit your usage limit. Try again in 2 hours 5 minutes.")
	f.Add("Usage limit reached|1799000000")
	f.Add("rate limit exceeded until 2027-01-05T10:00:00+01:00")
	f.Add("rate limit exceeded, back in 99999 days 99999 days 13506 days")
	f.Add("all is well in 5 s")
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, line string) {
		until, limited := UsageLimit(line, now)
		if limited && !strings.Contains(strings.ToLower(line), "limit") {
			t.Error("a line that names no limit is taken for one")
		}
		if !until.IsZero() && (!limited || !until.After(now) || until.After(now.Add(maxLimit))) {
			t.Errorf("got %v, %v", until, limited)
		}
		if _, err := until.MarshalJSON(); err != nil {
			t.Errorf("the time cannot be sent to the hub: %v", err)
		}
	})
}

func FuzzParseID(f *testing.F) {
	for _, id := range []string{"m7", "M07", "7", "d7", "m", "m-7", "m+7", "m99999999999999999999"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		n := ParseID("m", id)
		if n == 0 {
			return
		}
		if digits := strings.TrimLeft(id[1:], "0"); n < 0 || !strings.EqualFold(id[:1], "m") || digits != strconv.FormatInt(n, 10) {
			t.Errorf("%q is taken for number %d", id, n)
		}
		if again := ParseID("m", MessageID(n).String()); again != n {
			t.Errorf("%d is read back as %d", n, again)
		}
	})
}
