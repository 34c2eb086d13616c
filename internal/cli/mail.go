package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/render"
	"orch/internal/work"
)

func (a *app) send(ctx context.Context, req api.MessageRequest) error {
	if err := a.texts(&req.Text); err != nil {
		return err
	}
	return show(ctx, a, api.SendMessage, req, a.printSent)
}

func (a *app) printSent(s api.Sent) { a.out.Printf("%s to %s is %s.\n", s.ID, s.To, s.State) }

func (a *app) msg() *cobra.Command {
	var to, trace string
	cmd := a.command(api.SendMessage.Info, "msg TEXT", "orch msg --to search 'Keep the old API'", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		if trace != "" && (len(args) > 0 || to != "") {
			return fault.New(fault.Usage, "--status asks about a message that was sent").Then("leave out the text and --to")
		}
		if trace != "" {
			return show(ctx, a, api.TraceMessage, api.MessageRef{ID: trace}, a.printSent)
		}
		return a.send(ctx, api.MessageRequest{To: to, Text: cmp.Or(args...)})
	})
	cmd.Flags().StringVar(&to, "to", "", "the worker's `SESSION`; by default the Chair")
	cmd.Flags().StringVar(&trace, "status", "", "send nothing, and say whether the message `ID` is queued, delivered or acknowledged")
	return cmd
}

func (a *app) escalate() *cobra.Command {
	cmd := a.command(api.SendMessage.Info, "escalate TEXT", "orch escalate 'The test database is down'", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return a.send(ctx, api.MessageRequest{Text: args[0], Escalate: true})
	})
	cmd.Short = "Tell the Chair of trouble at once; your attempt goes on"
	return cmd
}

func (a *app) heartbeat() *cobra.Command {
	return a.command(api.Heartbeat.Info, "heartbeat [NOTE]", "orch heartbeat 'Half way through the tests'", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		req := api.HeartbeatRequest{Note: cmp.Or(args...)}
		if err := a.texts(&req.Note); err != nil {
			return err
		}
		return show(ctx, a, api.Heartbeat, req, func(api.None) {})
	})
}

func (a *app) inbox() *cobra.Command {
	var req api.InboxRequest
	var cmd *cobra.Command
	cmd = a.command(api.ReadInbox.Info, "inbox", "orch inbox --ack d3 --wait 10m", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if cmd.Flags().Changed("ack") && req.Ack == "" {
			return fault.New(fault.Usage, "--ack names no Delivery").Then("pass the id that `orch inbox` gave")
		}
		d, err := call(ctx, a, api.ReadInbox, req)
		if err != nil {
			return err
		}
		var ranOut *fault.Error
		if wait, _ := req.Wait.Or(0); wait > 0 && len(d.Messages) == 0 {
			ranOut = fault.New(fault.Timeout, "no mail came in %s; nothing is lost", wait).Then("orch inbox --wait %s", req.Wait)
		}
		return a.finish(d, ranOut, func() { a.printDelivery(d) })
	})
	cmd.Flags().StringVar(&req.Ack, "ack", "", "first acknowledge the `DELIVERY` that you have dealt with")
	cmd.Flags().StringVar((*string)(&req.Wait), "wait", "", "wait up to this `DURATION` for mail")
	cmd.Flags().BoolVar(&req.Peek, "peek", false, "look at unread mail, and consume nothing")
	return runFlag(cmd, &req.Run)
}

func (a *app) printDelivery(d api.Delivery) {
	if len(d.Messages) == 0 {
		a.out.Printf("No mail.\n")
		return
	}
	for _, m := range d.Messages {
		a.out.Write(render.Message(a.out, m))
	}
	if len(d.Behind) > 0 {
		a.out.Printf("Behind these: %s.\n", work.Kinds(d.Behind))
	}
	if d.Repeat {
		a.out.Printf("This Delivery has been handed out before.\n")
	}
	if d.Delivery != nil {
		a.out.Printf("Next: orch inbox --ack %s\n", *d.Delivery)
	}
}

func (a *app) ask() *cobra.Command {
	var req api.AskRequest
	var options []string
	cmd := a.command(api.Ask.Info, "ask TEXT", "orch ask 'Which database?' --options sqlite,postgres", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		if req.Resume != "" && (len(args) > 0 || len(options) > 0) {
			return fault.New(fault.Usage, "--resume waits on a question that was already asked").Then("leave out the text and the options")
		}
		req.Question = cmp.Or(args...)
		for _, list := range options {
			reader := csv.NewReader(strings.NewReader(list))
			reader.FieldsPerRecord, reader.LazyQuotes = -1, true
			lines, _ := reader.ReadAll() // which cannot fail with those settings
			for _, option := range slices.Concat(lines...) {
				req.Options = append(req.Options, strings.TrimSpace(option))
			}
		}
		if err := a.texts(&req.Question); err != nil {
			return err
		}
		return show(ctx, a, api.Ask, req, func(answer api.Answer) { a.out.Verbatim(strings.TrimSuffix(answer.Answer, "\n") + "\n") })
	})
	cmd.Flags().StringArrayVar(&options, "options", nil, "the answers that you see, as `A,B`")
	cmd.Flags().StringVar((*string)(&req.Timeout), "timeout", "", "stop waiting after this `DURATION`; the question stays open")
	cmd.Flags().StringVar(&req.Resume, "resume", "", "go on waiting for the answer to the question `ID`")
	return cmd
}

func (a *app) reply() *cobra.Command {
	return a.command(api.Reply.Info, "reply ID TEXT", "orch reply m7 sqlite", cobra.ExactArgs(2), func(ctx context.Context, args []string) error {
		req := api.ReplyRequest{ID: args[0], Text: args[1]}
		if err := a.texts(&req.Text); err != nil {
			return err
		}
		return show(ctx, a, api.Reply, req, func(answer api.Answer) { a.out.Printf("Answered %s.\n", answer.Question) })
	})
}
