package agents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// responsesAPI is OpenAI's format, which Codex speaks.
type responsesAPI struct{}

// tool is a namespace if it has tools of its own.
type tool struct {
	Type, Name string
	Tools      []tool
}

func toolNames(prefix string, tools []tool) (names []string) {
	for _, t := range tools {
		if t.Type == "namespace" {
			names = append(names, toolNames(prefix+t.Name+"__", t.Tools)...)
		} else {
			names = append(names, prefix+cmp.Or(t.Name, t.Type))
		}
	}
	return names
}

func (responsesAPI) parse(r *http.Request, body []byte) (Conversation, error) {
	var request struct {
		Model, Instructions string
		Tools               []tool
		Input               []struct {
			Role            string
			Content, Output blocks
			Tools           []tool
		}
	}
	err := json.Unmarshal(body, &request)
	c := Conversation{
		ID: r.Header.Get("Thread-Id"), Model: request.Model,
		System: request.Instructions + "\n", Tools: toolNames("", request.Tools),
	}
	for _, item := range request.Input {
		c.Tools = append(c.Tools, toolNames("", item.Tools)...)
		switch {
		case item.Output != nil:
			c.Results = append(c.Results, item.Output.String())
		case item.Role == "user":
			for _, block := range item.Content {
				c.User = append(c.User, block.Text)
			}
		case item.Role == "developer", item.Role == "system":
			c.System += item.Content.String()
		}
	}
	return c, err
}

func (responsesAPI) reply(w io.Writer, id string, c Conversation, step Step) {
	usage := fmt.Sprintf(`{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d}`,
		InputTokens, cachedTokens, OutputTokens, InputTokens+OutputTokens)
	event(w, "response.created", `"response":{"id":"resp_%s"}`, id)
	event(w, "response.output_item.done", `"item":%s`, codexItem(id, c, step))
	for i, more := range step.also {
		event(w, "response.output_item.done", `"item":%s`, codexItem(fmt.Sprint(id, "_", i), c, more))
	}
	if reasons := map[string]string{"max_tokens": "max_output_tokens", "refusal": "content_filter"}; step.stop != "" {
		event(w, "response.incomplete", `"response":{"id":"resp_%s","incomplete_details":{"reason":%q},"usage":%s}`, id, reasons[step.stop], usage)
		return
	}
	event(w, "response.completed", `"response":{"id":"resp_%s","usage":%s}`, id, usage)
}

// codexItem reaches the shell and the editor through JavaScript, as Codex's default model must.
func codexItem(id string, c Conversation, step Step) string {
	var code string
	switch step.action {
	case shell:
		arguments := fmt.Sprintf(`{"cmd":%s,"yield_time_ms":30000}`, quote(step.text))
		if slices.Contains(c.Tools, "exec_command") { // an older model, which has no JavaScript
			return fmt.Sprintf(`{"type":"function_call","call_id":"call_%s","name":"exec_command","arguments":%s}`, id, quote(arguments))
		}
		code = fmt.Sprintf("text((await tools.exec_command(%s)).output)", arguments)
	case write:
		added := "+" + strings.ReplaceAll(strings.TrimSuffix(step.text, "\n"), "\n", "\n+")
		patch := fmt.Sprintf("*** Begin Patch\n*** Add File: %s\n%s\n*** End Patch", step.name, added)
		code = fmt.Sprintf("text(await tools.apply_patch(%s))", quote(patch))
	case patch:
		code = fmt.Sprintf("text(await tools.apply_patch(%s))", quote("*** Begin Patch\n"+step.text+"\n*** End Patch"))
	case call:
		return fmt.Sprintf(`{"type":"function_call","call_id":"call_%s","namespace":"mcp__orch","name":%s,"arguments":%s}`,
			id, quote(step.name), quote(step.text))
	case builtin:
		return fmt.Sprintf(`{"type":"function_call","call_id":"call_%s","name":%s,"arguments":%s}`, id, quote(step.name), quote(step.text))
	default:
		return fmt.Sprintf(`{"type":"message","role":"assistant","id":"msg_%s","content":[{"type":"output_text","text":%s}]}`,
			id, quote(step.text))
	}
	const patient = `// @exec: {"yield_time_ms": 60000}` + "\n"
	return fmt.Sprintf(`{"type":"custom_tool_call","call_id":"call_%s","name":"exec","input":%s}`, id, quote(patient+code))
}

func (responsesAPI) limit(w http.ResponseWriter, reset int64) {
	w.Header().Set("X-Codex-Primary-Used-Percent", "100")
	w.Header().Set("X-Codex-Primary-Window-Minutes", "300")
	w.Header().Set("X-Codex-Primary-Reset-At", fmt.Sprint(reset))
	w.WriteHeader(http.StatusTooManyRequests)
	fmt.Fprintf(w, `{"error":{"type":"usage_limit_reached","resets_at":%d,"plan_type":"plus"}}`, reset)
}

func (responsesAPI) quota(h http.Header, percent int, reset int64) {
	for window, used := range map[string]int{"Primary": percent / 2, "Secondary": percent} {
		h.Set("X-Codex-"+window+"-Used-Percent", fmt.Sprint(used))
		h.Set("X-Codex-"+window+"-Reset-At", fmt.Sprint(reset))
	}
}
