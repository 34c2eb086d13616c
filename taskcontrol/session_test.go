package taskcontrol

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestRefreshAfter401SendsOnceMore(t *testing.T) {
	h := newHub(t)
	h.on("invoke", after(func() { h.on("invoke", answer(200, resultJSON)) }, refuse(401, CodeUnauthorized)))
	ok(t, h.do("invoke"))
	log := h.saw("invoke token invoke")
	equal(t, log[2].body, log[0].body)
	equal(t, log[2].header.Get("Authorization"), "Bearer access-2")
	h.on("invoke", refuse(401, CodeUnauthorized))
	equal(t, failure(t, h.do("invoke")).Status, 401)
	h.saw("invoke token invoke")
}

// waiting is a context that tells when a call first blocks on it.
type waiting struct {
	context.Context
	tell func()
}

func (w waiting) Done() <-chan struct{} { w.tell(); return w.Context.Done() }

func TestConcurrentCallsShareOneRefresh(t *testing.T) {
	for name, reply := range map[string]string{"success": tokenJSON, "conflict": edit(tokenJSON, sessionA, sessionB)} {
		t.Run(name, func(t *testing.T) {
			const callers = 16
			h := newHub(t)
			h.nearExpiry()
			handler, _, release := hold(answer(200, reply))
			h.on("token", handler)
			var blocked sync.WaitGroup
			done := make(chan error, callers)
			blocked.Add(callers)
			for range callers {
				go func() { done <- h.doIn(waiting{t.Context(), sync.OnceFunc(blocked.Done)}, "invoke") }()
			}
			blocked.Wait()
			release()
			for range callers {
				if name == "success" {
					ok(t, <-done)
				} else {
					equal(t, fails(t, <-done, changed).Operation, OpInvoke)
				}
			}
			if name == "success" {
				h.saw("token" + strings.Repeat(" invoke", callers))
			} else {
				h.saw("token")
			}
		})
	}
}

func TestRefreshFailures(t *testing.T) {
	const other = "unknown_failure core unknown_failure not_dispatched none" + final
	for _, row := range []struct {
		name       string
		handler    http.HandlerFunc
		want, kept string
	}{
		{"another session", answer(200, edit(tokenJSON, sessionA, sessionB)), changed, "access-1"},
		{"another app", answer(200, edit(tokenJSON, "orch-agent", "other")), changed, "access-1"},
		{"401", refuse(401, CodeUnauthorized), changed, ""},
		{"invalid grant", refuse(400, CodeInvalidGrant), noAuth, "access-1"},
		{"429", answer(429, ""), other, "access-1"},
		{"503", answer(503, ""), other, "access-1"},
		{"network", hangUp, "agent_transport_unavailable sdk transport_unavailable not_dispatched restore_scope" + again, "access-1"},
	} {
		for name, op := range map[string]Operation{"token": OpAuthorize, "invoke": OpInvoke} {
			t.Run(row.name+" on "+name, func(t *testing.T) {
				h := newHub(t)
				h.nearExpiry()
				h.on("token", row.handler)
				equal(t, fails(t, h.do(name), row.want).Operation, op)
				equal(t, h.stored(), row.kept)
				h.saw("token")
			})
		}
	}
}

func TestRefreshLostToAnotherProcessUsesItsTokens(t *testing.T) {
	h := newHub(t)
	h.nearExpiry()
	rotate := func() { h.save("shop", func(c *Credentials) { c.AccessToken = "access-3" }) }
	h.on("token", after(rotate, refuse(400, CodeInvalidGrant)))
	ok(t, h.do("invoke"))
	equal(t, h.saw("token invoke")[1].header.Get("Authorization"), "Bearer access-3")
}

func TestCancellationOutranksALateConflict(t *testing.T) {
	const cancelled = "agent_request_cancelled sdk cancelled not_dispatched none" + final
	h := newHub(t)
	ctx, cancel := context.WithCancel(t.Context())
	h.on("token", after(func() { h.swapSession(); cancel() }, answer(200, edit(tokenJSON, sessionA, sessionB))))
	fails(t, h.doIn(ctx, "token"), cancelled)

	// Here the conflict is already in hand when the caller cancels, during the last check of the binding.
	h = newHub(t)
	ctx, cancel = context.WithCancel(t.Context())
	h.on("session", answer(200, edit(sessionJSON, sessionA, sessionB)))
	h.reopen(hookedStore{h.memory, func() error {
		if len(h.take()) > 0 {
			cancel()
		}
		return nil
	}}, Options{})
	equal(t, failure(t, h.doIn(ctx, "session")).Code, CodeRequestCancelled)
}

