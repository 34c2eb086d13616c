package taskcontrol

import (
	"cmp"
	"encoding/json"
	"strings"
)

// The fixed values of the token endpoint.
const (
	GrantRefreshToken = "refresh_token"
	TokenTypeBearer   = "Bearer"
)

// Session is the reply to GET /agent-auth/v1/session.
type Session struct {
	SessionID        string          `json:"session_id"`
	ClientAppID      string          `json:"client_app_id"`
	DeviceLabel      string          `json:"device_label"`
	Principal        json.RawMessage `json:"principal"`
	OnBehalfOf       string          `json:"on_behalf_of"`
	AllowedRoutes    []string        `json:"allowed_routes"`
	CreatedAt        Time            `json:"created_at"`
	ExpiresAt        Time            `json:"expires_at"`
	RefreshExpiresAt Time            `json:"refresh_expires_at"`
}

// Validate implements [Validator].
func (s Session) Validate() error {
	return cmp.Or(
		uuidField("session_id", s.SessionID),
		appField(s.ClientAppID),
		length("device_label", s.DeviceLabel, 1, 128),
		object("principal", s.Principal, MaxResponseBytes, ""),
		length("on_behalf_of", s.OnBehalfOf, 1, 256),
		must(len(s.AllowedRoutes) > 0, "allowed_routes", "must not be empty"),
		within("created_at", s.CreatedAt.Validate()),
		within("expires_at", s.ExpiresAt.Validate()),
		within("refresh_expires_at", s.RefreshExpiresAt.Validate()),
	)
}

// TokenRequest is the body of POST /agent-auth/v1/token.
type TokenRequest struct {
	GrantType    string `json:"grant_type"`
	ClientAppID  string `json:"client_app_id"`
	RefreshToken string `json:"refresh_token"`
}

// Validate implements [Validator].
func (t TokenRequest) Validate() error {
	if t.GrantType != GrantRefreshToken {
		return &FieldError{Field: "grant_type", Problem: "must be " + GrantRefreshToken, Code: CodeUnsupportedGrantType}
	}
	return cmp.Or(appField(t.ClientAppID), tokenField("refresh_token", t.RefreshToken))
}

// TokenResponse is the reply to a [TokenRequest]. Its lifetimes are in seconds.
type TokenResponse struct {
	TokenType        string `json:"token_type"`
	AccessToken      string `json:"access_token"`
	RefreshToken     string `json:"refresh_token"`
	ExpiresIn        int64  `json:"expires_in"`
	RefreshExpiresIn int64  `json:"refresh_expires_in"`
	SessionID        string `json:"session_id"`
	ClientAppID      string `json:"client_app_id"`
}

// Validate implements [Validator].
func (t TokenResponse) Validate() error {
	const day = 24 * 60 * 60
	return cmp.Or(
		oneOf("token_type", t.TokenType, TokenTypeBearer),
		tokenField("access_token", t.AccessToken),
		tokenField("refresh_token", t.RefreshToken),
		between("expires_in", t.ExpiresIn, 1, 31*day),
		between("refresh_expires_in", t.RefreshExpiresIn, 1, 366*day),
		uuidField("session_id", t.SessionID),
		appField(t.ClientAppID),
	)
}

func tokenField(field, s string) error {
	unfit := func(r rune) bool { return r <= ' ' || r > '~' }
	return cmp.Or(length(field, s, 1, 8192), must(!strings.ContainsFunc(s, unfit), field, "must be printable ASCII with no spaces"))
}
