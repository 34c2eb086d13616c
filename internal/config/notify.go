package config

import (
	"net/url"
	"strings"

	"orch/internal/userfile"
)

// Notify says how the user is told things. Its zero value rings the bell and uses the desktop.
type Notify struct {
	NoBell, NoDesktop bool
	Webhook, Command  string
}

// notifyEntry is `notify` as the user's file gives it.
type notifyEntry struct {
	Bell    *bool  `json:"bell" jsonschema:"Ring the terminal's bell in a board, and while following a Run; on by default"`
	Desktop *bool  `json:"desktop" jsonschema:"Show a notification on the desktop; on by default"`
	Webhook string `json:"webhook" jsonschema:"A URL to which JSON is posted"`
	Command string `json:"command" jsonschema:"A line of shell, which gets the same JSON as its input"`
}

func (e *notifyEntry) resolve(file *userfile.File) (Notify, error) {
	n := Notify{NoBell: e.Bell != nil && !*e.Bell, NoDesktop: e.Desktop != nil && !*e.Desktop, Webhook: strings.TrimSpace(e.Webhook), Command: strings.TrimSpace(e.Command)}
	if u, err := url.Parse(n.Webhook); n.Webhook != "" && (err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http") {
		// It is not quoted, since such an address is a secret.
		return n, file.Errorf(file.Line(&e.Webhook), "the webhook is not a web address").Then("write one that begins with https://")
	}
	return n, nil
}
