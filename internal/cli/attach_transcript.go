package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"orch/internal/agent"
	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/terminal"
	"orch/internal/transcript"
	"orch/internal/work"
)

// How much of a transcript a person is shown when they attach. `orch worker read` has all of it.
const (
	earlierEntries = 200
	briefLines     = 8 // of a prompt or a tool's result
)

// transcriptViewer prints a worker's transcript into the terminal's own scrollback, above one line for input.
type transcriptViewer struct {
	*attachment
	columns int
	line    editor
	shown   api.Standing
	earlier []transcript.Entry // until it has caught up
	skipped bool
	current bool
}

func newTranscriptViewer(at *attachment) *transcriptViewer {
	v := &transcriptViewer{attachment: at, columns: at.out.size().Columns}
	v.out.write(ansi.SetModeBracketedPaste)
	return v
}

func (v *transcriptViewer) close() {
	v.out.write("\r" + ansi.EraseScreenBelow + ansi.ResetModeBracketedPaste)
}

func (v *transcriptViewer) resize(size terminal.Size) {
	v.columns = size.Columns
	v.print("")
}

func (v *transcriptViewer) say(text string) {
	v.print(v.out.sprintf("%s\n", paint(red, "Not sent: "+text)))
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
			b.WriteString(v.out.sprintf("%s\n", paint(dim, "… what came before is in `orch worker read "+work.ShellWord(v.session)+"`")))
		}
	}
	for _, e := range entries {
		b.WriteString(v.out.entry(e, v.columns))
	}
	if s := news.Standing; s.Task != v.shown.Task || s.Reason != v.shown.Reason {
		if s.Task != work.Running || v.shown.Task != "" && s.Reason != "" {
			b.WriteString("\n" + v.out.shaded(stateColour(s.Task), hang("── ", strings.TrimSuffix(fmt.Sprintf("%s: %s", s.Task, s.Reason), ": "), v.columns)))
		}
	} else if s.Health.Condition != v.shown.Health.Condition && s.Health.Condition != "" {
		b.WriteString(v.out.sprintf("\n%s\n", paint(yellow, "── "+s.Health.String())))
	}
	if q := news.Ask; q != nil && q.ID != v.shown.Question {
		b.WriteString(v.out.sprintf("\n%s\n", paint(yellow, "── it asks ("+q.ID.String()+")")) + hang("  ", q.Text, v.columns))
		for i, option := range q.Options {
			b.WriteString(v.out.sprintf("  %s %s\n", paint(bold, fmt.Sprintf("%d.", i+1)), option))
		}
	}
	v.shown = news.Standing
	v.print(b.String())
}

// print puts lines above the input line, and draws that again.
func (v *transcriptViewer) print(lines string) {
	prompt, hint := paint(cyan, work.Headline(v.session, 16)+" › "), "write to it · Ctrl-] detaches"
	if v.latest.Ask != nil {
		prompt, hint = paint(yellow, "answer "+v.latest.Question.String()+" › "), "Ctrl-] detaches"
	} else if v.resting() {
		hint = "it has ended · Ctrl-] detaches"
	}
	prompt.text = ansi.Truncate(prompt.text, v.columns/2, "")
	room := v.columns - ansi.StringWidth(prompt.text) - 1
	text, cursor := v.line.view(room)
	if text == "" {
		text = v.out.render(paint(dim, ansi.Truncate(hint, room, "")))
	}
	v.out.write("\r" + ansi.EraseScreenBelow + strings.ReplaceAll(lines, "\n", "\r\n") +
		ansi.ResetModeAutoWrap + v.out.render(prompt) + text + ansi.SetModeAutoWrap + ansi.CursorHorizontalAbsolute(ansi.StringWidth(prompt.text)+cursor+1))
}

func (v *transcriptViewer) press(keys []byte) bool {
	entered, leave := v.line.press(keys)
	var echo strings.Builder
	for _, text := range entered {
		echo.WriteString("\n" + v.out.shaded(cyan, hang("you › ", text, v.columns)))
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
			_, err = client.Call(ctx, v.client(), api.Reply, "", replyTo(*q, text))
		} else {
			_, err = client.Call(ctx, v.client(), api.SendMessage, "", api.MessageRequest{To: v.session, Text: text})
		}
		return err
	}
}

// entry lays out one entry of a transcript for a person who follows it. With a width, it is wrapped to that and long ones are cut.
func (s *screen) entry(e transcript.Entry, width int) string {
	switch e.Kind {
	case agent.Output:
		return indented("", e.Text+"\n")
	case agent.Text:
		return "\n" + hang("", e.Text, width)
	case agent.Prompt:
		return "\n" + s.brief(dim, hang("orch › ", e.Text, width), width)
	case agent.Tool:
		return "\n" + s.brief(bold, hang("● ", e.Text, width), width)
	case agent.Failure:
		return s.brief(red, hang("  ✗ ", e.Text, width), width)
	case agent.Result:
		return s.brief(dim, hang("  └ ", e.Text, width), width)
	case agent.Diff:
		var b strings.Builder
		for line := range strings.Lines(indented("", e.Text)) {
			b.WriteString(s.shaded(cmp.Or(map[byte]colour{'+': green, '-': red}[line[0]], dim), "    "+line))
		}
		return b.String()
	}
	return s.brief(yellow, hang("  ! ", e.Text, width), width)
}

// hang puts a text after a mark, wrapped to a width unless that is 0.
func hang(mark, text string, width int) string {
	var b strings.Builder
	for line := range strings.Lines(ansi.Wrap(indented("", text), width-columns(mark), "")) {
		b.WriteString(strings.TrimRight(mark+line, " \n") + "\n")
		mark = strings.Repeat(" ", columns(mark))
	}
	return b.String()
}

func (s *screen) brief(shade colour, text string, width int) string {
	if lines := strings.SplitAfter(text, "\n"); width > 0 && len(lines) > briefLines+2 {
		text = strings.Join(lines[:briefLines], "") + "    … " + work.Count(len(lines)-1-briefLines, "more line") + "\n"
	}
	return s.shaded(shade, text)
}

func (s *screen) shaded(shade colour, text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(s.sprintf("%s\n", paint(shade, trimLineEnd(line))))
	}
	return b.String()
}
