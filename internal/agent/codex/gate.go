package codex

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"orch/internal/agent"
	"orch/internal/work"
)

// The requests in which Codex asks whether a tool may run.
const (
	commandApproval = "item/commandExecution/requestApproval"
	editApproval    = "item/fileChange/requestApproval"
)

// steerPatience bounds how long a decline waits for its reason to be queued.
const steerPatience = 10 * time.Second

type approval struct {
	ThreadID, TurnID, ItemID string
	Command, Cwd             string
}

// onApproval answers for the gate. A decline has no text, so the reason goes
// ahead of it as a steer, which the model reads with the tool's result.
func (s *session) onApproval(m agent.Incoming) {
	var a approval
	agent.Decode(m.Params, &a)
	call, why := s.objection(m.Method, a)
	if why == "" {
		s.Tell(agent.Outgoing{ID: m.ID, Result: json.RawMessage(`{"decision":"accept"}`)})
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), steerPatience)
		defer cancel()
		text := fmt.Sprintf("orch refused %s: %s", call, why)
		_ = s.call(ctx, "turn/steer", turnParams{ThreadID: a.ThreadID, Expected: a.TurnID, Input: []input{{"text", text}}}, nil)
		s.Write(agent.Outgoing{ID: m.ID, Result: json.RawMessage(`{"decision":"decline"}`)})
	}()
}

// objection names the call and says why it may not run. why is "" if it may.
func (s *session) objection(method string, a approval) (call, why string) {
	const unseen = "Codex did not say what it would do. Try it another way."
	switch {
	case s.gate == nil:
		return "", ""
	case method == commandApproval && a.Command == "":
		return "a command", unseen
	case method == commandApproval:
		line := script(a.Command)
		return fmt.Sprintf("`%s`", work.Headline(line, 200)), s.gate.Command(a.Cwd, line)
	case len(s.edits[a.ItemID]) == 0:
		return "a patch", unseen
	}
	for _, path := range s.edits[a.ItemID] {
		if why := s.gate.Edit(a.Cwd, path); why != "" {
			return "a patch, and applied none of it", why
		}
	}
	return "", ""
}

// expectEdit keeps the paths of a file change, since the request to approve it has none.
func (s *session) expectEdit(it item) {
	if paths := it.paths(); len(paths) > 0 {
		if s.edits == nil {
			s.edits = map[string][]string{}
		}
		s.edits[it.ID] = paths
	}
}
