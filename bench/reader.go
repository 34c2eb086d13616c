package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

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
)

// A reading is a worker's call for its mail, timed in the worker.
type reading struct {
	api.Delivery
	Began, Ended time.Time
}

// serveReader is this program as a worker. It reads its inbox, through its keeper, when it is told to.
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
	socket := filepath.Join(r.shared(), r.name("socket"))
	listener, err := project.Listen(socket)
	if err != nil {
		r.fail(err)
		return
	}
	defer listener.Close()
	defer context.AfterFunc(r.ctx, func() { listener.Close() })()
	r.check(listener.SetDeadline(time.Now().Add(patience)))
	r.orch("run", "--detach", r.writePlan(n, n, fmt.Sprintf("exec bench %s %s", readerVerb, strconv.Quote(socket))).path)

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
	r.awaitRest()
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
