package acp

import (
	"context"
	"encoding/json"
	"errors"

	"orch/internal/agent"
)

const drainMethod = "craft/drainMidTurnQueue"

// Steer uses the agent's own addition to the protocol, if it has one.
func (s *session) Steer(ctx context.Context, text string) error {
	s.mu.Lock()
	t := s.turn
	running := t != nil && !t.interrupted
	s.mu.Unlock()
	switch {
	case s.profile.Mail == NoMail:
		return errors.New("the agent takes mail only between turns")
	case !running:
		return agent.ErrNoTurn
	case s.profile.Mail == Pushed:
		var answer struct{ Steered bool }
		err := s.call(ctx, "session/steer", turnParams{SessionID: s.id, Steer: blocks(text)}, &answer)
		if err == nil && !answer.Steered {
			return agent.ErrNoTurn
		}
		return err
	}
	select {
	case t.mail <- text:
		return nil
	case <-t.ended:
	case <-s.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	return agent.ErrNoTurn
}

// onDrain hands over the mail that waits. The agent calls its model next, so the answer also waits for the budget.
func (s *session) onDrain(id json.RawMessage) {
	t := s.turn
	go func() {
		allowed := t == nil || s.sink.Proceed()
		s.mu.Lock()
		defer s.mu.Unlock()
		answer := struct {
			Messages []string `json:"messages"`
			Queued   bool     `json:"hasQueuedPrompt"`
		}{Messages: []string{}}
		switch {
		case t == nil || s.turn != t || t.cancelled || len(t.refusals) > 0:
		case !allowed:
			s.interrupt(t)
		default:
			select {
			case text := <-t.mail:
				answer.Messages = append(answer.Messages, text)
			default:
			}
		}
		s.post(outgoing{ID: id, Result: answer})
	}()
}
