package claude

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"orch/internal/agent"
)

func (s *session) onMessage(role string, frame []byte) {
	var f struct {
		Session string `json:"session_id"`
		Parent  string `json:"parent_tool_use_id"`
		Error   string
		Message struct {
			Model   string
			Content []struct {
				Type, Text, Name string
				Input            json.RawMessage
				Content          agent.Content
				IsError          bool `json:"is_error"`
			}
		}
	}
	agent.Decode(frame, &f)
	if role == "assistant" && f.Message.Model != "<synthetic>" { // which is Claude Code's own word of an error
		s.witness.Saw(agent.Identity{Conversation: f.Session, Model: f.Message.Model, Parent: f.Parent})
	}
	if role == "assistant" {
		s.cut = f.Error == "max_output_tokens"
	}
	for _, block := range f.Message.Content {
		switch {
		case block.Type == "text" && role == "assistant":
			s.sink.Record(agent.Text, block.Text)
		case block.Type == "tool_use":
			s.sink.Record(agent.Tool, block.Name+": "+subject(block.Name, block.Input))
			if block.Name == "Edit" || block.Name == "Write" {
				agent.RecordEditCall(s.sink, block.Input)
			}
		case block.Type == "tool_result":
			s.sink.Record(agent.Outcome(block.IsError), string(block.Content))
		}
	}
}

// subject is what a reader most wants to know of a call.
func subject(tool string, input json.RawMessage) string {
	var in toolInput
	if !strings.HasPrefix(tool, "mcp__") {
		agent.Decode(input, &in)
	}
	return cmp.Or(in.Command, in.FilePath, in.NotebookPath, string(input))
}

func (s *session) onSystem(frame []byte) {
	var f struct {
		Subtype, Error, Content string
		Attempt                 int
		MaxRetries              int `json:"max_retries"`
	}
	agent.Decode(frame, &f)
	switch f.Subtype {
	case "api_retry":
		s.sink.Record(agent.Note, fmt.Sprintf("retry %d of %d: %s", f.Attempt, f.MaxRetries, f.Error))
	case "compact_boundary":
		s.sink.Record(agent.Note, "the conversation was compacted")
	case "model_fallback":
		s.sink.Record(agent.Note, f.Content)
	case "init", "status", "notification", "hook_started", "hook_progress", "hook_response", "task_started", "task_progress", "task_updated",
		"task_notification", "session_state_changed", "files_persisted", "thinking_tokens", "permission_denied", "commands_changed":
	default:
		s.Unknown("system "+f.Subtype, frame)
	}
}

// planLimit is the state of a subscription's limit. Claude Code tells of it only when it changes.
type planLimit struct {
	Status   string
	ResetsAt int64
	Windows  map[string]struct {
		Utilization float64 // 1 is full
		ResetsAt    int64
	} `json:"unifiedWindows"`
}

func (s *session) onLimit(frame []byte) {
	var f struct {
		Info planLimit `json:"rate_limit_info"`
	}
	agent.Decode(frame, &f)
	s.limit = f.Info
	var windows []agent.Window
	for _, w := range f.Info.Windows {
		windows = append(windows, agent.Window{UsedPercent: 100 * w.Utilization, ResetsAt: w.ResetsAt})
	}
	agent.TellQuota(s.sink, windows...)
}

// result is the frame that ends a turn.
type result struct {
	Subtype, Result string
	Errors          []string
	IsError         bool   `json:"is_error"`
	Reason          string `json:"terminal_reason"`
	Stop            string `json:"stop_reason"`
	Status          int    `json:"api_error_status"`

	Models modelUsage `json:"model_usage_since_last_result"`
}

func (s *session) onResult(frame []byte) {
	if !s.prompted {
		return // a resume that fails has a result too
	}
	s.mail.setOpen(false)
	clear(s.parts)
	var r result
	agent.Decode(frame, &r)
	s.meter.results = s.meter.results.Plus(r.Models.sum())
	s.sink.Used(s.meter.total())
	// With extra usage, turns go on past the limit and can fail for other reasons.
	if s.limit.Status == "rejected" && r.Status == http.StatusTooManyRequests && r.failure() != "" {
		s.sink.Limited(agent.ResetTime(s.limit.ResetsAt))
	}
	if r.failure() != "" && (s.cut || r.Stop == "refusal" || r.outOfContext()) {
		s.sink.Faltered()
	}
	s.cut = false
	s.sink.TurnEnded(r.failure())
}

func (r result) outOfContext() bool {
	return r.Reason == "prompt_too_long" || r.Reason == "blocking_limit" || r.Reason == "rapid_refill_breaker"
}

func (r result) failure() string {
	if interrupted := strings.HasPrefix(r.Reason, "aborted"); interrupted || !r.IsError {
		return ""
	}
	return cmp.Or(r.Result, strings.Join(r.Errors, "; "), r.Reason, r.Subtype)
}
