package taskcontrol

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
)

// Credentials are one session at one hub. Their JSON is what `orch host add --json` prints.
type Credentials struct {
	HubURL           string   `json:"hub_url"`
	ClientAppID      string   `json:"client_app_id"`
	SessionID        string   `json:"session_id"`
	Workspaces       []string `json:"workspaces"`
	AccessToken      string   `json:"access_token"`
	RefreshToken     string   `json:"refresh_token"`
	AccessExpiresAt  Time     `json:"access_expires_at"`
	RefreshExpiresAt Time     `json:"refresh_expires_at"`
}

// ReadCredentials reads a file that holds the output of `orch host add --json`. Refreshing replaces both tokens, so a
// host that outlives its process keeps the file in a [FileStore].
func ReadCredentials(path string) (Credentials, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Credentials{}, err
	}
	var c Credentials
	if err := DecodeResponse(data, &c); err != nil {
		return Credentials{}, fmt.Errorf("credentials in %s: %w", path, err)
	}
	return c, nil
}

// Validate implements [Validator].
func (c Credentials) Validate() error {
	return cmp.Or(
		names("workspaces", c.Workspaces, 1, 1024, workspaceField),
		identityFields(c.HubURL, c.ClientAppID, c.SessionID),
		tokenField("access_token", c.AccessToken),
		tokenField("refresh_token", c.RefreshToken),
		within("access_expires_at", c.AccessExpiresAt.Validate()),
		within("refresh_expires_at", c.RefreshExpiresAt.Validate()),
	)
}

// String leaves the tokens out, so that they stay out of logs.
func (c Credentials) String() string {
	return fmt.Sprintf("session %s of %s at %s", c.SessionID, c.ClientAppID, c.HubURL)
}

// GoString is String.
func (c Credentials) GoString() string { return c.String() }

// Connection names these credentials, stored under key, for use in one workspace. Make it once, when the user chooses
// the connection, and keep it: one made afresh for each call would follow a swapped session.
func (c Credentials) Connection(key, workspace string) Connection {
	return Connection{key, Binding{c.HubURL, c.ClientAppID, workspace, c.SessionID}}
}

// Same reports whether c and other hold the same tokens of the same session.
func (c Credentials) Same(other Credentials) bool {
	return c.identity() == other.identity() && c.AccessToken == other.AccessToken && c.RefreshToken == other.RefreshToken
}

func (c Credentials) matches(b Binding) bool {
	return c.identity() == b.identity() && slices.Contains(c.Workspaces, b.Workspace)
}

// A Connection is a key in a [Store], and what the host expects to find there.
type Connection struct {
	Key     string  `json:"key"`
	Binding Binding `json:"binding"`
}

// Validate implements [Validator].
func (c Connection) Validate() error {
	return cmp.Or(idField("key", c.Key), within("binding", c.Binding.Validate()))
}

// A Binding is the identity that a call is made as. It holds no secret.
type Binding struct {
	HubURL      string `json:"hub_url"`
	ClientAppID string `json:"client_app_id"`
	Workspace   string `json:"workspace"`
	SessionID   string `json:"session_id"`
}

// Validate implements [Validator].
func (b Binding) Validate() error {
	return cmp.Or(identityFields(b.HubURL, b.ClientAppID, b.SessionID), workspaceField("workspace", b.Workspace))
}

// identity is a session at a hub, in a form that can be compared.
type identity struct{ hub, app, session string }

func newIdentity(hub, app, session string) identity {
	return identity{strings.TrimRight(hub, "/"), app, strings.ToLower(session)}
}

func (b Binding) identity() identity     { return newIdentity(b.HubURL, b.ClientAppID, b.SessionID) }
func (c Credentials) identity() identity { return newIdentity(c.HubURL, c.ClientAppID, c.SessionID) }

// is reports whether a reply from the identity's hub names its own client app and session.
func (id identity) is(app, session string) bool { return id == newIdentity(id.hub, app, session) }

func identityFields(hub, app, session string) error {
	u, err := url.Parse(hub)
	plain := err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil &&
		!strings.ContainsAny(hub, "?#")
	return cmp.Or(
		must(plain, "hub_url", "must be an http or https URL with no user, query or fragment"),
		appField(app),
		uuidField("session_id", session),
	)
}
