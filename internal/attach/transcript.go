package attach

import (
	"context"
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/console"
	"orch/internal/render"
	"orch/internal/terminal"
	"orch/internal/transcript"
	"orch/internal/work"
)

// earlierEntries is how much of a transcript a person is shown when they attach. `orch worker read` has all of it.
const earlierEntries = 200

// transcriptViewer prints a worker's transcript into the terminal's own scrollback, above one line for input.
type transcriptViewer struct {
	*attachment
	columns int
	line    console.Editor
	shown   api.Standing
	earlier []transcript.Entry // until it has caught up
	skipped bool
	current bool
}

func newTranscriptViewer(at *attachment) *transcriptViewer {
	v := &transcriptViewer{attachment: at, columns: at.Out.Size().Columns}
	v.Out.Write(ansi.SetModeBracketedPaste)
	return v
}

func (v *transcriptViewer) close() {
	v.Out.Write("\r" + ansi.EraseScreenBelow + ansi.ResetModeBracketedPaste)
}

func (v *transcriptViewer) resize(size terminal.Size) {
	v.columns = size.Columns
	v.print("")
}

func (v *transcriptViewer) say(text string) {
	v.print(v.Out.Sprintf("%s\n", console.Red.Paint("Not sent: "+text)))
}

func (v *transcriptViewer) show(news api.Watched) {
	var b strings.Builder
	entries := news.Entries
	if !v.current {
		v.earlier = append(v.earlier, entries...)
		if over := len(v.earlier) - earlierEntries; over > 0 {
			v.earlier, v.skipped = v.earlier[over:], true
		}
		if news.More {
			return
		}
		if entries, v.earlier, v.current = v.earlier, nil, true; v.skipped {
			b.WriteString(v.Out.Sprintf("%s\n", console.Dim.Paint("… what came before is in `orch worker read "+work.ShellWord(v.session)+"`")))
		}
	}
	for _, e := range entries {
		b.WriteString(render.Entry(v.Out, e, v.columns))
	}
	if s := news.Standing; s.Task != v.shown.Task || s.Reason != v.shown.Reason {
		if s.Task != work.Running || v.shown.Task != "" && s.Reason != "" {
			b.WriteString("\n" + v.Out.Shaded(render.StateColour(s.Task), console.Hang("── ", strings.TrimSuffix(fmt.Sprintf("%s: %s", s.Task, s.Reason), ": "), v.columns)))
		}
	} else if s.Health.Condition != v.shown.Health.Condition && s.Health.Condition != "" {
		b.WriteString(v.Out.Sprintf("\n%s\n", console.Yellow.Paint("── "+s.Health.String())))
	}
	if q := news.Ask; q != nil && q.ID != v.shown.Question {
		b.WriteString(v.Out.Sprintf("\n%s\n", console.Yellow.Paint("── it asks ("+q.ID.String()+")")) + console.Hang("  ", q.Text, v.columns))
		for i, option := range q.Options {
			b.WriteString(v.Out.Sprintf("  %s %s\n", console.Bold.Paint(fmt.Sprintf("%d.", i+1)), option))
		}
	}
	v.shown = news.Standing
	v.print(b.String())
}

// print puts lines above the input line, and draws that again.
func (v *transcriptViewer) print(lines string) {
	prompt, hint := console.Cyan.Paint(work.Headline(v.session, 16)+" › "), "write to it · Ctrl-] detaches"
	if v.latest.Ask != nil {
		prompt, hint = console.Yellow.Paint("answer "+v.latest.Question.String()+" › "), "Ctrl-] detaches"
	} else if v.resting() {
		hint = "it has ended · Ctrl-] detaches"
	}
	prompt.Text = ansi.Truncate(prompt.Text, v.columns/2, "")
	room := v.columns - ansi.StringWidth(prompt.Text) - 1
	text, cursor := v.line.View(room)
	if text == "" {
		text = v.Out.Render(console.Dim.Paint(ansi.Truncate(hint, room, "")))
	}
	v.Out.Write("\r" + ansi.EraseScreenBelow + strings.ReplaceAll(lines, "\n", "\r\n") +
		ansi.ResetModeAutoWrap + v.Out.Render(prompt) + text + ansi.SetModeAutoWrap + ansi.CursorHorizontalAbsolute(ansi.StringWidth(prompt.Text)+cursor+1))
}

func (v *transcriptViewer) press(keys []byte) bool {
	entered, leave := v.line.Press(keys)
	var echo strings.Builder
	for _, text := range entered {
		echo.WriteString("\n" + v.Out.Shaded(console.Cyan, console.Hang("you › ", text, v.columns)))
		if !v.post(v.sending(text)) {
			v.say("the hub does not answer")
		}
	}
	v.print(echo.String())
	return leave
}

// sending returns the call that gives a line to the worker: as the answer to its open question, or as mail.
func (v *transcriptViewer) sending(text string) func(context.Context) error {
	q := v.latest.Ask
	return func(ctx context.Context) (err error) {
		if q != nil {
			_, err = client.Call(ctx, v.Client, api.Reply, "", api.ReplyTo(*q, text))
		} else {
			_, err = client.Call(ctx, v.Client, api.SendMessage, "", api.MessageRequest{To: v.session, Text: text})
		}
		return err
	}
}
