package agents

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// An api is one vendor's wire format.
type api interface {
	parse(r *http.Request, body []byte) (Conversation, error)
	reply(w io.Writer, id string, c Conversation, step Step)
	limit(w http.ResponseWriter, reset int64)
	quota(h http.Header, percent int, reset int64)
}

// event writes one server-sent event. fields is a format for the rest of its JSON object.
func event(w io.Writer, kind, fields string, args ...any) {
	if fields != "" {
		fields = "," + fmt.Sprintf(fields, args...)
	}
	fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fields)
}

// tooLong refuses a conversation that does not fit: OpenAI in the stream, and Anthropic with a status.
func tooLong(w http.ResponseWriter, format api) {
	if _, ok := format.(responsesAPI); ok {
		w.Header().Set("Content-Type", "text/event-stream")
		event(w, "response.failed", `"response":{"id":"resp_0","error":{"code":"context_length_exceeded","message":"too long"}}`)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprint(w, `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 2000001 tokens > 200000 maximum"}}`)
}

// quote makes a JSON string.
func quote(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted)
}

// blocks is content as both APIs give it: a list of blocks, or a string that stands for one.
type blocks []struct {
	Type, Text string
	Content    blocks
}

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"type":"text","text":%s}]`, data)
	}
	type plain blocks
	return json.Unmarshal(data, (*plain)(b))
}

func (b blocks) String() string {
	var text strings.Builder
	for _, block := range b {
		text.WriteString(block.Text + "\n")
	}
	return text.String()
}
