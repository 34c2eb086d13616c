package taskcontrol

import (
	"context"
	"net/http"
	"slices"
	"time"
)

// refreshEarly is how long before its expiry an access token is replaced.
const refreshEarly = 30 * time.Second

type refreshKey struct {
	key      string
	identity identity
}

// A refresh is one exchange of a refresh token, whose result all its waiters share.
type refresh struct {
	done    chan struct{}
	failure *Error
}

// AccessToken returns the connection's access token, refreshed first if it expires within 30 s.
func (c *Client) AccessToken(ctx context.Context, conn Connection) (string, error) {
	k := c.begin(conn, OpAuthorize, "")
	return run(ctx, k, nil, func(out *string) *Error {
		creds, e := k.token(ctx, "")
		*out = creds.AccessToken
		return e
	})
}

// Status asks the hub about the connection's session. A 401 deletes the credentials, and so is reported as
// agent_binding_changed, which wraps agent_authorization_unavailable.
func (c *Client) Status(ctx context.Context, conn Connection) (Session, error) {
	k := c.begin(conn, OpScope, "")
	return run(ctx, k, nil, func(out *Session) *Error {
		creds, e := k.token(ctx, "")
		if e != nil {
			return e
		}
		return k.session(ctx, creds, []string{conn.Binding.Workspace}, out)
	})
}

// Session asks the hub about whichever session is stored under key, for a host that has yet to choose a connection.
// A 401 deletes the credentials, and is agent_authorization_unavailable, as is a key with no credentials.
func (c *Client) Session(ctx context.Context, key string) (Session, error) {
	var out Session
	k := c.begin(Connection{Key: key}, OpAuthorize, "")
	if e := k.storedSession(ctx, &out); e != nil {
		c.proofs.clear(key)
		if ctx.Err() != nil {
			e = k.interrupted(ctx.Err())
		}
		return Session{}, e
	}
	return out, nil
}

func (k *call) storedSession(ctx context.Context, out *Session) *Error {
	creds, found, err := k.client.store.Load(ctx, k.conn.Key)
	if err != nil {
		return k.local(CodeStorageError, err)
	}
	if !found || len(creds.Workspaces) == 0 {
		return k.local(CodeAuthorizationUnavailable, nil)
	}
	k.conn = creds.Connection(k.conn.Key, creds.Workspaces[0])
	if e := k.admit(nil); e != nil {
		return e
	}
	creds, e := k.token(ctx, "")
	if e != nil {
		return e
	}
	k.op = OpScope
	if e := k.session(ctx, creds, creds.Workspaces, out); e != nil {
		return e
	}
	return k.settle(ctx, nil)
}

func (k *call) session(ctx context.Context, creds Credentials, workspaces []string, out *Session) *Error {
	r, e := k.roundTrip(ctx, AuthPrefix+"/session", creds.AccessToken, nil)
	if e != nil {
		return e
	}
	if r.status == http.StatusUnauthorized {
		// A refresh under way may be what ended this token, and must store its successor first.
		if running := k.runningRefresh(); running != nil && !running.wait(ctx) {
			return k.interrupted(ctx.Err())
		}
	}
	if e := k.readAuth(ctx, r, creds, out); e != nil {
		return e
	}
	withheld := func(workspace string) bool { return !slices.Contains(out.AllowedRoutes, workspace) }
	if !creds.identity().is(out.ClientAppID, out.SessionID) || slices.ContainsFunc(workspaces, withheld) {
		return k.local(CodeBindingChanged, nil)
	}
	return nil
}

// readAuth decodes the reply of a session endpoint. Only a 401 deletes credentials, and only the ones used.
func (k *call) readAuth(ctx context.Context, r reply, used Credentials, out Validator) *Error {
	switch {
	case r.status == http.StatusUnauthorized:
		return k.local(CodeAuthorizationUnavailable, k.client.store.Swap(ctx, k.conn.Key, used, nil))
	case r.status != http.StatusOK:
		return k.refused(r)
	}
	if err := DecodeResponse(r.body, out); err != nil {
		return k.local(CodeInvalidResponse, err)
	}
	return nil
}

