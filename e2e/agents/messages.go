package agents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// messagesAPI is Anthropic's format, which Claude Code speaks.
type messagesAPI struct{}

func (messagesAPI) parse(r *http.Request, body []byte) (Conversation, error) {
	var request struct {
		Model    string
		System   blocks
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content blocks
		}
	}
	err := json.Unmarshal(body, &request)
	c := Conversation{ID: r.Header.Get("X-Claude-Code-Session-Id"), Model: request.Model, System: request.System.String()}
	for _, tool := range request.Tools {
		c.Tools = append(c.Tools, tool.Name)
	}
	for _, message := range request.Messages {
		for _, block := range message.Content {
			switch {
			case block.Type == "tool_result":
				c.Results = append(c.Results, block.Content.String())
			// After an HTTP 400, Claude Code tries again with its system messages as reminders.
			case message.Role == "system", strings.HasPrefix(block.Text, "<system-reminder>"):
				c.System += block.Text + "\n"
			case message.Role == "user":
				c.User = append(c.User, block.Text)
			}
		}
	}
	return c, err
}

func (messagesAPI) reply(w io.Writer, id string, c Conversation, step Step) {
	usage := fmt.Sprintf(`{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":1}`, InputTokens-cachedTokens, cachedTokens)
	event(w, "message_start", `"message":{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":[],"usage":%s}`,
		id, quote(c.Model), usage)
	stop := "end_turn"
	for i, part := range append([]Step{step}, step.also...) {
		block, delta := `{"type":"text","text":""}`, fmt.Sprintf(`{"type":"text_delta","text":%s}`, quote(part.text))
		if part.action != say {
			tool, input := claudeTool(part)
			block, stop = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s_%d","name":%s,"input":{}}`, id, i, quote(tool)), "tool_use"
			delta = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, quote(input))
		}
		event(w, "content_block_start", `"index":%d,"content_block":%s`, i, block)
		event(w, "content_block_delta", `"index":%d,"delta":%s`, i, delta)
		event(w, "content_block_stop", `"index":%d`, i)
	}
	event(w, "message_delta", `"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, cmp.Or(step.stop, stop), OutputTokens)
	event(w, "message_stop", "")
}

func claudeTool(step Step) (name, input string) {
	switch step.action {
	case shell:
		return "Bash", fmt.Sprintf(`{"command":%s}`, quote(step.text))
	case write:
		return "Write", fmt.Sprintf(`{"file_path":%s,"content":%s}`, quote(step.name), quote(step.text))
	case builtin:
		return step.name, step.text
	default:
		return "mcp__orch__" + step.name, step.text
	}
}

func (messagesAPI) limit(w http.ResponseWriter, reset int64) {
	w.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
	w.Header().Set("Anthropic-Ratelimit-Unified-Reset", fmt.Sprint(reset))
	w.Header().Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
	w.WriteHeader(http.StatusTooManyRequests)
	fmt.Fprint(w, `{"type":"error","error":{"type":"rate_limit_error","message":"no more for now"}}`)
}

func (messagesAPI) quota(h http.Header, percent int, reset int64) {
	h.Set("Anthropic-Ratelimit-Unified-Status", "allowed")
	for window, used := range map[string]int{"5h": percent / 2, "7d": percent} {
		h.Set("Anthropic-Ratelimit-Unified-"+window+"-Utilization", fmt.Sprint(float64(used)/100))
		h.Set("Anthropic-Ratelimit-Unified-"+window+"-Reset", fmt.Sprint(reset))
	}
}
