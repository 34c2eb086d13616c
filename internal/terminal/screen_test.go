package terminal

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"orch/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

// recorded plays pieces of output, with a look after each, and returns the history.
func recorded(pieces ...string) (lines []string) {
	s := newScreen(Size{40, 6}, newHistory(func(line string) { lines = append(lines, line) }), func([]byte) {})
	defer s.close()
	for _, piece := range pieces {
		s.feed([]byte(piece))
		s.history.look(s.lines())
	}
	s.history.settle(s.lines())
	return lines
}

func numbered(format string, n int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprintf(format, i))
	}
	return texts
}

func TestHistoryHasEachLineOnce(t *testing.T) {
	const alternate, erase = "\x1b[?1049h", "\x1b[H\x1b[2J"
	lines := numbered("line %d", 100)
	all := strings.Join(lines, "\r\n")
	var pages []string
	for page := range slices.Chunk(lines, 5) {
		pages = append(pages, erase+strings.Join(page, "\r\n"))
	}
	for name, c := range map[string]struct{ output, want []string }{
		"scrolling":             {[]string{all}, lines},
		"slow scrolling":        {numbered("line %d\r\n", 100), lines},
		"repeated lines":        {[]string{strings.Repeat("ok\r\n", 20)}, slices.Repeat([]string{"ok"}, 20)},
		"alternate screen":      {[]string{alternate + all + "\x1b[?1049l"}, lines},
		"pages":                 {append([]string{alternate}, pages...), lines},
		"pages all at once":     {[]string{alternate + strings.Join(pages, "")}, lines},
		"redraws of everything": {slices.Repeat([]string{erase + "\x1b[3J" + all}, 10), lines},
		"a spinner":             {numbered("\r\x1b[KThinking (%ds)", 500), []string{"Thinking (499s)"}},
		"a redrawn spinner":     {numbered(erase+"Title\r\nThinking (%ds)", 500), []string{"Title", "Thinking (499s)"}},
		"typing":                {strings.Split("> some words", ""), []string{"> some words"}},
	} {
		if got := recorded(c.output...); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %d lines, want %d: %q", name, len(got), len(c.want), got)
		}
	}
}

func TestANarrowerWindowRepeatsNoLine(t *testing.T) {
	var got []string
	s := newScreen(Size{40, 6}, newHistory(func(line string) { got = append(got, line) }), func([]byte) {})
	defer s.close()
	s.feed([]byte("a line that will be cut short\r\n"))
	s.resize(Size{10, 6})
	s.feed([]byte("next"))
	s.history.settle(s.lines())
	if want := []string{"a line that will be cut short", "next"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestATypedCommandStaysAboveItsOutput(t *testing.T) {
	var got []string
	h := newHistory(func(line string) { got = append(got, line) })
	h.look([]string{"> l"})
	h.look([]string{"> ls"})
	h.look([]string{"> ls", "README.md"})
	for i := range h.rows {
		h.rows[i].since = h.rows[i].since.Add(-steady)
	}
	h.settle([]string{"> ls", "README.md"})
	if want := []string{"> ls", "README.md"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestQueriesAreAnswered(t *testing.T) {
	answers := make(chan []byte, 1)
	s := newScreen(Size{40, 6}, newHistory(func(string) {}), func(answer []byte) { answers <- answer })
	defer s.close()
	s.feed([]byte("\r\nab\x1b[6n"))
	if got := string(<-answers); got != "\x1b[2;3R" {
		t.Errorf("the cursor is reported as %q", got)
	}
}

func TestAnyOutputLeavesAFrameOfTextAndColours(t *testing.T) {
	clean := regexp.MustCompile(`^(\x1b\[[0-9;:]*m|\P{Cc})*$`)
	piece := rapid.OneOf(
		rapid.StringMatching(`\x1b\[\??((0|1|5|69|999|1049|2147483647);?){0,3}[@A-Za-z]`),
		rapid.StringMatching(`\x1b[\]P_](52|8|2|11);[a-z;?]{0,9}(\a|\x1b\\)?`),
		rapid.StringMatching(`[a宽🙂\x{301}\x{9b}\r\n\t\x08]{1,30}|\x1b[78cDEM]`),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
	)
	rapid.Check(t, func(t *rapid.T) {
		s := newScreen(Size{20, 5}, newHistory(func(string) {}), func([]byte) {})
		defer s.close()
		for _, output := range rapid.SliceOfN(piece, 1, 40).Draw(t, "output") {
			if s.feed([]byte(output)); rapid.IntRange(0, 9).Draw(t, "resize") == 0 {
				s.resize(Size{rapid.IntRange(2, 40).Draw(t, "columns"), rapid.IntRange(2, 9).Draw(t, "rows")})
			}
		}
		for _, row := range s.frame().Rows {
			if !clean.MatchString(row) {
				t.Fatalf("a row is %q", row)
			}
		}
	})
}

func TestWhatLooksLikeADialog(t *testing.T) {
	for screen, want := range map[string]bool{
		"│ Is this a project you created? │": true,
		"Overwrite [y/N]":                    true,
		"Press Enter to go on":               true,
		"Please sign in with your browser":   true,
		"✨ Update available! 1.0 -> 2.0":     true,
		"Theme\n❯ 1. Dark\n  2. Light":       true,
		"> Quit\n  Stay":                     true,
		"是否信任此文件夹":                           true,
		"Welcome\n> \n? for shortcuts":       false,
		"Logged in as me\n1. Ask things\n> ": false,
	} {
		if got := (sight{lines: strings.Split(screen, "\n")}).dialog(nil); got != "" != want {
			t.Errorf("%q: found %q", screen, got)
		}
	}
	answered := sight{lines: []string{"Go on? [y/n] y", ">"}, cursor: 1, atPrompt: true}
	if answered.dialog(nil) == "" || answered.dialog([]string{"Go on? [y/n]"}) != "" {
		t.Error("a question above a prompt counts until a person has answered it, and no longer")
	}
}
