package agents

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Model plays scripts to the agents, and remembers what they sent.
type Model struct {
	url string

	mu            sync.Mutex
	scripts       []script
	conversations []*conversation
	replies       int
	reset         time.Time     // of the latest Limit
	changed       chan struct{} // closed and replaced at each request
}

type script struct {
	marker string
	steps  []Step
}

// Conversation is what an agent sent in the latest request of one conversation.
type Conversation struct {
	ID       string    // the agent's own, if it sends one
	Requests int       // so far, this one included
	At       time.Time // when it came
	Model    string    // as asked for
	System   string    // system and developer text
	Tools    []string  // offered; orch's read mcp__orch__NAME
	User     []string  // each piece of user text in order, with any that the agent adds
	Results  []string  // of tools, in order

	prefix   string // the agent's for orch's tools
	answered bool   // it holds a reply
}

// Count returns how many pieces of user text contain text.
func (c Conversation) Count(text string) int {
	n := 0
	for _, piece := range c.User {
		if strings.Contains(piece, text) {
			n++
		}
	}
	return n
}

// Told returns all the text that the model was given, other than by tools.
func (c Conversation) Told() string { return c.System + strings.Join(c.User, "\n") }

type conversation struct {
	Conversation
	marker string
	steps  []Step // still to play
	last   Step
}

// NewModel serves a model on loopback until the test ends.
func NewModel(t testing.TB) *Model {
	m := &Model{changed: make(chan struct{})}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", m.handler(t, messagesAPI{}))
	mux.Handle("POST /v1/responses", m.handler(t, responsesAPI{}))
	mux.Handle("POST /v1/chat/completions", m.handler(t, completionsAPI{}))
	mux.Handle("POST /v1beta/models/{call}", m.handler(t, generateAPI{}))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

// Script gives steps to each conversation whose first prompt contains marker. They carry on
// across turns and resumes, and after the last the model says "done". If several
// markers match, the script added last wins. A conversation with no script fails the test.
func (m *Model) Script(marker string, steps ...Step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scripts = append(m.scripts, script{marker, steps})
}

// Conversations returns those that took the marker's script, oldest first.
func (m *Model) Conversations(marker string) []Conversation {
	m.mu.Lock()
	defer m.mu.Unlock()
	var found []Conversation
	for _, c := range m.conversations {
		if c.marker == marker {
			found = append(found, c.Conversation)
		}
	}
	return found
}

// Await returns the marker's latest conversation once it has asked for that many steps.
func (m *Model) Await(t testing.TB, marker string, requests int) Conversation {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		m.mu.Lock()
		changed := m.changed
		m.mu.Unlock()
		if all := m.Conversations(marker); len(all) > 0 && all[len(all)-1].Requests >= requests {
			return all[len(all)-1]
		}
		select {
		case <-changed:
		case <-ctx.Done():
			t.Fatalf("the conversation marked %q did not make %d requests", marker, requests)
		}
	}
}

// Requests is how many the model has had, in all conversations and for the agents' own errands.
func (m *Model) Requests() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.replies
}

// Reset is the time that the latest Limit gave.
func (m *Model) Reset() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.reset
}

func (m *Model) handler(t testing.TB, format api) http.HandlerFunc {
	testEnded := t.Context().Done()
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the agent was ended
		}
		sent, err := format.parse(r, body)
		var step Step
		var id string
		if err == nil {
			step, id, err = m.next(sent)
		}
		if err != nil {
			t.Errorf("scripted model: %v", err)
			step = Fail(http.StatusBadRequest)
		}
		if step.after != nil {
			select {
			case <-step.after:
			case <-r.Context().Done():
			case <-testEnded:
			}
		}
		switch step.action {
		case hang:
			select {
			case <-r.Context().Done():
			case <-testEnded:
			}
		case limit:
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("X-Should-Retry", "false")
			format.limit(w, m.Reset().Unix())
		case overflow:
			tooLong(w, format)
		case fail:
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("X-Should-Retry", "false")
			w.WriteHeader(step.status)
			fmt.Fprintf(w, `{"type":"error","error":{"type":"api_error","message":%s}}`, quote(FailureText))
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			if step.used > 0 {
				format.quota(w.Header(), step.used, time.Now().Add(48*time.Hour).Unix())
			}
			format.reply(w, id, sent, step)
		}
	}
}

// next records a request, and returns the step that answers it with an id for the reply.
func (m *Model) next(sent Conversation) (Step, string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replies++
	id := fmt.Sprint(m.replies)
	if len(sent.Tools) == 0 {
		return Say("done"), id, nil // the agent's own errand, such as a title
	}
	c, err := m.find(sent)
	if err != nil {
		return Step{}, "", err
	}
	if retry := (c.last.action == fail || c.last.action == limit) && slices.Equal(sent.User, c.User); retry {
		return c.last, id, nil
	}
	sent.Requests, sent.At = c.Requests+1, time.Now()
	c.Conversation, c.last = sent, Say("done")
	if len(c.steps) > 0 {
		c.last, c.steps = c.steps[0], c.steps[1:]
	}
	if c.last.pick != nil {
		c.last = c.last.pick(sent)
	}
	if c.last.action == limit {
		m.reset = sent.At.Add(c.last.reset).Truncate(time.Second)
	}
	close(m.changed)
	m.changed = make(chan struct{})
	return c.last, id, nil
}

func (m *Model) find(sent Conversation) (*conversation, error) {
	for _, c := range slices.Backward(m.conversations) {
		if c.ID == sent.ID && (sent.ID != "" || c.goesOnIn(sent)) {
			return c, nil
		}
	}
	for _, s := range slices.Backward(m.scripts) {
		if sent.Count(s.marker) > 0 {
			c := &conversation{marker: s.marker, steps: s.steps}
			m.conversations = append(m.conversations, c)
			return c, nil
		}
	}
	return nil, fmt.Errorf("no script has a marker in %.2000q", sent.User)
}

// goesOnIn is for an agent that sends no id. A request that holds just a first prompt begins
// another conversation, unless that prompt is this one's with more after it.
func (c *conversation) goesOnIn(sent Conversation) bool {
	return sent.Count(c.marker) > 0 && (sent.answered || len(sent.User) > 1 || strings.HasPrefix(sent.User[0], c.User[0]+"\n"))
}
