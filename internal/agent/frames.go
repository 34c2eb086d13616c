package agent

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// maxFrame bounds one line of an agent's protocol. It is twice the largest
// request that a model's API takes, images included.
const maxFrame = 64 << 20

// readFrames passes on each line that is a JSON object, and records any other as Output.
func readFrames(r io.Reader, sink Sink, handle func(frame []byte)) {
	stray := Lines(sink, Output)
	defer stray.Close()
	in := bufio.NewReaderSize(r, 64<<10)
	for {
		line, size, err := readLine(in)
		switch frame := bytes.TrimSpace(line); {
		case size > maxFrame:
			sink.Record(Note, fmt.Sprintf("skipped a message of %d bytes from the agent", size))
		case len(frame) == 0:
		case frame[0] == '{' && json.Valid(frame):
			handle(frame)
		default:
			_, _ = stray.Write(line)
		}
		if err != nil {
			return
		}
	}
}

// readLine returns the next line, cut short if it is over maxFrame, and its full size.
func readLine(in *bufio.Reader) (line []byte, size int, err error) {
	for {
		part, err := in.ReadSlice('\n')
		if size += len(part); size <= maxFrame {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, size, err
		}
	}
}

// Decode fills v from a frame. A field of an unexpected type stays zero, so that
// a newer agent's change to one field does not cost the whole frame.
func Decode(frame []byte, v any) { _ = json.Unmarshal(frame, v) }

// untilExit reads a pipe until its writer has ended and all that it wrote is
// read. End-of-file may never come, since descendants inherit the pipe.
func untilExit(pipe *os.File, exited <-chan struct{}) io.Reader {
	go func() {
		<-exited
		_ = pipe.SetReadDeadline(time.Now())
	}()
	return io.MultiReader(untilDeadline{pipe}, io.LimitReader(buffered{pipe}, maxPipe))
}

// maxPipe is the most that a pipe holds. A descendant that keeps writing is cut off there.
const maxPipe = 1 << 20

type untilDeadline struct{ pipe *os.File }

func (r untilDeadline) Read(p []byte) (int, error) {
	n, err := r.pipe.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

// buffered reads what a non-blocking pipe already holds.
type buffered struct{ pipe *os.File }

func (r buffered) Read(p []byte) (n int, err error) {
	raw, err := r.pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	if err != nil || n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}
