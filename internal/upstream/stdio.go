package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"orch/internal/proc"
)

// exitWait is how long a server has to exit by itself, and its output to arrive once it has.
const exitWait = 500 * time.Millisecond

// stdioLink speaks to a child process, one message to a line.
type stdioLink struct {
	session       *session
	process       *proc.Process
	cut           func()
	stdin, stdout *os.File
	stderr        proc.Excerpt

	writing sync.Mutex
	waiting sync.Map // a chan *jsonrpc.Response for each jsonrpc.ID
	lost    chan struct{}
	cause   error // set before lost is closed
}

func startStdio(s *session, server Server, env proc.Env) (link, error) {
	for name, value := range server.Env {
		env = env.With(name + "=" + s.secrets.fill(value))
	}
	path, err := env.LookPath(server.Command)
	if err != nil {
		return nil, server.misconfigured("cannot run its command: %v", err).Then("install it, or give its full path as `tools.%s.command`", server.Name)
	}
	if info, err := os.Stat(server.Dir); err != nil || !info.IsDir() {
		return nil, server.misconfigured("its `dir`, %q, is not a folder", server.Dir)
	}
	argv := []string{path}
	for _, arg := range server.Args {
		argv = append(argv, s.secrets.fill(arg))
	}
	l := &stdioLink{session: s, lost: make(chan struct{})}
	if err := l.start(proc.Spec{Argv: argv, Dir: server.Dir, Env: env}); err != nil {
		l.stdin.Close()
		l.stdout.Close()
		return nil, server.misconfigured("cannot start it: %s", s.secrets.mask(err.Error()))
	}
	go func() {
		l.cause = l.read()
		s.end()
		close(l.lost)
	}()
	go func() {
		<-l.process.Done()
		s.retire()
		_ = l.stdout.SetReadDeadline(time.Now().Add(exitWait)) // a child of its may hold the pipe
	}()
	return l, nil
}

func (l *stdioLink) start(spec proc.Spec) (err error) {
	var in, out *os.File
	if in, l.stdin, err = os.Pipe(); err != nil {
		return err
	}
	defer in.Close()
	if l.stdout, out, err = os.Pipe(); err != nil {
		return err
	}
	defer out.Close()
	spec.Stdin, spec.Stdout, spec.Output = in, out, &l.stderr
	l.process, l.cut, err = proc.StartTethered(spec)
	return err
}

// read hands out messages, and returns why there are no more.
func (l *stdioLink) read() error {
	lines := bufio.NewScanner(l.stdout)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		message, err := jsonrpc.DecodeMessage(bytes.Clone(lines.Bytes()))
		if err != nil && bytes.Contains(lines.Bytes(), []byte(`"jsonrpc"`)) {
			return errors.New("it sent a message that is not valid JSON-RPC") // which may have been any call's answer
		}
		switch message := message.(type) {
		case *jsonrpc.Response:
			if waiter, ok := l.waiting.LoadAndDelete(message.ID); ok {
				waiter.(chan *jsonrpc.Response) <- message
			}
		case *jsonrpc.Request:
			if answer := l.session.hear(message); answer != nil {
				go func() { _, _ = l.send(answer) }() // it may not read until it has written more
			}
		default: // some servers log to stdout
			_, _ = fmt.Fprintf(&l.stderr, "%s\n", lines.Bytes())
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLarge
	}
	l.session.retire()
	if proc.Within(exitWait, l.process.Done()) {
		return fmt.Errorf("it ended (%s)", l.process.Exit())
	}
	return errors.New("it closed its output")
}

func (l *stdioLink) send(message jsonrpc.Message) (*jsonrpc.Response, error) {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return nil, unsentError{err}
	}
	answer := make(chan *jsonrpc.Response, 1)
	id, isCall := callID(message)
	if isCall {
		l.waiting.Store(id, answer)
		defer l.waiting.Delete(id)
	}
	l.writing.Lock()
	n, err := l.stdin.Write(append(data, '\n'))
	l.writing.Unlock()
	if err != nil {
		if err = errors.New("it closed its input"); proc.Within(exitWait, l.lost) {
			err = l.cause
		}
		if n == 0 {
			err = unsentError{err}
		}
	}
	if err != nil || !isCall {
		return nil, err
	}
	select {
	case response := <-answer:
		return response, nil
	case <-l.lost:
		if len(answer) > 0 {
			return <-answer, nil
		}
		return nil, l.cause
	}
}

func (l *stdioLink) agreed(string, bool) {}

func (l *stdioLink) lastWords() string {
	if proc.Within(0, l.process.Done()) {
		l.process.Drain()
	}
	return l.stderr.String()
}

// close follows MCP's order: the end of input, SIGTERM, SIGKILL.
func (l *stdioLink) close() {
	l.stdin.Close()
	proc.Within(exitWait, l.process.Done())
	l.process.Stop()
	l.process.EndGroup()
	l.cut()
	<-l.lost
	l.stdout.Close()
}
