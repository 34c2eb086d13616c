package agent

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// maxLine is the longest entry that Lines records.
const maxLine = 16 << 10

// linePatience is how long a line may wait for its end. A prompt or a spinner never has one.
const linePatience = time.Second

// Lines returns a writer that records each line written to it. A line over 16 KiB is split between
// characters. An unfinished line is recorded after a second, or by Close; later writes are dropped.
func Lines(sink Sink, kind Kind) io.WriteCloser { return &lines{sink: sink, kind: kind} }

type lines struct {
	sink Sink
	kind Kind

	mu     sync.Mutex
	line   []byte
	timer  *time.Timer // runs only while the line waits
	early  bool        // the line has been recorded in part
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
			if l.line = bytes.TrimSuffix(l.line, []byte("\r")); len(l.line) > 0 || !l.early {
				l.record(len(l.line))
			}
			l.early = false
			l.stopTimer()
		}
	}
	if len(l.line) > 0 && l.timer == nil {
		l.startTimer()
	}
	return len(p), nil
}

func (l *lines) startTimer() {
	var timer *time.Timer
	timer = time.AfterFunc(linePatience, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.timer != timer { // it was stopped too late
			return
		}
		l.timer = nil
		if n := wholeCharacters(l.line); n > 0 {
			l.record(n)
			l.early = true
		}
	})
	l.timer = timer
}

func (l *lines) stopTimer() {
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
}

// wholeCharacters is the length of text without a last character that is still to be finished.
func wholeCharacters(text []byte) int {
	for n := max(0, len(text)-utf8.UTFMax+1); n < len(text); n++ {
		if !utf8.FullRune(text[n:]) {
			return n
		}
	}
	return len(text)
}

func (l *lines) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.line) > 0 {
		l.record(len(l.line))
	}
	l.closed = true
	l.stopTimer()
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
