package keeper

import (
	"context"
	"errors"
	"strings"

	"orch/internal/agent"
	"orch/internal/work"
)

// unsent joins the letters that the agent has not had, and returns the id of the last.
func (w *worker) unsent(letters []Letter) (text string, last work.MessageID) {
	var texts []string
	last = w.status().Mail
	for _, l := range letters {
		if l.ID > last {
			texts, last = append(texts, l.Text), l.ID
		}
	}
	return strings.Join(texts, "\n"), last
}

func (w *worker) sent(last work.MessageID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.known.Mail = max(w.known.Mail, last)
}

// steer goes on waiting if the hub dies, so that the next one does not send the same mail twice.
func (k *keeper) steer(_ context.Context, letters []Letter) (work.MessageID, error) {
	w := k.worker
	w.steering.Lock()
	defer w.steering.Unlock()
	text, last := w.unsent(letters)
	if text == "" {
		return last, nil
	}
	session, _ := w.current()
	steerer, ok := session.(agent.Steerer)
	if !ok {
		return 0, errors.New("no agent is there to take mail")
	}
	if err := steerer.Steer(k.context(), text); err != nil {
		return 0, err
	}
	w.Record(agent.Prompt, text)
	w.sent(last)
	return last, nil
}
