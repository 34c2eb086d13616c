package agent

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
	"unicode/utf8"
)

// However output is cut into writes, and whenever they come, each entry is whole characters and no text is lost.
func FuzzLines(f *testing.F) {
	f.Add("a\r\n\nb\nlast", uint16(0), uint8(0), uint16(0))
	f.Add("🦀🦀\r|\r/\n", uint16(maxLine-2), uint8(2), uint16(0))
	f.Add("Continue? 🦀 \xff", uint16(0), uint8(0), uint16(700))
	endings := strings.NewReplacer("\r", "", "\n", "")
	f.Fuzz(func(t *testing.T, text string, padding uint16, size uint8, gapMS uint16) {
		synctest.Test(t, func(t *testing.T) {
			var sink recorder
			w, pad := Lines(&sink, Output), strings.Repeat("x", int(padding))
			_, _ = w.Write([]byte(pad))
			for chunk := range slices.Chunk([]byte(text), int(size)+1) {
				_, _ = w.Write(chunk)
				time.Sleep(time.Duration(gapMS) * time.Millisecond)
			}
			w.Close()
			valid := utf8.ValidString(text)
			for _, entry := range sink.entries {
				if !utf8.ValidString(entry) || strings.Contains(entry, "\n") || valid && len(entry) > maxLine {
					t.Errorf("recorded %d bytes: %.80q", len(entry), entry)
				}
			}
			if valid && endings.Replace(strings.Join(sink.entries, "")) != pad+endings.Replace(text) {
				t.Errorf("recorded %.80q", sink.entries)
			}
		})
	})
}

// Each line is handled if it is a JSON object, and is otherwise recorded, unless it is blank.
func FuzzReadFrames(f *testing.F) {
	f.Add([]byte("{\"a\":1}\r\n  {}\n\nwarning: no\n[1]\n{\"cut\":"))
	f.Add([]byte("{}{}\n{\"a\":\"\xff\"}"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var sink recorder
		var got, want []string
		readFrames(iotest.HalfReader(bytes.NewReader(stream)), &sink, func(frame []byte) { got = append(got, string(frame)) })
		strays := 0
		for line := range bytes.Lines(stream) {
			var object map[string]json.RawMessage
			if line = bytes.TrimSpace(line); json.Unmarshal(line, &object) == nil && object != nil {
				want = append(want, string(line))
			} else if len(line) > 0 {
				strays++
			}
		}
		if !slices.Equal(got, want) || len(sink.entries) < strays || strays == 0 && len(sink.entries) > 0 {
			t.Errorf("handled %q and recorded %q, want %q and %d other lines", got, sink.entries, want, strays)
		}
	})
}