// token returns credentials that match the binding, with an access token that is neither near expiry nor rejected.
func (k *call) token(ctx context.Context, rejected string) (Credentials, *Error) {
	if err := ctx.Err(); err != nil {
		return Credentials{}, k.interrupted(err)
	}
	stale, e := k.credentials(ctx)
	if e != nil || stale.AccessToken != rejected && time.Until(stale.AccessExpiresAt.Time) > refreshEarly {
		return stale, e
	}
	r := k.joinRefresh(ctx, stale)
	if !r.wait(ctx) {
		return Credentials{}, k.interrupted(ctx.Err())
	}
	creds, e := k.credentials(ctx)
	// If the tokens are new despite a failure, another process refreshed them first.
	if r.failure != nil && (e != nil || creds.Same(stale)) {
		return Credentials{}, k.refreshFailed(r.failure)
	}
	return creds, e
}

// refreshFailed reports a shared failure as this call's own. The call's request has not been sent.
func (k *call) refreshFailed(shared *Error) *Error {
	var e *Error
	switch {
	case shared.Origin == OriginSDK:
		e = k.local(shared.Code, shared.cause)
	case shared.PublicCode == CodeInvalidGrant:
		e = k.local(CodeAuthorizationUnavailable, shared)
	default:
		e = k.report(class{category: shared.Category, dispatch: NotDispatched, next: shared.NextAction}, shared.Code)
		e.Origin, e.Status, e.PublicCode = OriginCore, shared.Status, shared.PublicCode
	}
	return e
}

func (r *refresh) wait(ctx context.Context) bool {
	select {
	case <-r.done:
		return true
	case <-ctx.Done():
		return false
	}
}

func (k *call) refreshKey() refreshKey { return refreshKey{k.conn.Key, k.conn.Binding.identity()} }

func (k *call) runningRefresh() *refresh {
	k.client.mu.Lock()
	defer k.client.mu.Unlock()
	return k.client.refreshes[k.refreshKey()]
}

// joinRefresh returns the connection's running refresh, or starts one. It outlives a cancelled caller, because the hub
// may already have rotated the token, and dropping the reply would lose the session.
func (k *call) joinRefresh(ctx context.Context, stale Credentials) *refresh {
	c, key := k.client, k.refreshKey()
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.refreshes[key]; r != nil {
		return r
	}
	r, own := &refresh{done: make(chan struct{})}, c.begin(k.conn, OpAuthorize, "")
	c.refreshes[key] = r
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*c.options.Timeout) // the request, then the store
		defer cancel()
		if r.failure = own.exchange(ctx, stale); r.failure != nil {
			c.proofs.clear(key.key)
		}
		c.mu.Lock()
		delete(c.refreshes, key)
		c.mu.Unlock()
		close(r.done)
	}()
	return r
}

// exchange trades the refresh token for new tokens and stores them, unless that has been done since stale was read.
func (k *call) exchange(ctx context.Context, stale Credentials) *Error {
	creds, e := k.credentials(ctx)
	if e != nil || !creds.Same(stale) {
		return e
	}
	body, err := encode(TokenRequest{GrantRefreshToken, creds.ClientAppID, creds.RefreshToken})
	if err != nil {
		return k.local(CodeStorageError, err)
	}
	asked := time.Now()
	r, e := k.roundTrip(ctx, AuthPrefix+"/token", "", body)
	if e != nil {
		return e
	}
	var tokens TokenResponse
	if e := k.readAuth(ctx, r, creds, &tokens); e != nil {
		return e
	}
	if !creds.identity().is(tokens.ClientAppID, tokens.SessionID) {
		return k.local(CodeBindingChanged, nil)
	}
	next := creds
	next.AccessToken, next.RefreshToken = tokens.AccessToken, tokens.RefreshToken
	next.AccessExpiresAt = NewTime(asked.Add(time.Duration(tokens.ExpiresIn) * time.Second))
	next.RefreshExpiresAt = NewTime(asked.Add(time.Duration(tokens.RefreshExpiresIn) * time.Second))
	if err := k.client.store.Swap(ctx, k.conn.Key, creds, &next); err != nil {
		return k.local(CodeStorageError, err)
	}
	return nil
}
