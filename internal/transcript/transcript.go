// Package transcript writes and reads the record of what a worker was told and did.
// A transcript is lines of JSON, and a cursor is an offset in its file.
package transcript

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"orch/internal/agent"
)

// Limits on a whole transcript, on one entry, and on what one read returns.
const (
	maxBytes      = 64 << 20
	lastEntries   = 100 // of each turn, which are kept even past maxBytes
	maxEntryBytes = 64 << 10
	pageBytes     = 1 << 20
)

// Entry is one thing said or done.
type Entry struct {
	At   time.Time  `json:"at"`
	Kind agent.Kind `json:"kind"`
	Text string     `json:"text"`
}

// Writer appends to a transcript.
type Writer struct {
	mu   sync.Mutex
	file *os.File
	size int64
	torn bool          // it ends in half a line, as on a full disk
	grew chan struct{} // closed at the next write, if anyone waits for it

	tail    []Entry // what came last, once the file is full
	dropped int64
}

// Append opens a transcript for writing.
func Append(path string) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	last := []byte{'\n'}
	if _, _ = file.ReadAt(last, max(0, size-1)); last[0] != '\n' { // half a line from a crash would spoil the next
		n, _ := file.WriteString("\n")
		size += int64(n)
	}
	return &Writer{file: file, size: size}, err
}

// Record adds an entry. It never fails, since a full disk must not stop the worker's reader.
func (w *Writer) Record(kind agent.Kind, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if cut := len(text) - maxEntryBytes; cut > 0 {
		text = strings.ToValidUTF8(text[:maxEntryBytes], "") + fmt.Sprintf("\n[… %d bytes left out]", cut)
	}
	e := Entry{At: time.Now().UTC().Truncate(time.Millisecond), Kind: kind, Text: text}
	if w.size < maxBytes {
		w.write(e)
	} else if w.tail = append(w.tail, e); len(w.tail) > lastEntries {
		w.tail, w.dropped = w.tail[1:], w.dropped+1
	}
}

// Flush ends a turn. If the transcript is full, the turn's last entries are written even so, since they say how it ended.
func (w *Writer) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.size < 2*maxBytes {
		if w.dropped > 0 {
			w.write(Entry{At: w.tail[0].At, Kind: agent.Note, Text: fmt.Sprintf("The transcript is full; %d entries are left out here.", w.dropped)})
		}
		for _, e := range w.tail {
			w.write(e)
		}
	}
	w.tail, w.dropped = nil, 0
}

func (w *Writer) write(e Entry) {
	if line, err := json.Marshal(e); err == nil {
		n, err := w.file.Write(append(line, '\n'))
		w.size, w.torn = w.size+int64(n), err != nil
	}
	if w.grew != nil {
		close(w.grew)
		w.grew = nil
	}
}

// Beyond returns a channel that is closed once there may be an entry past the cursor.
func (w *Writer) Beyond(cursor int64) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.size > cursor && !w.torn {
		now := make(chan struct{})
		close(now)
		return now
	}
	if w.grew == nil {
		w.grew = make(chan struct{})
	}
	return w.grew
}

// Page is a stretch of a transcript.
type Page struct {
	Entries []Entry `json:"entries"`
	Next    int64   `json:"next"` // the cursor after them
	More    bool    `json:"more"`
}

// Read returns up to limit entries from a cursor on. A negative one counts back from the end.
func Read(path string, cursor int64, limit int) (Page, error) {
	page := Page{Entries: []Entry{}, Next: max(cursor, 0)}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return page, nil
	}
	if err != nil {
		return page, err
	}
	defer file.Close()
	if cursor < 0 {
		size, _ := file.Seek(0, io.SeekEnd)
		cursor = max(0, size+cursor)
		page.Next = cursor
	}

	lines := bufio.NewReader(io.NewSectionReader(file, cursor, 4*maxBytes))
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) { // what is left is still being written
			return page, nil
		}
		if err != nil {
			return page, err
		}
		if page.More = len(page.Entries) == limit || page.Next-cursor > pageBytes; page.More {
			return page, nil
		}
		page.Next += int64(len(line))
		var e Entry
		if json.Unmarshal(line, &e) == nil { // a crash can leave half a line
			page.Entries = append(page.Entries, e)
		}
	}
}

// Latest returns the newest entry that shows what the worker is doing, if there is a recent one.
func Latest(path string) (Entry, bool) {
	file, err := os.Open(path)
	if err != nil {
		return Entry{}, false
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	tail := make([]byte, min(size, 16<<10))
	n, _ := file.ReadAt(tail, size-int64(len(tail)))

	for _, line := range slices.Backward(bytes.Split(tail[:n], []byte("\n"))) {
		var e Entry
		if json.Unmarshal(line, &e) == nil && e.Kind != agent.Diff && e.Kind != agent.Result && e.Kind != agent.Failure && strings.TrimSpace(e.Text) != "" {
			return e, e.Kind != agent.Prompt
		}
	}
	return Entry{}, false
}
