package api

import "time"

// Operations on the sessions of hosts: programs that call the gateway over HTTP.
var (
	AddHost = define[AddHostRequest, HostTokens](Info{
		Name: "host_add", Roles: operator, Effect: Changes,
		Summary: "Make a session for a program that calls outside tools over HTTP, and print its tokens once",
	})
	ListHosts = define[None, Hosts](Info{
		Name: "host_list", Roles: operator,
		Summary: "List the hosts' sessions",
	})
	EditHost = define[EditHostRequest, HostChange](Info{
		Name: "host_edit", Roles: operator, Effect: Changes,
		Summary: "Change a session; a change to anything but its label blocks its Mandates",
	})
	RevokeHost = define[HostRef, HostChange](Info{
		Name: "host_revoke", Roles: operator, Effect: Changes,
		Summary: "End a session's tokens, and block its Mandates",
	})
	RenewHost = define[HostRef, HostTokens](Info{
		Name: "host_renew", Roles: operator, Effect: Changes,
		Summary: "Replace a session's tokens, and restore it if it was revoked or has expired",
	})
	ServeHosts = define[ServeHostsRequest, None](Info{
		Name: "host_serve", Roles: operator,
		Summary: "Serve the HTTP API for hosts on loopback, until interrupted",
	})
)

// HostIdentity is what the operator says of a session. In an edit, an empty field stays as it is.
type HostIdentity struct {
	Workspaces []string `json:"workspaces"`
	OnBehalfOf string   `json:"on_behalf_of"`
	Label      string   `json:"label"`
}

// AddHostRequest makes a session.
type AddHostRequest struct {
	HostIdentity
	App       string   `json:"client_app_id"`
	AccessTTL Duration `json:"access_ttl,omitempty"`
}

// HostRef names a session by the beginning of its id.
type HostRef struct {
	Session string `json:"session_id"`
}

// EditHostRequest changes a session.
type EditHostRequest struct {
	HostRef
	HostIdentity
}

// Host is a session, without its tokens.
type Host struct {
	ID  string `json:"session_id"`
	App string `json:"client_app_id"`
	HostIdentity
	Revoked         bool      `json:"revoked"`
	CreatedAt       time.Time `json:"created_at"`
	ExpiresAt       time.Time `json:"expires_at"` // unless it is refreshed before
	AccessExpiresAt time.Time `json:"access_expires_at"`
}

// Hosts lists the sessions.
type Hosts struct {
	Hosts []Host `json:"hosts"`
}

// HostTokens is a session with its new tokens. Its receipt has none, so a repeated request gets none.
type HostTokens struct {
	Host
	Access  string `json:"access_token,omitempty"`
	Refresh string `json:"refresh_token,omitempty"`
}

// HostChange is a session, with the Mandates that are blocked after a change to it.
type HostChange struct {
	Host
	Blocked []string `json:"blocked"`
}

// ServeHostsRequest has the hub serve HTTP on a socket for as long as the request lasts.
type ServeHostsRequest struct {
	Socket    string `json:"socket"` // its id in the runtime folder
	AdminHash string `json:"admin_hash"`
}
