package main

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/work"
)

const (
	sendLimit = 6                    // starts of git
	wakeLimit = 5 * time.Millisecond // beyond one sync
	pileLimit = 1.25                 // times the first tenth, which leaves room for a machine's drift

	senders  = 4
	perTenth = 100 // messages for each inbox: two full Deliveries
)

// mail times the way of a message, and checks that a great many all arrive.
func mail(m *machine) table {
	inboxes := m.pick(100, 5)
	t := ratioTable("Mail", fmt.Sprintf("Each message goes to a running worker, which reads through its keeper. "+
		"The floor of a send is one start of git. A wake-up lasts from the start of the send until the waiting worker has the message, "+
		"and its floor is one write and fsync; by `msg` it includes the start of that process, which the first row bounds. "+
		"In the pile, %d senders write to %d inboxes. After each tenth every worker acknowledges "+
		"and reads one Delivery, which is half of what came, so read and unread mail both grow. Its floor is the first tenth. "+
		"Then the rest is read; a message that is lost, doubled or out of its sender's order ends the run.", senders, inboxes))

	r := m.smallRepo()
	r.withReaders(1, func(readers []*reader) {
		r.asChair(func(c chair) { r.timeMessages(&t, c, readers[0]) })
	})

	r = m.smallRepo()
	r.withReaders(inboxes, func(readers []*reader) {
		sends, reads := r.pileUp(readers)
		total := 10 * perTenth * inboxes
		t.addRatio(fmt.Sprintf("A send, in the last tenth of %d", total), sends, pileLimit)
		t.addRatio(fmt.Sprintf("An ack and a read, in the last tenth of %d", total), reads, pileLimit)
	})
	return t
}

func (r repo) timeMessages(t *table, c chair, w *reader) {
	ways := []struct {
		name string
		live bool // no process has to start
		send func(text string) outcome
	}{
		{"`msg`", false, func(text string) outcome { return r.orch("msg", "--to", w.session, text) }},
		{"`msg_send` on a live `orch mcp`", true, func(text string) outcome {
			return c.call(api.SendMessage.Name, api.MessageRequest{To: w.session, Text: text})
		}},
	}
	expectOnly := func(got reading, text string) {
		r.expect(len(got.Messages) == 1 && got.Messages[0].Text == text, "%s was sent %q, and read %v", w.session, text, got.Messages)
	}
	n := r.pick(101, 5)
	for _, way := range ways {
		send := func() time.Duration {
			text := r.name("note")
			took := way.send(text).saying(string(work.Queued))
			expectOnly(w.next(0), text)
			return took
		}
		t.addRatio(way.name, r.compare(n, nil, send, r.gitStart), sendLimit)
	}

	diskSync, done := r.syncer()
	defer done()
	for _, way := range ways {
		wake := func() time.Duration {
			woken := make(chan reading)
			go func() { woken <- w.next(patience) }()
			r.pause(20 * time.Millisecond) // for the wait to reach the hub
			text := r.name("note")
			began := way.send(text).began
			got := <-woken
			expectOnly(got, text)
			return got.Ended.Sub(began)
		}
		got := r.compare(n, nil, wake, diskSync)
		target, verdict := "", ""
		if way.live {
			target, verdict = fmt.Sprintf("at most %d ms more", wakeLimit.Milliseconds()), met(got.orch-got.floor <= wakeLimit)
		}
		t.add("Wake-up by "+way.name, strconv.Itoa(n), millis(got.orch), millis(got.floor), "", target, verdict)
	}
}

// A tally counts what one inbox has had from each sender.
type tally [senders]int

// numbered is the text of a sender's nth message to a worker.
const numbered = "For %s from sender %d, number %d"

// pileUp sends ten tenths, and compares the last with the first.
func (r repo) pileUp(readers []*reader) (sends, reads comparison) {
	tallies := make([]tally, len(readers))
	var clients [senders]*client.Client
	for i := range clients {
		clients[i] = client.New(r.ctx, r.dir, r.env, api.Operator)
		clients[i].NoStart = true // it would start this program as the hub
	}
	for tenth := 0; tenth < 10 && r.ok(); tenth++ {
		var sent [senders][]time.Duration
		var all sync.WaitGroup
		for i, c := range clients {
			all.Go(func() { sent[i] = r.sendTenth(c, i, tenth, readers) })
		}
		all.Wait()

		var read []time.Duration
		for i, w := range readers {
			got := w.next(0)
			r.expect(len(got.Messages) == perTenth/2, "%s got a Delivery of %d messages", w.session, len(got.Messages))
			w.count(got, &tallies[i])
			read = append(read, got.Ended.Sub(got.Began))
		}
		sends.samples, sends.orch = perTenth*len(readers), median(slices.Concat(sent[:]...))
		reads.samples, reads.orch = len(read), median(read)
		if tenth == 0 {
			sends.floor, reads.floor = sends.orch, reads.orch
		}
	}

	for i, w := range readers {
		for r.ok() && w.unacked != "" {
			w.count(w.next(0), &tallies[i])
		}
		for sender, got := range tallies[i] {
			r.expect(got == 10*perTenth/senders, "%s read %d messages from sender %d", w.session, got, sender)
		}
	}
	return sends, reads
}

func (m *machine) sendTenth(c *client.Client, sender, tenth int, readers []*reader) (times []time.Duration) {
	const share = perTenth / senders
	for n := tenth * share; n < (tenth+1)*share && m.ok(); n++ {
		for _, w := range readers {
			req := api.MessageRequest{To: w.session, Text: fmt.Sprintf(numbered, w.session, sender, n)}
			began := time.Now()
			_, err := client.Call(m.ctx, c, api.SendMessage, "", req)
			times = append(times, time.Since(began))
			m.check(err)
		}
	}
	return times
}

// count fails unless each message is the very next from its sender to this worker.
func (w *reader) count(got reading, had *tally) {
	for _, message := range got.Messages {
		due := false
		for sender, n := range had {
			if message.Text == fmt.Sprintf(numbered, w.session, sender, n) {
				had[sender]++
				due = true
			}
		}
		w.expect(due, "%s read %q, when its senders' next numbers were %v", w.session, message.Text, *had)
	}
}
