package follow

import (
	"context"
	"slices"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/work"
)

// Verdict waits until the task that was submitted has one, or has stopped without it.
func Verdict(ctx context.Context, c *client.Client, begun api.Begun) (api.TaskDetail, error) {
	ref := api.TaskRef{InRun: api.InRun{Run: begun.Run}, Key: begun.Tasks[0]}
	for events := (api.EventsRequest{Run: begun.Run, After: begun.After, Wait: true}); ; {
		d, err := client.Call(ctx, c, api.ShowTask, "", api.ShowRequest{TaskRef: ref})
		if err != nil || d.Submission != nil || !d.Busy() {
			return d, err
		}
		for news := false; !news; {
			p, err := client.Call(ctx, c, api.ListEvents, "", events)
			if err != nil {
				return d, err
			}
			events.After, news = p.Next, slices.ContainsFunc(p.Events, func(e work.Event) bool { return e.Task == ref.Key })
		}
	}
}
