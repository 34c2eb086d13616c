package agent

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"unicode/utf8"
)

// maxLine is the longest entry that Lines records.
const maxLine = 16 << 10

// Lines returns a writer that records each line written to it. A line over 16 KiB
// is split between characters. Close records an unfinished line; later writes are dropped.
func Lines(sink Sink, kind Kind) io.WriteCloser { return &lines{sink: sink, kind: kind} }

type lines struct {
	sink Sink
	kind Kind

	mu     sync.Mutex
	line   []byte
	closed bool
}

func (l *lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return len(p), nil // an error would close the pipe under a descendant that lives on
	}
	for piece := range bytes.Lines(p) {
		text, complete := bytes.CutSuffix(piece, []byte("\n"))
		l.add(text)
		if complete {
			l.line = bytes.TrimSuffix(l.line, []byte("\r"))
			l.record(len(l.line))
		}
	}
	return len(p), nil
}

func (l *lines) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.line) > 0 {
		l.record(len(l.line))
	}
	l.closed = true
	return nil
}

// add holds at most one byte past the limit, which shows whether a cut would split a character.
func (l *lines) add(text []byte) {
	for len(text) > 0 {
		n := min(len(text), maxLine+1-len(l.line))
		l.line, text = append(l.line, text[:n]...), text[n:]
		if len(l.line) > maxLine {
			cut := maxLine
			for cut > maxLine-utf8.UTFMax+1 && !utf8.RuneStart(l.line[cut]) {
				cut--
			}
			l.record(cut)
		}
	}
}

// record takes the first n bytes off the line.
func (l *lines) record(n int) {
	l.sink.Record(l.kind, strings.ToValidUTF8(string(l.line[:n]), "\uFFFD"))
	l.line = l.line[:copy(l.line, l.line[n:])]
}
