package keeper

import (
	"errors"

	"orch/internal/agent"
	"orch/internal/proc"
	"orch/internal/wire"
)

// maxNotices bounds what one keeper tells the hub of refusals, so that a looping agent does not fill the store.
const maxNotices = 200

// notice puts something in the transcript, and tells the hub without waiting for it.
func (k *keeper) notice(n Notice) {
	k.worker.transcript.Record(agent.Note, n.Text)
	if k.notices.Add(1) > maxNotices && !n.Urgent {
		return
	}
	k.telling.Go(func() {
		for {
			peer, err := k.link(k.life)
			if err == nil {
				_, err = Tell.Call(k.life, peer, n)
			}
			if !errors.Is(err, wire.ErrClosed) {
				return
			}
		}
	})
}

// awaitNotices gives the hub a moment to hear what it has been told.
func (k *keeper) awaitNotices() {
	told := make(chan struct{})
	go func() {
		k.telling.Wait()
		close(told)
	}()
	proc.Within(answerPatience/5, told)
}

// denied is told what failed for the agent, and puts on record what of it the sandbox caused.
func (k *keeper) denied(output string) {
	w := k.worker
	w.mu.Lock()
	confined := w.confined
	w.mu.Unlock()
	advice := confined.explain(output)
	if advice == "" {
		return
	}
	w.mu.Lock()
	news := advice != w.denial
	w.denial = advice
	w.mu.Unlock()
	if news {
		k.notice(Notice{Text: advice})
	}
}
