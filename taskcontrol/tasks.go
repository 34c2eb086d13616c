package taskcontrol

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

// Capabilities asks the hub whether it supports Mandates. It always makes the request, and "no" is a valid answer.
func (c *Client) Capabilities(ctx context.Context, conn Connection) (Capabilities, error) {
	k := c.begin(conn, OpScope, "")
	return run(ctx, k, nil, func(out *Capabilities) *Error { return k.capabilities(ctx, out) })
}

func (k *call) capabilities(ctx context.Context, out *Capabilities) *Error {
	g, _ := k.client.proofs.current(k.conn, taskProtocol)
	e := k.fetch(ctx, endpoint{
		path: "/task-control/capabilities", schema: SchemaCapabilities, aboutTask: true,
		absent: []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented},
	}, nil, out)
	if e == nil && out.Supported {
		k.client.proofs.store(g, k.conn, taskProtocol)
	} else {
		k.client.proofs.clear(k.conn.Key)
	}
	return e
}

// prove makes sure that the hub supports each protocol, and asks only where no proof is held.
func (k *call) prove(ctx context.Context, protocols ...protocol) *Error {
	for _, what := range protocols {
		var e *Error
		switch _, held := k.client.proofs.current(k.conn, what); {
		case held:
		case what == receiptProtocol:
			e = k.inspection(ctx, new(InspectionCapabilities))
		default:
			var answer Capabilities
			if e = k.capabilities(ctx, &answer); e == nil && !answer.Supported {
				e = k.local(CodeTaskUnsupported, nil)
			}
		}
		if e != nil {
			return e
		}
	}
	return nil
}

// Task reads a Mandate as one member sees it. Use [Client.VerifyTask] before binding a turn to it.
func (c *Client) Task(ctx context.Context, conn Connection, taskID, conversationID string) (Snapshot, error) {
	k := c.begin(conn, OpScope, "")
	if err := cmp.Or(uuidField("task_id", taskID), idField("client_conversation_id", conversationID)); err != nil {
		return Snapshot{}, k.local(CodeTaskInvalidInput, err)
	}
	return run(ctx, k, nil, func(out *Snapshot) *Error {
		if e := k.prove(ctx, taskProtocol); e != nil {
			return e
		}
		query := url.Values{"workspace": {conn.Binding.Workspace}, "client_conversation_id": {conversationID}}
		at := endpoint{path: "/tasks/" + taskID + "?" + query.Encode(), schema: SchemaTask, aboutTask: true}
		if e := k.fetch(ctx, at, nil, out); e != nil {
			return e
		}
		switch m := out.Member; {
		case !strings.EqualFold(out.TaskID, taskID):
			return k.local(CodeTaskBindingConflict, nil)
		case !conn.Binding.identity().is(m.ClientAppID, m.SessionID), m.Workspace != conn.Binding.Workspace,
			m.ClientConversationID != conversationID:
			return k.local(CodeTaskMemberMismatch, nil)
		}
		return nil
	})
}

// TurnOptions are the part of a turn that only the host sets.
type TurnOptions struct {
	// TaskBinding puts the run under a Mandate for good. Take it from [Client.VerifyTask].
	TaskBinding *TaskBinding `json:"taskBinding,omitempty"`
}

// UnmarshalJSON refuses every key but taskBinding, since a misspelt one would start a run under no Mandate.
func (o *TurnOptions) UnmarshalJSON(data []byte) error { return DecodeRequest(data, o) }

// Validate implements [Validator].
func (o TurnOptions) Validate() error { return optional("taskBinding", o.TaskBinding) }

// StartTurn starts a run. The input is a [TurnInput], or anything that marshals to the same JSON, such as a model's
// json.RawMessage. Input that names a Mandate is refused before any request.
func (c *Client) StartTurn(ctx context.Context, conn Connection, input any, options TurnOptions) (TurnContext, error) {
	k := c.begin(conn, OpScope, "")
	if err := options.Validate(); err != nil {
		return TurnContext{}, k.local(CodeTaskInvalidInput, err)
	}
	var request TurnRequest
	if options.TaskBinding != nil {
		request.TaskBinding = new(*options.TaskBinding)
	}
	inputErr := readTurnInput(input, &request.TurnInput)
	body, err := encode(request)
	return run(ctx, k, cmp.Or(inputErr, err), func(out *TurnContext) *Error {
		if request.TaskBinding != nil {
			if e := k.prove(ctx, taskProtocol, receiptProtocol); e != nil {
				return e
			}
		}
		e := k.fetch(ctx, endpoint{path: "/workspaces/" + conn.Binding.Workspace + "/turns", schema: SchemaTurnContext}, body, out)
		if e != nil && !malformedEcho(e) {
			return e
		}
		if sent, echo := request.TaskBinding, out.TaskBinding; e != nil || (sent == nil) != (echo == nil) || sent != nil && *sent != *echo {
			return k.local(CodeTaskBindingConflict, nil)
		}
		return nil
	})
}

func malformedEcho(e *Error) bool {
	field, ok := errors.AsType[*FieldError](e)
	return ok && e.Code == CodeInvalidResponse && strings.HasPrefix(field.Field, "task_binding")
}

func readTurnInput(input any, out *TurnInput) error {
	data, err := marshal(input)
	if err != nil {
		return &FieldError{Problem: "cannot be written as JSON"}
	}
	found, err := members(data)
	if err != nil {
		return err
	}
	for _, key := range []string{"taskBinding", "task_binding", "task_id", "taskId"} {
		if found[key] != nil {
			return &FieldError{Field: key, Problem: "must not be in a turn's input; the host sets TurnOptions.TaskBinding", Code: CodeTaskInvalidInput}
		}
	}
	return DecodeRequest(data, out)
}

// Search finds tools beyond those that a turn lists.
func (c *Client) Search(ctx context.Context, conn Connection, request SearchRequest) (SearchResult, error) {
	k := c.begin(conn, OpSearch, "")
	body, err := encode(request)
	return run(ctx, k, err, func(out *SearchResult) *Error {
		return k.fetch(ctx, endpoint{path: "/workspaces/" + conn.Binding.Workspace + "/capabilities/search", schema: SchemaSearch}, body, out)
	})
}

// CompleteRun ends a run. It neither ends the Mandate nor resets a count.
func (c *Client) CompleteRun(ctx context.Context, conn Connection, runID string, request CompleteRequest) (RunCompletion, error) {
	k := c.begin(conn, OpScope, "")
	body, err := encode(request)
	return run(ctx, k, cmp.Or(uuidField("run_id", runID), err), func(out *RunCompletion) *Error {
		if e := k.fetch(ctx, endpoint{path: "/runs/" + runID + "/complete", schema: SchemaRunCompletion}, body, out); e != nil {
			return e
		}
		return k.expect(strings.EqualFold(out.RunID, runID) && out.Status == request.Status)
	})
}

// expect refuses a valid reply that is about something else than was asked.
func (k *call) expect(same bool) *Error {
	if same {
		return nil
	}
	return k.local(CodeInvalidResponse, &FieldError{Problem: "answers another request"})
}
