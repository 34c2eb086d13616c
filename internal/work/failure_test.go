package work

import (
	"testing"
	"time"
)

func TestFailedAlike(t *testing.T) {
	for _, c := range []struct {
		a, b  Task
		alike bool
	}{
		{Task{Key: "a", Reason: "ended without a report: a died"}, Task{Key: "b", Reason: "ended without a report: b died"}, true},
		{Task{Key: "api", Reason: "check `test -f api.txt` failed"}, Task{Key: "ui", Reason: "check `test -f ui.txt` failed"}, true},
		{Task{Key: "t1", Reason: "t1: port 20010 is taken"}, Task{Key: "t22", Reason: "t22: port 20020 is taken"}, true},
		{Task{Key: "a", Reason: "the command failed (exit status 1)"}, Task{Key: "b", Reason: "the command failed (exit status 2)"}, false},
		{Task{Key: "a", Reason: "check `lint` failed"}, Task{Key: "b", Reason: "check `test` failed"}, false},
	} {
		if FailedAlike(c.a, c.b) != c.alike {
			t.Errorf("%q and %q: want alike to be %t", c.a.Reason, c.b.Reason, c.alike)
		}
	}
}

func TestUsageLimit(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for line, want := range map[string]time.Duration{
		"Usage limit reached|1800003600":                            time.Hour,
		"You've hit your usage limit. Try again in 2 hours 5 mins.": 125 * time.Minute,
		"rate limit exceeded; resets at 2027-01-15T09:00:00+00:00":  time.Hour,
		"You have reached your weekly limit, resets 3pm":            0,
	} {
		until, limited := UsageLimit(line, now)
		if !limited || until.IsZero() != (want == 0) || want != 0 && until.Sub(now) != want {
			t.Errorf("%q: limited is %t, until %s; want %s from now", line, limited, until, want)
		}
	}
	if _, limited := UsageLimit("Added a rate limit to the login page", now); limited {
		t.Error("talk of a limit was taken for one")
	}
}
