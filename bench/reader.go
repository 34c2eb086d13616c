package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/project"
	"orch/internal/wire"
)

const readerVerb = "reader"

// What the benchmark can ask of a reader.
const (
	readerTask = wire.Method[wire.None, string]("task")
	readerRead = wire.Method[api.InboxRequest, reading]("read")
	readerRun  = wire.Method[[]string, reply]("run")   // orch's arguments
	readerCall = wire.Method[[2]string, reply]("call") // an MCP tool, and its arguments
)

// A reading is a worker's call for its mail, timed in the worker.
type reading struct {
	api.Delivery
	Began, Ended time.Time
}

// A reply is what a worker got, and how long that took.
type reply struct {
	Text string
	Took time.Duration
}

// serveReader is this program as a worker. It reads its inbox, or does more, when it is told to.
func serveReader(socket string) error {
	conn, err := project.Dial(socket)
	if err != nil {
		return err
	}
	c := client.New(context.Background(), ".", os.Environ(), api.Worker)
	mux := wire.Mux{}
	readerTask.Handle(mux, func(context.Context, wire.None) (string, error) { return os.Getenv("ORCH_TASK"), nil })
	readerRead.Handle(mux, func(ctx context.Context, req api.InboxRequest) (r reading, err error) {
		r.Began = time.Now()
		r.Delivery, err = client.Call(ctx, c, api.ReadInbox, "", req)
		r.Ended = time.Now()
		return r, err
	})
	readerRun.Handle(mux, func(ctx context.Context, args []string) (reply, error) {
		began := time.Now()
		out, err := exec.CommandContext(ctx, "orch", args...).CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%w: %s", err, out)
		}
		return reply{string(out), time.Since(began)}, err
	})
	session := sync.OnceValues(func() (*sdk.ClientSession, error) { return dialMCP(context.Background(), exec.Command("orch", "mcp")) })
	readerCall.Handle(mux, func(ctx context.Context, call [2]string) (reply, error) {
		s, err := session()
		if err != nil {
			return reply{}, err
		}
		o, err := chair{&machine{ctx: ctx}, s}.try(call[0], json.RawMessage(call[1]))
		return reply{o.stdout, o.took}, err
	})
	<-wire.NewPeer(conn, mux).Done()
	return nil
}

// A reader is a running worker with an inbox.
type reader struct {
	*machine
	peer    *wire.Peer
	session string
	unacked string
}

// withReaders keeps n workers running while use does.
func (r repo) withReaders(n int, use func([]*reader)) {
	var run string
	r.startReaders(n, func(command string) {
		run = decode[api.Begun](r.orch("run", "--detach", "--json", r.writePlan(n, n, command).path)).Run
	}, use)
	r.awaitRestOf(run)
}

// startReaders has start give the command to n workers, which end once use has.
func (r repo) startReaders(n int, start func(command string), use func([]*reader)) {
	socket := filepath.Join(r.shared(), r.name("socket"))
	listener, err := project.Listen(socket)
	if err != nil {
		r.fail(err)
		return
	}
	defer listener.Close()
	defer context.AfterFunc(r.ctx, func() { listener.Close() })()
	r.check(listener.SetDeadline(time.Now().Add(patience)))
	start(fmt.Sprintf("exec bench %s %s", readerVerb, strconv.Quote(socket)))

	var readers []*reader
	for len(readers) < n && r.ok() {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			w := &reader{machine: r.machine, peer: wire.NewPeer(conn, nil)}
			w.session, err = readerTask.Call(r.ctx, w.peer, wire.None{})
			readers = append(readers, w)
		}
		r.check(err)
	}
	if r.ok() {
		use(readers)
	}
	for _, w := range readers {
		w.peer.Close()
	}
}

func (w *reader) orch(args ...string) outcome {
	got, err := readerRun.Call(w.ctx, w.peer, args)
	return w.outcome("orch "+args[0], got, err)
}

func (w *reader) call(tool, arguments string) outcome {
	got, err := readerCall.Call(w.ctx, w.peer, [2]string{tool, arguments})
	return w.outcome(tool, got, err)
}

func (w *reader) outcome(what string, got reply, err error) outcome {
	w.expect(err == nil, "%s in %s: %v", what, w.session, err)
	return outcome{m: w.machine, line: what, stdout: got.Text, took: got.Took}
}

// next acknowledges the last Delivery, and returns the one after it.
func (w *reader) next(wait time.Duration) reading {
	got, err := readerRead.Call(w.ctx, w.peer, api.InboxRequest{Ack: w.unacked, Wait: api.Duration(wait.String())})
	w.expect(err == nil, "%s cannot read its inbox: %v", w.session, err)
	if w.unacked = ""; got.Delivery.Delivery != nil {
		w.unacked = *got.Delivery.Delivery
	}
	return got
}
