package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"orch/internal/proc"
)

// Child is an agent's process that speaks in frames, one JSON object a line, on stdin and stdout.
type Child struct {
	name    string
	sink    Sink
	process *proc.Process
	stdout  *os.File
	stderr  io.WriteCloser
	excerpt proc.Excerpt // of stderr
	done    chan struct{}

	writing sync.Mutex
	stdin   *os.File

	mu      sync.Mutex
	waiting map[string]chan answer
	unknown map[string]int // how many frames of each sort were recorded
}

type answer struct {
	result json.RawMessage
	err    error
}

// StartChild starts the agent's program with the user's arguments and then args. Call Listen next.
func StartChild(l Launch, args []string, sink Sink) (*Child, error) {
	if err := l.Agent.Find(l.Env); err != nil {
		return nil, err
	}
	theirStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirStdin.Close()
	stdout, theirStdout, err := os.Pipe()
	if err != nil {
		stdin.Close()
		return nil, err
	}
	defer theirStdout.Close()

	c := &Child{
		name: l.Agent.Name, sink: sink, stdin: stdin, stdout: stdout, stderr: Lines(sink, Output),
		done: make(chan struct{}), waiting: map[string]chan answer{}, unknown: map[string]int{},
	}
	c.process, err = proc.Start(proc.Spec{
		Argv: l.Agent.Argv(args...), Dir: l.Dir, Env: l.Env, Sandbox: l.Sandbox,
		Stdin: theirStdin, Stdout: theirStdout, Output: io.MultiWriter(&c.excerpt, c.stderr),
	})
	if err != nil {
		stdin.Close()
		stdout.Close()
		return nil, fmt.Errorf("start agent %s: %w", c.name, err)
	}
	return c, nil
}

// Listen starts passing the child's frames to handle, one at a time. handle must not wait for the child.
func (c *Child) Listen(handle func(frame []byte)) {
	go func() {
		defer close(c.done)
		readFrames(untilExit(c.stdout, c.process.Done()), c.sink, handle)
		<-c.process.Done()
		c.process.Drain()
		c.stderr.Close()
		c.stdout.Close()
		c.stdin.Close()
	}()
}

// Process is the child's process.
func (c *Child) Process() *proc.Process { return c.process }

// Done is closed once the process has ended and all its frames are handled.
func (c *Child) Done() <-chan struct{} { return c.done }

// Stop ends the child, and waits until it is Done.
func (c *Child) Stop() {
	c.stdin.Close()
	c.process.Stop()
	<-c.done
}

// Tell sends a frame without waiting for the child to read it. Frames may overtake one another.
func (c *Child) Tell(frame any) { go c.Write(frame) }

// Write sends a frame. It drops one that the child is no longer there to read: Done tells of that.
func (c *Child) Write(frame any) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = json.NewEncoder(c.stdin).Encode(frame)
}

// Ask sends a frame, and waits for the handler to call Answer with id.
// If the process ends first, the error is an *EndedError.
func (c *Child) Ask(ctx context.Context, id string, frame any) (json.RawMessage, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	answered := make(chan answer, 1)
	c.mu.Lock()
	c.waiting[id] = answered
	c.mu.Unlock()
	defer c.Answer(id, nil, nil) // forgets the id

	c.Tell(frame)
	select {
	case a := <-answered:
		return a.result, a.err
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for agent %s: %w", c.name, ctx.Err())
	case <-c.done:
	}
	select {
	case a := <-answered: // its last words
		return a.result, a.err
	default:
		return nil, &EndedError{Agent: c.name, Exit: c.process.Exit(), Stderr: c.excerpt.String()}
	}
}

// Answer ends the Ask that waits for id, if one does.
func (c *Child) Answer(id string, result json.RawMessage, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answered, ok := c.waiting[id]; ok {
		delete(c.waiting, id)
		answered <- answer{result, err}
	}
}

// AwaitBudget is the checkpoint before a turn's first call. If the budget is spent, it waits for the child to be ended.
func (c *Child) AwaitBudget(ctx context.Context) error {
	if c.sink.Proceed() {
		return nil
	}
	select {
	case <-c.done:
		return &EndedError{Agent: c.name, Exit: c.process.Exit()}
	case <-ctx.Done():
		return fmt.Errorf("wait for a budget: %w", ctx.Err())
	}
}

// Bounds on the unknown frames that one process adds to a transcript.
const (
	maxUnknownSorts = 50
	maxUnknownEach  = 3
	maxUnknownBytes = 2 << 10
)

// UnknownFrame begins the note that holds a frame which its driver does not know.
const UnknownFrame = "a message that orch does not know: "

// Unknown keeps such a frame in the transcript, if it is among the first of its sort.
func (c *Child) Unknown(sort string, frame []byte) {
	sort = sort[:min(len(sort), 200)]
	c.mu.Lock()
	seen := c.unknown[sort]
	keep := seen < maxUnknownEach && (seen > 0 || len(c.unknown) < maxUnknownSorts)
	if keep {
		c.unknown[sort]++
	}
	c.mu.Unlock()
	if !keep {
		return
	}
	text := strings.ToValidUTF8(string(frame[:min(len(frame), maxUnknownBytes)]), "")
	if len(frame) > maxUnknownBytes {
		text += fmt.Sprintf("… (%d bytes)", len(frame))
	}
	c.sink.Record(Note, UnknownFrame+text)
}

// EndedError says that an agent's process ended while orch waited for its answer.
type EndedError struct {
	Agent  string
	Exit   proc.Exit
	Stderr string
}

func (e *EndedError) Error() string {
	message := fmt.Sprintf("agent %s ended before it answered (%s)", e.Agent, e.Exit)
	if e.Stderr != "" {
		message += ": " + e.Stderr
	}
	return message
}
