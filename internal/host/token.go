package host

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/store"
	tc "orch/taskcontrol"
)

// How long tokens last. Each refresh starts both spans again.
const (
	defaultAccessTTL = 15 * time.Minute
	maxAccessTTL     = 24 * time.Hour
	refreshTTL       = 30 * 24 * time.Hour
)

// NewToken returns a secret of 128 random bits or more, and the hash by which it is known.
func NewToken(kind string) (token, hash string) {
	token = "orch_" + kind + "_" + rand.Text()
	return token, digest(token)
}

// issue replaces a session's tokens. Only their hashes stay with it.
func (s *session) issue() (tokens api.HostTokens) {
	tokens.Access, s.accessHash = NewToken("access")
	tokens.Refresh, s.refreshHash = NewToken("refresh")
	s.AccessExpiresAt, s.ExpiresAt = now().Add(time.Duration(s.accessTTL)*time.Second), now().Add(refreshTTL)
	tokens.Host = s.Host
	return tokens
}

// bearerHash is the hash of a request's token, or "".
func bearerHash(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, tc.TokenTypeBearer) {
		return ""
	}
	return digest(token)
}

// authenticate returns a request's session. A fault of the store is no 401, at which a client would drop its tokens.
func (s *Service) authenticate(req *http.Request) (session, error) {
	found, err := store.Read(s.DB, func(r *store.Reader) ([]session, error) {
		return sessions(r, `access_hash = ? AND NOT revoked AND min(access_expires, expires) > ?`, bearerHash(req), now().UnixMilli())
	})
	if err != nil {
		return session{}, err
	}
	if len(found) == 0 {
		return session{}, refuse(tc.CodeUnauthorized, "the token is missing, unknown, expired or revoked")
	}
	return found[0], nil
}

// enter refuses a workspace that is not the session's.
func (s session) enter(workspace string) error {
	switch {
	case !tc.IsWorkspace(workspace):
		return refuse(tc.CodeInvalidRoute, "that cannot name a workspace")
	case !slices.Contains(s.Workspaces, workspace):
		return refuse(tc.CodeRouteNotAllowed, "the session does not have that workspace")
	}
	return nil
}

func describeSession(_ *http.Request, who session) (tc.Session, error) {
	principal, err := json.Marshal(struct {
		ID string `json:"id"`
	}{who.OnBehalfOf})
	return tc.Session{
		SessionID: who.ID, ClientAppID: who.App, DeviceLabel: who.Label, Principal: principal, OnBehalfOf: who.OnBehalfOf, AllowedRoutes: who.Workspaces,
		CreatedAt: tc.NewTime(who.CreatedAt), ExpiresAt: tc.NewTime(who.AccessExpiresAt), RefreshExpiresAt: tc.NewTime(who.ExpiresAt),
	}, err
}

// refresh trades a refresh token, once, for two new tokens. A spent one revokes nothing: two processes may have raced.
func (s *Service) refresh(r *http.Request) (reply tc.TokenResponse, err error) {
	var req tc.TokenRequest
	if err := readBody(r, &req); err != nil {
		return reply, err
	}
	holder := func(r *store.Reader) (session, error) {
		found, err := sessions(r, `refresh_hash = ? AND client_app = ? AND NOT revoked AND expires > ?`, digest(req.RefreshToken), req.ClientAppID, now().UnixMilli())
		if len(found) == 0 {
			return session{}, cmp.Or(err, refuse(tc.CodeInvalidGrant, "the refresh token is unknown, spent, expired or revoked"))
		}
		return found[0], err
	}
	if _, err := store.Read(s.DB, holder); err != nil { // so that a stranger never takes the write lock
		return reply, err
	}
	err = s.DB.Write(func(tx *store.Tx) error {
		who, err := holder(tx.Reader)
		if err != nil {
			return err
		}
		tokens := who.issue()
		reply = tc.TokenResponse{
			TokenType: tc.TokenTypeBearer, AccessToken: tokens.Access, RefreshToken: tokens.Refresh,
			ExpiresIn: who.accessTTL, RefreshExpiresIn: int64(refreshTTL / time.Second), SessionID: who.ID, ClientAppID: who.App,
		}
		return who.save(tx)
	})
	return reply, err
}