func TestCancelledCallerLosesNoRotatedToken(t *testing.T) {
	h := newHub(t)
	ctx, cancel := context.WithCancel(t.Context())
	handler, _, release := hold(answer(200, tokenJSON))
	h.on("token", after(cancel, handler))
	equal(t, failure(t, h.doIn(ctx, "token")).Code, CodeRequestCancelled)
	release()
	token, err := h.AccessToken(t.Context(), h.conn)
	ok(t, err)
	equal(t, token, "access-2")
	h.saw("token")
}

func TestSession(t *testing.T) {
	for name, pair := range map[string][]string{"session": {sessionA, sessionB}, "app": {"orch-agent", "other"}, "route": {`"shop"`, `"*"`}} {
		t.Run("another "+name, func(t *testing.T) {
			h := newHub(t)
			_, err := h.Session(t.Context(), "shop")
			ok(t, err)
			h.on("session", answer(200, edit(sessionJSON, pair...)))
			_, err = h.Session(t.Context(), "shop")
			equal(t, fails(t, err, changed).Operation, OpScope)
			fails(t, h.do("session"), changed)
			equal(t, h.stored(), "access-1")
		})
	}
	t.Run("401 deletes the credentials", func(t *testing.T) {
		h := newHub(t)
		h.on("session", refuse(401, CodeUnauthorized))
		_, err := h.Session(t.Context(), "shop")
		equal(t, fails(t, err, noAuth).Status, 401)
		equal(t, h.stored(), "")
		h.saw("session")
		h.save("shop", func(*Credentials) {})
		err = h.do("session")
		fails(t, err, changed)
		fails(t, errors.Unwrap(err), noAuth)
	})
	t.Run("401 spares rotated credentials", func(t *testing.T) {
		h := newHub(t)
		h.on("session", after(func() { h.save("shop", func(c *Credentials) { c.AccessToken = "access-3" }) }, refuse(401, CodeUnauthorized)))
		fails(t, h.do("session"), noAuth)
		equal(t, h.stored(), "access-3")
	})
	t.Run("other faults delete nothing", func(t *testing.T) {
		h := newHub(t)
		for _, status := range []int{403, 429, 503} {
			h.on("session", answer(status, ""))
			equal(t, failure(t, h.do("session")).Status, status)
			equal(t, h.stored(), "access-1")
		}
	})
}

func TestStores(t *testing.T) {
	type store interface {
		Store
		Save(context.Context, string, Credentials) error
	}
	ctx, old := t.Context(), newHub(t).creds
	for name, s := range map[string]store{"memory": &MemoryStore{}, "file": FileStore{filepath.Join(t.TempDir(), "new")}} {
		t.Run(name, func(t *testing.T) {
			ok(t, s.Swap(ctx, "shop", old, &old))
			_, found, err := s.Load(ctx, "shop")
			equal(t, found || err != nil, false)
			equal(t, s.Save(ctx, "../shop", old) != nil && s.Save(ctx, "shop", Credentials{}) != nil, true)
			ok(t, s.Save(ctx, "shop", old))

			// Of racing swaps only the first takes effect, so all then read the same whole record.
			var racers sync.WaitGroup
			seen := make([]Credentials, 4)
			for i := range seen {
				racers.Go(func() {
					next := old
					next.AccessToken = fmt.Sprint("racer-", i)
					equal(t, s.Swap(ctx, "shop", old, &next), nil)
					seen[i], _, _ = s.Load(ctx, "shop")
				})
			}
			racers.Wait()
			for _, c := range seen {
				equal(t, c.Same(seen[0]) && strings.HasPrefix(c.AccessToken, "racer-"), true)
			}
			for _, used := range []Credentials{old, seen[0]} {
				ok(t, s.Swap(ctx, "shop", used, nil))
				_, found, _ = s.Load(ctx, "shop")
				equal(t, found, used.Same(old))
			}
		})
	}
}

func TestRefreshRewritesACredentialsFilePrivately(t *testing.T) {
	h, dir := newHub(t), t.TempDir()
	path := filepath.Join(dir, "shop.json")
	printed := `{"hub_url":"` + h.server.URL + `/","client_app_id":"orch-agent","session_id":"` + sessionA + `","workspaces":["shop"],
		"access_token":"access-1","refresh_token":"refresh-1","access_expires_at":"2001-01-01T00:00:00Z","refresh_expires_at":` + when + `}`
	ok(t, os.WriteFile(path, []byte(printed), 0o644))
	h.reopen(FileStore{dir}, Options{})
	ok(t, h.do("invoke"))
	creds, err := ReadCredentials(path)
	ok(t, err)
	equal(t, creds.RefreshToken, "refresh-2")
	equal(t, strings.Contains(fmt.Sprintf("%v %+v %#v", creds, creds, creds), "refresh-2"), false)
	info, err := os.Stat(path)
	ok(t, err)
	equal(t, info.Mode().Perm(), 0o600)
}
