package work

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// maxFeedback bounds the check output in one prompt, since the user pays for each token of it.
const maxFeedback = 32 << 10

// Feedback tells a worker why its report was not accepted.
func (v Verdict) Feedback(seal Seal) string {
	var b strings.Builder
	b.WriteString("Your last report was not accepted.\n")
	switch {
	case seal.Rejected != "":
		b.WriteString("\nThe work could not be committed:\n" + Fenced(seal.Rejected))
	case Failure(v.Checks) != nil:
		b.WriteString(Outputs(v.Checks))
	case v.Review != nil:
		b.WriteString("\nIts checks passed, but a reviewer found these faults. Mend each, or say in your summary why it is none.\n" +
			Fenced(Clip(strings.Join(v.Review.Findings, "\n")+"\n\n"+v.Review.Summary, maxFeedback)))
	default:
		b.WriteString("\nThe reason: " + v.Problem + "\n")
	}
	var unmet []string
	for i, f := range v.Criteria {
		if f.State == Unmet {
			unmet = append(unmet, strconv.Itoa(i+1))
		}
	}
	if len(unmet) > 0 {
		b.WriteString("\nCriteria still unmet: " + strings.Join(unmet, ", ") + "\n")
	}
	return b.String()
}

// Outputs shows the checks that did not pass, with what they printed.
func Outputs(results []Result) string {
	var b strings.Builder
	for _, r := range results {
		if r.OK() || r.RedBase && !Failure(results).RedBase {
			continue
		}
		fmt.Fprintf(&b, "\nThe %s.\n", r)
		if r.Output != "" && b.Len() < maxFeedback {
			b.WriteString(Fenced(r.Output))
		}
	}
	return b.String()
}

// Fenced puts a program's output in a Markdown block that it cannot close.
func Fenced(text string) string {
	longest, run := 2, 0
	for _, c := range []byte(text) {
		if run++; c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + text + "\n" + fence + "\n"
}

// CommitMessage is the message of a commit that orch makes for a task.
func (t Task) CommitMessage(subject, body string) string {
	message := Headline(subject, 200) + "\n\n"
	if body = strings.TrimSpace(body); body != "" {
		message += body + "\n\n"
	}
	message += fmt.Sprintf("Orch-Task: %s\nOrch-Run: %s\n", t.Key, t.Run)
	if t.Agent != "" {
		message += "Orch-Agent: " + t.Agent + "\n"
	}
	// git refuses NUL, and `git log` would pass other control characters to the terminal.
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, message)
}
