package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"orch/internal/api"
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/project"
	"orch/internal/wire"
	"orch/internal/work"
)

const (
	relayVerb = "relay"
	chatter   = 5 * time.Second
)

// standIn is ssh for a farm. Every place is running there, and a relay reaches this program.
const standIn = `#!/bin/sh
case $* in
*'place relay'*) exec bench relay "%s" ;;
*'place state'*) echo 'orch-answer {"phase":"running"}' ;;
*) echo 'orch-answer []' ;;
esac
`

// serveRelay is this program as the far end of one ssh.
func serveRelay(socket string) error {
	conn, err := project.Dial(socket)
	if err != nil {
		return err
	}
	fmt.Println("orch-relay 1 simulated")
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		conn.Close()
	}()
	_, _ = io.Copy(os.Stdout, conn) // either end may go first
	return nil
}

// A farm is a launcher whose keepers are simulated.
type farm struct {
	*machine
	turns chan *simulated // each link on which a turn has been sent
	close func()
}

func (m *machine) newFarm(slots int) *farm {
	socket, config := filepath.Join(m.shared(), "farm"), filepath.Join(m.root, ".config", "orch", "config.yaml")
	before, err := os.ReadFile(config)
	listener, listenErr := project.Listen(socket)
	m.check(errors.Join(err, listenErr, os.WriteFile(filepath.Join(m.bin(), "ssh"), fmt.Appendf(nil, standIn, socket), 0o700),
		os.WriteFile(config, fmt.Appendf(before, "agents: {simulated: {driver: acp, command: none}}\nlaunchers: {farm: {ssh: {hosts: {farm: %d}}}}\n", slots), 0o600)))
	f := &farm{machine: m, turns: make(chan *simulated, slots), close: func() {}}
	if m.ok() {
		f.close = func() { listener.Close() }
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				f.simulate(conn)
			}
		}()
	}
	return f
}

func (f *farm) awaitTurns(n int) (keepers []*simulated) {
	for len(keepers) < n && f.ok() {
		select {
		case k := <-f.turns:
			keepers = append(keepers, k)
		case <-time.After(patience):
			f.expect(false, "only %d of %d workers have their turn", len(keepers), n)
		case <-f.ctx.Done():
		}
	}
	return keepers
}

// simulated is a keeper whose agent never ends its turn.
type simulated struct {
	peer    *wire.Peer
	session string
	attempt int64
	mail    chan string
	said    atomic.Bool // a line is waiting to be copied
}

func answer[Res any](mux wire.Mux, method string, res Res) {
	wire.Method[json.RawMessage, Res](method).Handle(mux, func(context.Context, json.RawMessage) (Res, error) { return res, nil })
}

func after(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *farm) simulate(conn net.Conn) {
	k, mux, linked := &simulated{mail: make(chan string, senders)}, wire.Mux{}, make(chan struct{})
	wire.Method[struct{ Spec keeper.Spec }, wire.None]("join").Handle(mux, func(_ context.Context, j struct{ Spec keeper.Spec }) (wire.None, error) {
		k.session = j.Spec.Session
		return wire.None{}, nil
	})
	answer(mux, "ping", wire.None{})
	answer(mux, "want", struct{ Enough bool }{true})
	answer(mux, "prepare", keeper.Prepared{})
	answer(mux, string(keeper.Touched), []git.Change{})
	keeper.Send.Handle(mux, func(_ context.Context, t keeper.Turn) (keeper.Status, error) {
		k.attempt = t.Attempt
		f.turns <- k
		return keeper.Status{}, nil
	})
	keeper.Wait.Handle(mux, func(ctx context.Context, _ wire.None) (keeper.TurnEnd, error) {
		<-ctx.Done()
		return keeper.TurnEnd{}, ctx.Err()
	})
	keeper.Observe.Handle(mux, func(ctx context.Context, o keeper.Observation) (work.Signs, error) {
		return work.Signs{Since: time.Now(), Progress: o.Progress + 1}, after(ctx, o.After)
	})
	keeper.Steer.Handle(mux, func(_ context.Context, letters []keeper.Letter) (work.MessageID, error) {
		for _, l := range letters {
			k.mail <- l.Text
		}
		return letters[len(letters)-1].ID, nil
	})
	phase := mathrand.N(chatter)
	wire.Method[int64, wire.None]("tail").Handle(mux, func(ctx context.Context, _ int64) (wire.None, error) {
		defer k.said.Store(true)
		return wire.None{}, after(ctx, chatter-(time.Duration(time.Now().UnixNano())+phase)%chatter)
	})
	wire.Method[int64, []byte]("stretch").Handle(mux, func(_ context.Context, cursor int64) ([]byte, error) {
		if !k.said.Swap(false) {
			return nil, nil
		}
		return fmt.Appendf(nil, `{"at":%q,"kind":"text","text":"Still at work, after %d bytes"}`+"\n", time.Now().Format(time.RFC3339), cursor), nil
	})
	k.peer = wire.NewPeer(conn, mux.After(linked))
	close(linked)
}

// expectMail fails unless the very next letter has the text.
func (k *simulated) expectMail(ctx context.Context, text string) error {
	select {
	case got := <-k.mail:
		if !strings.Contains(got, text) {
			return fmt.Errorf("%s was sent %q, and got %q", k.session, text, got)
		}
		return nil
	case <-time.After(patience):
		return fmt.Errorf("%s never got %q", k.session, text)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sendMail writes to the Chair, as the keeper would for its worker.
func (k *simulated) sendMail(ctx context.Context, text string) error {
	args, err := json.Marshal(api.MessageRequest{Text: text})
	if err != nil {
		return err
	}
	call, err := json.Marshal(api.Call{Op: api.SendMessage.Name, Args: args, Request: rand.Text(), Version: api.ThisVersion()})
	if err == nil {
		_, err = keeper.Forward.Call(ctx, k.peer, keeper.Forwarded{Attempt: k.attempt, Call: call})
	}
	return err
}
