package agents

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// generateAPI is Google's format, which Gemini CLI speaks.
type generateAPI struct{ noPlan }

func (generateAPI) parse(r *http.Request, body []byte) (Conversation, error) {
	var request struct {
		SystemInstruction struct{ Parts blocks }
		Tools             []struct{ FunctionDeclarations []struct{ Name string } }
		Contents          []struct {
			Role  string
			Parts []struct {
				Text             string
				FunctionCall     *struct{}
				FunctionResponse *struct {
					Response struct{ Output, Error string }
				}
			}
		}
	}
	err := json.Unmarshal(body, &request)
	c := Conversation{System: request.SystemInstruction.Parts.String()}
	c.Model, _, _ = strings.Cut(r.PathValue("call"), ":")
	for _, tool := range request.Tools {
		for _, function := range tool.FunctionDeclarations {
			c.offer(function.Name)
		}
	}
	calls := 0
	for _, content := range request.Contents {
		for _, part := range content.Parts {
			switch result := part.FunctionResponse; {
			case result != nil:
				c.Results = append(c.Results, result.Response.Output+result.Response.Error)
			case content.Role == "user":
				c.hear(part.Text)
			case part.FunctionCall != nil:
				calls++
			}
		}
		c.answered = c.answered || content.Role == "model"
	}
	if err == nil && calls != len(c.Results) { // the real one refuses this
		err = fmt.Errorf("%d function calls have %d responses", calls, len(c.Results))
	}
	return c, err
}

func (generateAPI) reply(w io.Writer, _ string, c Conversation, step Step) {
	var parts []string
	for _, part := range append([]Step{step}, step.also...) {
		if part.action == say {
			parts = append(parts, `{"text":`+quote(part.text)+`}`)
			continue
		}
		name, input := c.tool(part)
		parts = append(parts, fmt.Sprintf(`{"functionCall":{"name":%s,"args":%s}}`, quote(name), input))
	}
	fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],`+
		`"usageMetadata":{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`+"\n\n",
		strings.Join(parts, ","), InputTokens, cachedTokens, OutputTokens, InputTokens+OutputTokens)
}
