package acp

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/google/uuid"

	"orch/internal/agent"
	"orch/internal/proc"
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
		return s.push(ctx, t, text)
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

// push waits for the agent to echo the text, since it drops what it has only accepted if the turn fails or is cancelled.
func (s *session) push(ctx context.Context, t *turn, text string) error {
	echoed := make(chan struct{})
	s.mu.Lock()
	t.echoed = echoed
	s.mu.Unlock()
	for {
		var answer struct{ Steered bool }
		if err := s.call(ctx, "session/steer", turnParams{SessionID: s.id, Steer: blocks(text), MessageID: uuid.NewString()}, &answer); err != nil {
			return err
		}
		if answer.Steered {
			break
		}
		if proc.Within(200*time.Millisecond, t.ended) { // it refuses until it has begun on the prompt, and no frame says when that is
			return agent.ErrNoTurn
		}
	}
	select {
	case <-echoed:
	case <-t.ended:
	case <-s.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if proc.Within(0, echoed) {
		return nil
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
		s.post(agent.Outgoing{ID: id, Result: answer})
	}()
}
