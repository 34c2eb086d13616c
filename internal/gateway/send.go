package gateway

import (
	"encoding/json"
	"fmt"
	"log"
	"sync"
	"time"

	"orch/internal/failpoint"
	"orch/internal/mandate"
	"orch/internal/store"
	"orch/internal/upstream"
	"orch/internal/work"
)

// closePatience is how long a hub that is stopping waits for the calls under way.
const closePatience = 10 * time.Second

// flights counts the calls that may hold a permit.
type flights struct {
	mu      sync.Mutex
	count   int
	closing bool
	ended   sync.WaitGroup
}

func (f *flights) begin() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.closing {
		f.count++
		f.ended.Add(1)
	}
	return !f.closing
}

func (f *flights) end() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.count--
	f.ended.Done()
}

func (f *flights) state() (count int, closing bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.count, f.closing
}

// send is the one place where a call leaves. It outlasts the call's caller and its timeout, since a late answer is evidence.
func (g *Gateway) send(to target, c work.Call, arguments json.RawMessage) {
	defer g.flights.end()
	overdue := time.AfterFunc(to.timeout, func() {
		g.settle(c, mandate.Outcome{State: work.CallUnknown, Text: fmt.Sprintf("Its server gave no answer within %s.", to.timeout)})
	})
	failpoint.CallPermitted.Pass()
	reply := to.conn.Call(c.Tool, arguments)
	overdue.Stop()
	failpoint.CallAnswered.Pass()
	g.settle(c, mandate.Outcome{
		State: map[upstream.Outcome]work.CallState{
			upstream.Executed: work.CallExecuted, upstream.Rejected: work.CallRejected, upstream.NotSent: work.CallNotSent, upstream.Unknown: work.CallUnknown,
		}[reply.Outcome],
		Text: reply.Text, Result: reply.Result,
		// Only a host comes back for it, and an approval is good for one permit.
		Resumable: reply.Outcome == upstream.NotSent && c.Turn != "" && c.Approval == work.ApprovalNone,
	})
}

// settle goes on trying while the store cannot be written, since the outcome is nowhere else.
func (g *Gateway) settle(c work.Call, o mandate.Outcome) {
	for {
		err := g.DB.Write(func(tx *store.Tx) error { return mandate.Settle(tx, c, o) })
		if err == nil {
			return
		}
		log.Printf("cannot record that call %s is %s: %v", c.ID, o.State, err)
		if _, closing := g.flights.state(); closing {
			return
		}
		time.Sleep(time.Second)
	}
}

// Busy reports whether an answer may still come.
func (g *Gateway) Busy() bool {
	count, _ := g.flights.state()
	return count > 0
}

// Close gives the calls under way a moment, and then ends the servers. What has no answer by then is unknown.
func (g *Gateway) Close() {
	g.flights.mu.Lock()
	g.flights.closing = true
	g.flights.mu.Unlock()
	giveUp := time.AfterFunc(closePatience, g.Pool.Close)
	if g.flights.ended.Wait(); giveUp.Stop() {
		g.Pool.Close()
	}
}
