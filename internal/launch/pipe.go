package launch

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"orch/internal/proc"
)

// Pipe starts a program, and returns its standard input and output as one stream. The stream
// ends when the program does, with its last complaint as the error. Closing it ends the program.
func Pipe(argv []string, env proc.Env) (io.ReadWriteCloser, error) {
	s := &pipe{}
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	defer stdout.Close()
	s.in, s.out = in, out
	if s.process, err = proc.Start(proc.Spec{Argv: argv, Dir: "/", Env: env, Stdin: stdin, Stdout: stdout, Stderr: &s.complaint}); err != nil {
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	return s, nil
}

type pipe struct {
	in, out   *os.File
	process   *proc.Process
	complaint proc.Excerpt
	closing   sync.Once
}

func (s *pipe) Write(p []byte) (int, error) { return s.in.Write(p) }

func (s *pipe) Read(p []byte) (int, error) {
	n, err := s.out.Read(p)
	if errors.Is(err, io.EOF) && proc.Within(time.Second, s.process.Done()) && s.complaint.String() != "" {
		err = errors.New(s.complaint.String())
	}
	return n, err
}

func (s *pipe) Close() error {
	s.closing.Do(func() {
		s.in.Close()
		s.out.Close()
		go s.process.Stop()
	})
	return nil
}
