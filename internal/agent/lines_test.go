package agent

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// The clock stands still in a bubble, so no line waits.
func TestLines(t *testing.T) { synctest.Test(t, testLines) }

func testLines(t *testing.T) {
	almost := strings.Repeat("x", maxLine-1)
	for name, test := range map[string]struct {
		input string
		want  []string
	}{
		"endings":         {"a\r\n\nb\nlast", []string{"a", "", "b", "last"}},
		"at the limit":    {almost + "y\n", []string{almost + "y"}},
		"over the limit":  {almost + "yz\n", []string{almost + "y", "z"}},
		"whole character": {almost + "🦀\n", []string{almost, "🦀"}},
		"not UTF-8":       {"a\xffb", []string{"a\uFFFDb"}},
	} {
		for _, size := range []int{1, len(test.input)} {
			var sink recorder
			w := Lines(&sink, Output)
			for chunk := range slices.Chunk([]byte(test.input), size) {
				_, _ = w.Write(chunk)
			}
			w.Close()
			_, _ = w.Write([]byte("too late\n"))
			if !slices.Equal(sink.entries, test.want) {
				t.Errorf("%s, in writes of %d: got %.20q, want %.20q", name, size, sink.entries, test.want)
			}
		}
	}
}

func TestUnfinishedLines(t *testing.T) {
	const gap = linePatience * 6 / 10 // after each write
	for name, test := range map[string]struct{ writes, want []string }{
		"prompt":           {[]string{"Continue? [y/N] ", ""}, []string{"Continue? [y/N] "}},
		"not yet":          {[]string{"Continue?"}, nil},
		"spinner":          {[]string{"\r|", "\r/", "\r-", "\r|"}, []string{"\r|\r/", "\r-\r|"}},
		"ended in time":    {[]string{"a", "b\nc", "d\n"}, []string{"ab", "cd"}},
		"ended late":       {[]string{"a", "", "\r\n\n"}, []string{"a", ""}},
		"half a character": {[]string{"a\xf0\x9f", "", "\xa6\x80\n"}, []string{"a", "🦀"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var sink recorder
			w := &lines{sink: &sink}
			defer w.Close()
			for _, text := range test.writes {
				_, _ = w.Write([]byte(text))
				time.Sleep(gap)
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			if !slices.Equal(sink.entries, test.want) {
				t.Errorf("%s: got %q, want %q", name, sink.entries, test.want)
			}
			if len(w.line) == 0 && w.timer != nil {
				t.Errorf("%s: a timer runs, and nothing waits", name)
			}
		})
	}
}
