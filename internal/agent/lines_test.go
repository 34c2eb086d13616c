package agent

import (
	"slices"
	"strings"
	"testing"
)

func TestLines(t *testing.T) {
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
