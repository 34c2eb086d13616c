package upstream

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Outcome is what is proven about a call.
type Outcome string

// The outcomes of a call.
const (
	NotSent  Outcome = "not_sent" // no byte of it was written, or MCP says that it was not processed
	Executed Outcome = "executed"
	Rejected Outcome = "rejected" // the server answered with isError, or with a JSON-RPC error
	Unknown  Outcome = "unknown"  // it may have run
)

// MaxResult bounds a Reply's Result, and its Text.
const MaxResult = 1 << 20

// Reply is how a call ended.
type Reply struct {
	Outcome Outcome
	Result  json.RawMessage // a CallToolResult; where the server gave none, an error that holds Text
	Text    string          // the result's text, or why there is none
}

// Call sends a call at most once. It has no timeout: it returns at an answer, or when the connection is lost.
func (c *Conn) Call(tool string, arguments json.RawMessage) Reply {
	known, ok := c.byName[tool]
	if !ok {
		return c.failure(NotSent, fmt.Sprintf("it has no tool %q", tool))
	}
	if arguments = bytes.TrimSpace(arguments); len(arguments) == 0 || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	request, err := c.session.request("tools/call", struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	}{known.own, arguments})
	if err != nil || arguments[0] != '{' {
		return c.failure(NotSent, "the arguments are not a JSON object")
	}
	if !c.session.enter() {
		return c.failure(NotSent, "the connection has closed")
	}
	defer c.session.leave()
	response, err := c.session.link.send(request)
	switch {
	case err != nil:
		c.session.retire()
		if errors.As(err, new(unsentError)) {
			return c.failure(NotSent, err.Error())
		}
		return c.failure(Unknown, err.Error())
	case response.Error != nil:
		return c.failure(Rejected, response.Error.Error())
	}
	return c.reply(response.Result)
}

// failure leaves out the server's stderr, since an agent reads its text.
func (c *Conn) failure(outcome Outcome, why string) Reply {
	format := "server %q refused the call: %s"
	switch outcome {
	case NotSent:
		format = "the call did not reach server %q: %s"
	case Unknown:
		format = "it is unknown whether server %q ran the call: %s"
	}
	text := fmt.Sprintf(format, c.server, clip(c.session.secrets.mask(why), 16<<10))
	return Reply{outcome, textResult(text, true), text}
}

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type result struct {
	Content    []content       `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	IsError    bool            `json:"isError,omitempty"`
}

func (c *Conn) reply(raw json.RawMessage) Reply {
	var r *result
	if json.Unmarshal(raw, &r) != nil || r == nil {
		return c.failure(Unknown, "its answer is not a tool's result")
	}
	reply := Reply{Executed, raw, r.text()}
	if r.IsError {
		reply.Outcome = Rejected
	}
	if r.Content == nil { // MCP requires it, and an agent may too
		r.Content = []content{{"text", reply.Text}}
		reply.Result, _ = json.Marshal(r)
	}
	// Escapes can make the JSON several times as long as its text.
	for text, keep := reply.Text, MaxResult-1024; max(len(reply.Result), len(reply.Text)) > MaxResult; keep /= 2 {
		reply.Text = fmt.Sprintf("%s\n[orch cut this result: its %d bytes are over the limit of 1 MiB]", clip(text, keep), len(raw))
		reply.Result = textResult(reply.Text, r.IsError)
	}
	return reply
}

func (r *result) text() string {
	if len(r.Content) == 0 {
		return string(r.Structured)
	}
	parts := make([]string, len(r.Content))
	for i, part := range r.Content {
		if parts[i] = part.Text; part.Type != "text" {
			parts[i] = "[" + part.Type + "]"
		}
	}
	return strings.Join(parts, "\n")
}

func textResult(text string, isError bool) json.RawMessage {
	data, _ := json.Marshal(result{Content: []content{{"text", text}}, IsError: isError})
	return data
}

func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
