package agents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// completionsAPI is OpenAI's older format, which CodeBuddy, OpenCode and Qwen Code speak.
type completionsAPI struct{ noPlan }

func (completionsAPI) parse(r *http.Request, body []byte) (Conversation, error) {
	var request struct {
		Model    string
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct {
			Role    string
			Content blocks
		}
	}
	err := json.Unmarshal(body, &request)
	c := Conversation{ID: cmp.Or(r.Header.Get("X-Conversation-Id"), r.Header.Get("X-Session-Id")), Model: request.Model}
	for _, tool := range request.Tools {
		c.offer(tool.Function.Name)
	}
	for _, message := range request.Messages {
		switch message.Role {
		case "system", "developer":
			c.System += message.Content.String()
		case "tool":
			c.Results = append(c.Results, message.Content.String())
		case "assistant":
			c.answered = true
		case "user":
			for _, block := range message.Content {
				c.hear(strings.TrimSuffix(strings.TrimPrefix(block.Text, "<user_query>"), "</user_query>"))
			}
		}
	}
	return c, err
}

func (completionsAPI) reply(w io.Writer, id string, c Conversation, step Step) {
	chunk := func(choice, rest string) {
		fmt.Fprintf(w, `data: {"id":"chat_%s","object":"chat.completion.chunk","model":%s,"choices":[{"index":0,%s}]%s}`+"\n\n",
			id, quote(c.Model), choice, rest)
	}
	finish := "stop"
	for i, part := range append([]Step{step}, step.also...) {
		delta := `"content":` + quote(part.text)
		if part.action != say {
			name, input := c.tool(part)
			finish = "tool_calls"
			delta = fmt.Sprintf(`"tool_calls":[{"index":%d,"id":"call_%s_%[1]d","type":"function","function":{"name":%[3]s,"arguments":%s}}]`,
				i, id, quote(name), quote(input))
		}
		chunk(`"delta":{"role":"assistant",`+delta+`}`, "")
	}
	chunk(`"delta":{},"finish_reason":`+quote(finish), fmt.Sprintf(
		`,"usage":{"prompt_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d},"completion_tokens":%d,"total_tokens":%d}`,
		InputTokens, cachedTokens, OutputTokens, InputTokens+OutputTokens))
	fmt.Fprint(w, "data: [DONE]\n\n")
}
