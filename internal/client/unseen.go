package client

import (
	"context"
	"encoding/json"

	"orch/internal/api"
	"orch/internal/intake"
)

// mostUnseen is how many files are named.
const mostUnseen = 10

// lookForUnseen finds the caller's uncommitted files while the hub is at work, so that no worker
// waits for that. The function that it returns adds them to the result.
func (c *Client) lookForUnseen(ctx context.Context, op *api.Info, call api.Call, req any) func(json.RawMessage) (json.RawMessage, error) {
	if call.Order == nil || op != api.Dispatch.Info && op != api.RunPlan.Info && req != (api.CheckRequest{}) {
		return func(result json.RawMessage) (json.RawMessage, error) { return result, nil }
	}
	found := make(chan []string, 1)
	go func() {
		p, _ := c.Project()
		found <- intake.Unseen(ctx, p, c.Env, call.Order.Policy)
	}()
	return func(result json.RawMessage) (_ json.RawMessage, err error) {
		var fields map[string]json.RawMessage
		paths := <-found
		if len(paths) == 0 {
			return result, nil
		}
		if err := json.Unmarshal(result, &fields); err != nil {
			return nil, err
		}
		if fields["unseen"], err = json.Marshal(api.Unseen{Count: len(paths), Paths: paths[:min(len(paths), mostUnseen)]}); err != nil {
			return nil, err
		}
		return json.Marshal(fields)
	}
}
