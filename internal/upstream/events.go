package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strconv"
	"time"
)

// eventReader reads server-sent events, and keeps what is needed to resume their stream.
type eventReader struct {
	lastID string
	retry  time.Duration
}

// all yields the data of each whole message event. A stream that breaks just ends.
func (r *eventReader) all(stream io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewScanner(stream)
		lines.Buffer(nil, maxMessage)
		lines.Split(eventLines())
		var data []byte
		id, kind := r.lastID, ""
		for len(data) <= maxMessage && lines.Scan() {
			if len(lines.Bytes()) == 0 {
				r.lastID = id
				if len(bytes.TrimSpace(data)) > 0 && (kind == "" || kind == "message") && !yield(data, nil) {
					return
				}
				data, kind = nil, ""
			}
			field, value, _ := bytes.Cut(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")), []byte(":"))
			switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
			case "data":
				data = append(append(data, value...), '\n')
			case "event":
				kind = string(value)
			case "id":
				id = string(value)
			case "retry":
				if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
					r.retry = max(time.Duration(ms), 10) * time.Millisecond
				}
			}
		}
		if len(data) > maxMessage || errors.Is(lines.Err(), bufio.ErrTooLong) {
			yield(nil, errTooLarge)
		}
	}
}

// eventLines ends a line at CR, LF or both, as the format has it. It never waits for the byte after a CR.
func eventLines() bufio.SplitFunc {
	afterCR := false
	return func(data []byte, _ bool) (advance int, line []byte, err error) {
		start := 0
		if afterCR && bytes.HasPrefix(data, []byte("\n")) {
			start = 1
		}
		line, _, byLF := bytes.Cut(data[start:], []byte("\n"))
		line, _, byCR := bytes.Cut(line, []byte("\r"))
		if !byLF && !byCR {
			return 0, nil, nil
		}
		afterCR = byCR
		return start + len(line) + 1, line, nil
	}
}
