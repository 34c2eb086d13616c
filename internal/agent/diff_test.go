package agent

import (
	"strings"
	"testing"
)

type diffSink struct {
	Discard
	diffs []string
}

func (s *diffSink) Record(_ Kind, text string) { s.diffs = append(s.diffs, text) }

func TestEditsAreRecordedAsBoundedDiffs(t *testing.T) {
	var sink diffSink
	RecordEditCall(&sink, []byte(`{"old_string": "a\nb\nc", "new_string": "a\nB\nc"}`))
	RecordEdit(&sink, "same", "same")
	RecordEdit(&sink, "", strings.Repeat("x\n", 1000))
	if len(sink.diffs) != 2 || sink.diffs[0] != " a\n-b\n+B\n c" || sink.diffs[1] != strings.Repeat("+x\n", maxDiffLines)+"[… 920 lines left out]" {
		t.Errorf("got %q", sink.diffs)
	}
}
