package work

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Limit is a provider's word that an agent may do no more for now.
type Limit struct {
	Agent string    `json:"agent"`
	Until time.Time `json:"until"` // zero if it did not say
}

// maxLimit is longer than any provider's window.
const maxLimit = 32 * 24 * time.Hour

var limitWords = sync.OnceValue(func() (w struct{ said, stamp, unix, span *regexp.Regexp }) {
	// It must be how the line begins, or it is only talk of a limit.
	w.said = regexp.MustCompile(`(?i)^\W*([\w'’-]+:? ){0,3}((usage|rate|session|weekly|daily)[ _-]limit\b.{0,12}\b(reached|exceeded)|(hit|reached) your\b.{0,20}\blimit\b)`)
	w.stamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)
	w.unix = regexp.MustCompile(`\b\d{10}\b`)
	w.span = regexp.MustCompile(`(?i)\b(\d{1,5}) ?(d|days?|h|hours?|m|mins?|minutes?|s|secs?|seconds?)\b`)
	return w
})

// UsageLimit reads a line in which an agent that has no protocol says that it is at its limit. The reset
// time is zero unless the line gives one that needs no time zone: a date, a Unix time, or "in 2 hours".
func UsageLimit(line string, now time.Time) (until time.Time, limited bool) {
	if !strings.Contains(line, "imit") && !strings.Contains(line, "IMIT") { // it is asked of every line
		return until, false
	}
	words := limitWords()
	if !words.said.MatchString(line) {
		return until, false
	}
	if stamp := words.stamp.FindString(line); stamp != "" {
		until, _ = time.Parse(time.RFC3339, stamp)
	} else if seconds, err := strconv.ParseInt(words.unix.FindString(line), 10, 64); err == nil {
		until = time.Unix(seconds, 0)
	} else if _, rest, ok := strings.Cut(strings.ToLower(line), " in "); ok {
		until = now
		for _, part := range words.span.FindAllStringSubmatch(rest, 4) {
			n, _ := strconv.Atoi(part[1])
			until = until.Add(time.Duration(n) * map[byte]time.Duration{'d': 24 * time.Hour, 'h': time.Hour, 'm': time.Minute, 's': time.Second}[part[2][0]])
		}
	}
	if !until.After(now) || until.Sub(now) > maxLimit {
		until = time.Time{}
	}
	return until, true
}
