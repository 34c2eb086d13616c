package board

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/work"
)

// Act describes something that a person can do. The hub says which apply to each card and need.
type Act struct {
	Name     api.ActName `json:"name"`
	Key      string      `json:"key"`
	Prompt   string      `json:"prompt,omitempty"`   // for its text, if it takes one
	Optional bool        `json:"optional,omitempty"` // the text is
	Confirm  string      `json:"confirm,omitempty"`  // what to ask first
}

// Acts lists them all.
var Acts = []Act{
	{Name: api.ActReply, Key: "r", Prompt: "Your answer"},
	{Name: api.ActSteer, Key: "s", Prompt: "Tell the worker"},
	{Name: api.ActAttach, Key: "a"},
	{Name: api.ActPromote, Key: "p", Confirm: "Land it on its target?"},
	{Name: api.ActRetry, Key: "t", Prompt: "What must change", Optional: true},
	{Name: api.ActStop, Key: "x", Confirm: "Stop its worker? Its work is kept."},
	{Name: api.ActCancel, Key: "x", Confirm: "Cancel it? Its work is kept."},
	{Name: api.ActUndo, Key: "u", Confirm: "Revert it, with a new commit?"},
	{Name: api.ActApprove, Key: "y", Confirm: "Let this call be sent?"},
	{Name: api.ActDeny, Key: "n", Prompt: "Why not", Optional: true},
	{Name: api.ActDismiss, Key: "d"},
	{Name: api.ActStart, Key: "g", Confirm: "Start its worker?"},
	{Name: api.ActResume, Key: "g", Confirm: "Start the Run's workers again?"},
	{Name: api.ActSubmit, Key: "v", Confirm: "Commit its work and check it?"},
}

// Find describes an act.
func Find(name api.ActName) Act {
	return Acts[max(0, slices.IndexFunc(Acts, func(a Act) bool { return a.Name == name }))]
}

// Order is an act that a person has chosen.
type Order struct {
	Act api.ActName `json:"act"`
	api.Subject
	Text string `json:"text,omitempty"`
	Line *Place `json:"line,omitempty"` // of a comment
}

// Place is a line of a diff.
type Place struct {
	Path    string `json:"path"`
	Number  int64  `json:"number"`
	Removed bool   `json:"removed,omitempty"` // the number is the old file's
	Text    string `json:"text"`
}

// Do calls the operation behind an Order, and says in a line what came of it.
func Do(ctx context.Context, c *client.Client, o Order) (string, error) {
	task := api.TaskRef{InRun: api.InRun{Run: o.Run}, Key: o.Task}
	call := func(op *api.Info, req any, said string) (string, error) {
		_, err := c.Do(ctx, op, "", req)
		return said, err
	}
	switch o.Act {
	case api.ActReply:
		return call(api.Reply.Info, api.ReplyRequest{ID: o.Ref, Text: o.Text}, "Answered "+o.Session)
	case api.ActSteer:
		return call(api.SendMessage.Info, api.MessageRequest{To: o.Session, Text: o.Text}, "Sent to "+o.Session)
	case api.ActStop:
		return call(api.StopWorker.Info, api.SessionRef{Session: o.Session}, "Stopped "+o.Session)
	case api.ActRetry:
		return call(api.RetryTask.Info, api.RetryRequest{TaskRef: task, Note: o.Text}, "Sent "+o.Task+" back to its worker")
	case api.ActCancel:
		return call(api.CancelTask.Info, task, "Cancelled "+o.Task)
	case api.ActApprove:
		return call(api.DecideCall.Info, api.DecideRequest{CallRef: api.CallRef{Call: o.Ref}, Approve: true}, "Approved "+o.Ref)
	case api.ActDeny:
		return call(api.DecideCall.Info, api.DecideRequest{CallRef: api.CallRef{Call: o.Ref}, Reason: o.Text}, "Denied "+o.Ref)
	case api.ActDismiss:
		return call(api.DismissEscalation.Info, api.MessageRef{ID: o.Ref}, "Dismissed")
	case api.ActStart:
		return call(api.RunTasks.Info, api.StartRequest{Selection: api.Selection{InRun: task.InRun, Keys: []string{o.Task}}}, "Started "+o.Task)
	case api.ActResume:
		return call(api.Resume.Info, api.ResumeRequest{InRun: task.InRun}, "Resumed "+o.Run)
	case api.ActSubmit:
		return call(api.SubmitTask.Info, api.SubmitRequest{TaskRef: task}, "Checking "+o.Task)
	case api.ActUndo:
		return call(api.Undo.Info, api.UndoRequest{InRun: task.InRun, Key: o.Task}, "Reverted "+o.Task)
	case api.ActPromote:
		return promote(ctx, c, o.Session)
	case api.ActComment:
		return comment(ctx, c, task, o)
	}
	return "", fault.New(fault.Usage, "a board cannot %q", o.Act).Then("reload it")
}

func promote(ctx context.Context, c *client.Client, session string) (string, error) {
	done, err := client.Call(ctx, c, api.Promote, "", api.PromoteRequest{Sessions: []string{session}})
	if err != nil {
		return "", err
	}
	if failure := api.Failure(done); failure != nil {
		return "", failure
	}
	if p := done.Promotions[0]; p.Note == "" {
		return fmt.Sprintf("Promoted %s: %s is now at %s", session, p.Target, git.Short(p.Commit)), nil
	}
	return session + ": " + done.Promotions[0].Note, nil
}

// comment is mail to a worker that is still at its task, and sends any other back.
func comment(ctx context.Context, c *client.Client, task api.TaskRef, o Order) (string, error) {
	if o.Line == nil || strings.TrimSpace(o.Text) == "" {
		return "", fault.New(fault.Usage, "a comment needs a line and some text").Then("choose a line, and write what must change")
	}
	t, err := client.Call(ctx, c, api.ShowTask, "", api.ShowRequest{TaskRef: task})
	if err != nil {
		return "", err
	}
	line := "line"
	if o.Line.Removed {
		line = "the removed line"
	}
	o.Text = fmt.Sprintf("A comment on %s %d of %q:\n%s%s", line, o.Line.Number, o.Line.Path, work.Fenced(work.Clip(o.Line.Text, 500)), o.Text)
	switch o.Act, o.Session = api.ActRetry, t.Session; t.State {
	case work.Verifying: // mail would come back unread
		return "", fault.New(fault.WrongState, "%s is being checked, and can take no comment now", t.Key).Then("send it once the verdict is in")
	case work.Running, work.Ready:
		o.Act = api.ActSteer
	}
	return Do(ctx, c, o)
}
