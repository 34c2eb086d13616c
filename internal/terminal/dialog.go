package terminal

import (
	"slices"
	"strings"

	"orch/internal/work"
)

// A line that matches is taken for part of a dialog. A false alarm costs a person a look; a miss could accept something in their name.
var dialogLine = work.Pattern(`(?i)` +
	`[?？][\s│┃║|]*$|[\[(]\s*y(es)?\s*[/|]\s*no?\b|\bpress (enter|return|any key|\S+ to (continue|accept|confirm))|\benter( to|:)? (confirm|select|continue|accept)` +
	`|\btrust\b|\b(log|sign)[ -]?in\b|not logged in|authenticat|authori[sz]e|api key|pass(word|phrase)|(device|verification) code|terms of (service|use)` +
	`|update (is )?(available|now|required)|new version|upgrade now|\binvalid\b|try again` +
	`|\b(choose|select|pick) (an?|one|your|the)\b|arrow keys|↑\s*/?\s*↓|[◉◯○]\s+\pL|\([*x•]\)` +
	`|^[\s│┃║|]*[❯›>▶▸→●*]\s*(\d+[.)]|(yes|no|ok|quit|exit|cancel|continue|accept|allow|skip)\b)|^[\s│┃║|]*(\d+\)|\[\d+\])\s` +
	`|信任|登录|是否|请选择|新版本|授权`)

var promptEnd = work.Pattern(`[>❯›»$#%]$`)

// sight is what a program shows at one moment.
type sight struct {
	lines    []string
	cursor   int  // its row
	atPrompt bool // it follows a prompt, with nothing typed
	byLines  bool // the kernel gathers the input, so an echo says nothing of the program
	secret   bool // and hides it
}

func (s sight) text() string { return strings.TrimRight(strings.Join(s.lines, "\n"), "\n") }

var (
	startWords = work.Pattern(`(?i)\btrust\b|\b(log|sign)[ -]?in\b|信任|登录`)
	chosenItem = work.Pattern(`(?m)^[\s│┃║|]*[❯›>▶▸→●]\s*\d+[.)]`)
)

// asksToBegin reports whether the screen is a menu about trust or a login. An agent's own words seldom are.
func (s sight) asksToBegin() bool {
	return startWords().MatchString(s.text()) && chosenItem().MatchString(s.text())
}

// dialog returns a line that makes the screen look like a question or a menu, or "".
// answered is the screen at which a person last typed: above a new prompt, its lines have been dealt with.
func (s sight) dialog(answered []string) string {
	if s.secret && s.lines[s.cursor] != "" {
		return strings.TrimSpace(s.lines[s.cursor])
	}
	for y, line := range s.lines {
		past := s.atPrompt && y < s.cursor && slices.ContainsFunc(answered, func(old string) bool { return old != "" && strings.HasPrefix(line, old) })
		if !past && dialogLine().MatchString(line) {
			return strings.Trim(line, " │┃║|")
		}
	}
	return ""
}
