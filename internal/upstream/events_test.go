package upstream

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEventsWithEachLineEnding(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		stream := strings.ReplaceAll("\uFEFFdata: a\ndata: b\n\n: a comment\nid: 7\ndata: c\n\nid: 8\ndata: cut short\n", "\n", end)
		for _, r := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			var events eventReader
			var got []string
			for data, err := range events.all(r) {
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, string(data))
			}
			if !slices.Equal(got, []string{"a\nb\n", "c\n"}) || events.lastID != "7" {
				t.Errorf("with %q, read %q up to the id %q", end, got, events.lastID)
			}
		}
	}
}
