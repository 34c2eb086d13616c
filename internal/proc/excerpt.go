package proc

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
)

// An Excerpt keeps this much of the start of a process's output, and of its end.
const (
	excerptHead = 4 << 10
	excerptTail = 12 << 10
)

// Excerpt is a writer that keeps the start and the end of any amount of output.
type Excerpt struct {
	mu         sync.Mutex
	head, tail []byte
	total      int64
}

func (e *Excerpt) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.total += int64(len(p))
	n := min(len(p), excerptHead-len(e.head))
	e.head = append(e.head, p[:n]...)
	e.tail = append(e.tail, p[n:]...)
	if extra := len(e.tail) - excerptTail; extra > 0 {
		e.tail = e.tail[:copy(e.tail, e.tail[extra:])]
	}
	return len(p), nil
}

// ReadFrom spares a copy its large buffer, which a quiet process would hold for as long as it lives.
func (e *Excerpt) ReadFrom(r io.Reader) (int64, error) {
	first, err := io.CopyN(struct{ io.Writer }{e}, r, 256)
	if errors.Is(err, io.EOF) {
		return first, nil
	} else if err != nil {
		return first, err
	}
	rest, err := io.Copy(struct{ io.Writer }{e}, r)
	return first + rest, err
}

func (e *Excerpt) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	gap := ""
	if cut := e.total - int64(len(e.head)+len(e.tail)); cut > 0 {
		gap = fmt.Sprintf("\n[… %d bytes left out …]\n", cut)
	}
	return strings.TrimSpace(strings.ToValidUTF8(string(e.head)+gap+string(e.tail), "\uFFFD"))
}
