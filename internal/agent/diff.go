package agent

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// Bounds on the diff of one edit: what is compared, and what is recorded.
const (
	maxCompared  = 1 << 20
	maxDiffLines = 80
	maxDiffBytes = 8 << 10
)

// RecordEdit records how an edit changes a text, which may be only a part of its file.
func RecordEdit(sink Sink, before, after string) {
	if len(before)+len(after) > maxCompared {
		sink.Record(Diff, fmt.Sprintf("[… an edit of %d bytes is left out]", len(after)))
		return
	}
	whole := func(text string) []byte {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		return []byte(text)
	}
	_, hunks, _ := strings.Cut(string(diff.Diff("", whole(before), "", whole(after))), " @@\n")
	RecordDiff(sink, hunks)
}

// RecordEditCall records an edit from its tool's arguments, which most agents name as Claude Code does.
func RecordEditCall(sink Sink, arguments json.RawMessage) {
	var in struct {
		Old     string `json:"old_string"`
		New     string `json:"new_string"`
		Content string
	}
	Decode(arguments, &in)
	RecordEdit(sink, in.Old, in.New+in.Content)
}

// RecordDiff records the start of a unified diff.
func RecordDiff(sink Sink, hunks string) {
	var kept strings.Builder
	lines, left := 0, 0
	for line := range strings.Lines(hunks) {
		if lines++; left > 0 || lines > maxDiffLines || kept.Len()+len(line) > maxDiffBytes {
			left++
		} else {
			kept.WriteString(line)
		}
	}
	if left > 0 {
		fmt.Fprintf(&kept, "[… %d lines left out]", left)
	}
	if kept.Len() > 0 {
		sink.Record(Diff, strings.TrimSuffix(kept.String(), "\n"))
	}
}
