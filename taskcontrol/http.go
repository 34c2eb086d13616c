package taskcontrol

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
)

type reply struct {
	status int
	body   []byte
}

// code is the reply's error code, or "" if it has none that is fit to pass on.
func (r reply) code() Code {
	if code := textField(r.body, "error"); IsID(code) {
		return Code(code)
	}
	return ""
}

// roundTrip makes one request, a POST if it has a body, and records whether it may have gone out. It uses the
// transport directly, since an http.Client would follow redirects.
func (k *call) roundTrip(ctx context.Context, path, token string, body []byte) (reply, *Error) {
	k.sent = false
	if err := ctx.Err(); err != nil {
		return reply{}, k.interrupted(err)
	}
	ctx, cancel := context.WithTimeout(ctx, k.client.options.Timeout)
	defer cancel()
	var sought, connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { sought.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, k.conn.Binding.identity().hub+path, nil)
	if err != nil {
		return reply{}, k.local(CodeInvalidRequest, err)
	}
	if body != nil {
		// net/http cannot replay a request that has a body and no GetBody.
		req.Method, req.Body, req.ContentLength = http.MethodPost, io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Content-Type", "application/json")
	if token != "" {
		req.Header.Set("Authorization", TokenTypeBearer+" "+token)
	}
	resp, err := k.client.options.Transport.RoundTrip(req)
	// Only a search for a connection that found none proves that nothing went out. A transport may trace nothing.
	k.sent = err == nil || connected.Load() || !sought.Load()
	if err != nil {
		return reply{}, k.interrupted(cmp.Or(ctx.Err(), err))
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, MaxResponseBytes+1))
	if err != nil {
		return reply{}, k.interrupted(cmp.Or(ctx.Err(), err))
	}
	return reply{resp.StatusCode, data}, nil
}

// send makes a request to an agent endpoint. A 401 comes before any permit, so it is safe to send again after one.
func (k *call) send(ctx context.Context, path string, body []byte) (reply, *Error) {
	rejected := ""
	for {
		k.sent = false
		creds, e := k.token(ctx, rejected)
		if e != nil {
			return reply{}, e
		}
		r, e := k.roundTrip(ctx, AgentPrefix+path, creds.AccessToken, body)
		if e != nil || r.status != http.StatusUnauthorized || rejected != "" {
			return r, e
		}
		rejected = creds.AccessToken
	}
}

// An endpoint says how to read the replies of one path.
type endpoint struct {
	path   string
	schema string
	// aboutTask marks the capabilities and the snapshot, whose local failures have TASK_ codes.
	aboutTask bool
	// absent are the statuses of a hub too old to have the endpoint. With aboutTask, a known code outranks them.
	absent []int
}

// fetch makes a request, and decodes a 200 of the endpoint's schema into out.
func (k *call) fetch(ctx context.Context, at endpoint, body []byte, out Validator) *Error {
	r, e := k.send(ctx, at.path, body)
	if e != nil {
		return e
	}
	foreign, malformed := CodeSchemaUnsupported, CodeInvalidResponse
	if at.aboutTask {
		foreign, malformed = CodeTaskUnsupported, CodeTaskRecordInvalid
	}
	if r.status != http.StatusOK {
		e := k.refused(r)
		switch {
		case slices.Contains(at.absent, r.status) && (e.Code == CodeUnknownFailure || !at.aboutTask):
			e = k.local(foreign, nil)
		case at.aboutTask && r.code() == "" && r.status >= http.StatusInternalServerError:
			e = k.local(CodeTaskUnavailable, nil)
		}
		e.Status = r.status
		return e
	}
	err := DecodeResponse(r.body, out)
	switch {
	case err == nil:
		return nil
	case r.names("schema_version", at.schema) && r.names("task_schema", SchemaTask) && r.names("receipt_schema", SchemaReceipt):
		return k.local(malformed, err)
	default:
		return k.local(foreign, err)
	}
}

// names reports whether the reply names no other schema than this one in field.
func (r reply) names(field, schema string) bool {
	return cmp.Or(textField(r.body, field), schema) == schema
}

// encode validates and marshals a request body. The bytes are the copy that the host can no longer change.
func encode(v Validator) ([]byte, error) {
	body, err := marshal(v)
	return body, cmp.Or(v.Validate(), err, must(len(body) <= MaxRequestBytes, "", "must be at most 512 KiB"))
}
