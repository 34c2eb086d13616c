package claude

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"orch/internal/agent"
)

// Mail rides on the hooks that follow a tool, since a second prompt could start a turn of its own.
// Claude Code moves a hook's text to a file if it is over 10,000 characters, so several hooks share it.
const (
	mailHooks = 8
	maxPart   = 9_900
)

func mailHookIDs() []string {
	ids := make([]string, mailHooks)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	return ids
}

// A letter is text that waits for a tool to end.
type letter struct {
	text  string
	taken chan error
}

// A mailbox holds the running turn's letters.
type mailbox struct {
	mu      sync.Mutex
	open    bool
	waiting []*letter
}

func (s *session) Steer(ctx context.Context, text string) error {
	l := &letter{text: text, taken: make(chan error, 1)}
	if !s.mail.add(l) {
		return agent.ErrNoTurn
	}
	err := agent.ErrNoTurn
	select {
	case err := <-l.taken:
		return err
	case <-s.Done():
	case <-ctx.Done():
		err = ctx.Err()
	}
	if s.mail.withdraw(l) {
		return err
	}
	return <-l.taken
}

func (m *mailbox) add(l *letter) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open {
		m.waiting = append(m.waiting, l)
	}
	return m.open
}

func (m *mailbox) withdraw(l *letter) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.Index(m.waiting, l)
	if i >= 0 {
		m.waiting = slices.Delete(m.waiting, i, i+1)
	}
	return i >= 0
}

// setOpen follows the turn. Letters that wait when it ends are returned to their senders.
func (m *mailbox) setOpen(open bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open = open; !open {
		m.settle(agent.ErrNoTurn)
	}
}

// take returns the text of all that waits.
func (m *mailbox) take() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	texts := make([]string, len(m.waiting))
	for i, l := range m.waiting {
		texts[i] = l.text
	}
	m.settle(nil)
	return strings.Join(texts, "\n")
}

func (m *mailbox) settle(err error) {
	for _, l := range m.waiting {
		l.taken <- err
	}
	m.waiting = nil
}

// afterTool answers one of the mail hooks. The first to fire for a tool takes the mail for all of them.
func (s *session) afterTool(call toolCall) json.RawMessage {
	parts, ok := s.parts[call.ID]
	if !ok {
		parts = make([]string, mailHooks)
		if !call.Interrupted {
			copy(parts, split(s.mail.take()))
		}
	}
	if s.parts[call.ID] = parts[1:]; len(parts) == 1 {
		delete(s.parts, call.ID)
	}
	if parts[0] == "" {
		return json.RawMessage("{}")
	}
	return hookOutput{Event: call.Event, Context: parts[0]}.encode()
}

// split cuts text into at most mailHooks parts, between lines where it can.
// The last takes whatever is left, and the agent may have to read that from a file.
func split(text string) []string {
	var parts []string
	for len(text) > maxPart && len(parts) < mailHooks-1 {
		cut := strings.LastIndexByte(text[:maxPart], '\n') + 1
		if cut < maxPart/2 {
			for cut = maxPart; cut > maxPart-utf8.UTFMax && !utf8.RuneStart(text[cut]); {
				cut--
			}
		}
		parts, text = append(parts, text[:cut]), text[cut:]
	}
	if parts = append(parts, text); len(parts) > 1 {
		for i, part := range parts {
			parts[i] = fmt.Sprintf("(part %d of %d, which continue one another)\n%s", i+1, len(parts), part)
		}
	}
	return parts
}
