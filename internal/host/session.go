// Package host lets other programs call outside tools under a Mandate, over HTTP. It keeps their sessions and
// turns, and puts the wire format of package taskcontrol in front of the gateway. The ledger's rules are not here.
package host

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"orch/internal/api"
	"orch/internal/audit"
	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/gateway"
	"orch/internal/mandate"
	"orch/internal/project"
	"orch/internal/store"
	"orch/internal/work"
	tc "orch/taskcontrol"
)

// maxWorkspaces bounds the workspaces of one session.
const maxWorkspaces = 64

// Service answers the operator's operations on sessions, and the hosts' requests.
type Service struct {
	DB       *store.DB
	Home     project.Home
	Gateway  *gateway.Gateway
	Mandates mandate.Office
	// Operate runs one of the hub's operations, with its receipt.
	Operate func(context.Context, api.Caller, api.Call) (json.RawMessage, error)
}

// session is a row of the table host.
type session struct {
	api.Host
	identity                string
	accessTTL               int64 // seconds
	accessHash, refreshHash string
}

const sessionColumns = `id, client_app, workspaces, on_behalf_of, identity, label, revoked, created, expires, access_ttl, access_expires, access_hash, refresh_hash`

func (s *session) fields() []any {
	return []any{
		&s.ID, &s.App, store.JSON(&s.Workspaces), &s.OnBehalfOf, &s.identity, &s.Label, &s.Revoked, store.Millis(&s.CreatedAt), store.Millis(&s.ExpiresAt),
		&s.accessTTL, store.Millis(&s.AccessExpiresAt), &s.accessHash, &s.refreshHash,
	}
}

func sessions(r *store.Reader, where string, args ...any) ([]session, error) {
	return store.All(r, (*session).fields, `SELECT `+sessionColumns+` FROM host WHERE `+where, args...)
}

// find returns the session whose id begins as given.
func find(r *store.Reader, id string) (session, error) {
	found, err := sessions(r, `id >= ?1 AND id < ?1 || 'z' LIMIT 2`, strings.ToLower(id))
	switch {
	case err != nil:
		return session{}, err
	case len(found) == 0 || len(id) < 4:
		return session{}, fault.New(fault.NotFound, "there is no host session %.80q", id).Then("see them with `orch host list`")
	case len(found) > 1:
		return session{}, fault.New(fault.Usage, "more than one session begins with %q", id).Then("give more of its id")
	}
	return found[0], nil
}

func (s *session) save(tx *store.Tx) error {
	const slots = `(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)`
	s.identity = digest([]any{s.ID, s.App, s.Workspaces, s.OnBehalfOf})
	return tx.Exec(`INSERT INTO host (`+sessionColumns+`) VALUES `+slots+` ON CONFLICT (id) DO UPDATE SET (`+sessionColumns+`) = `+slots, s.fields()...)
}

func digest(value any) string {
	data, _ := json.Marshal(value) // text, or JSON that has been parsed
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// marked reports whether a session has been a member of any Mandate. From then on each of its turns needs one.
func marked(r *store.Reader, id string) (bool, error) {
	return store.One(r, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM member WHERE host = ?)`, id)
}

// become gives a session the fields that are set.
func (s *session) become(id api.HostIdentity) {
	s.OnBehalfOf, s.Label = cmp.Or(id.OnBehalfOf, s.OnBehalfOf), cmp.Or(id.Label, s.Label)
	if len(id.Workspaces) > 0 {
		s.Workspaces = id.Workspaces
	}
}

// tidy refuses fields that the wire cannot carry, and spells the workspaces one way, since they are part of an identity.
func (s *Service) tidy(id *api.HostIdentity) error {
	if tc.UTF16Len(id.OnBehalfOf) > 256 || tc.UTF16Len(id.Label) > 128 || len(id.Workspaces) > maxWorkspaces {
		return fault.New(fault.Usage, "a session has at most 256 characters in --on-behalf-of, 128 in --label, and %d workspaces", maxWorkspaces).Then("pass less")
	}
	user, err := config.ReadUser(s.Gateway.Pool.Env)
	if err != nil {
		return err
	}
	for i, name := range id.Workspaces {
		id.Workspaces[i] = strings.ToLower(name)
		if _, known := user.Tools[id.Workspaces[i]]; !known {
			return fault.New(fault.NoServer, "a workspace is a tool server, and none is named %.80q", name).Then("name it under `tools` in ~/.config/orch/config.yaml")
		}
	}
	id.Workspaces = slices.Compact(slices.Sorted(slices.Values(id.Workspaces)))
	return nil
}

// Add makes a session.
func (s *Service) Add(ctx context.Context, from api.Caller, req api.AddHostRequest) (result api.HostTokens, err error) {
	ttl, err := req.AccessTTL.Or(defaultAccessTTL)
	switch {
	case err != nil:
		return result, err
	case ttl < time.Second || ttl > maxAccessTTL:
		return result, fault.New(fault.Usage, "--access-ttl cannot be %s", ttl).Then("pass a duration from 1s to 24h")
	case !tc.IsSlug(req.App):
		return result, fault.New(fault.Usage, "%.80q cannot name an app", req.App).Then("pass --app 2 to 64 lower-case letters, digits, dashes and underscores")
	case len(req.Workspaces) == 0:
		return result, fault.New(fault.Usage, "a session needs a workspace").Then("pass --workspace the name of a tool server")
	}
	if err := s.tidy(&req.HostIdentity); err != nil {
		return result, err
	}
	who := session{Host: api.Host{ID: uuid.NewString(), App: req.App, CreatedAt: now()}, accessTTL: int64(ttl / time.Second)}
	who.OnBehalfOf, who.Label = string(api.Operator), req.App
	who.become(req.HostIdentity)
	result = who.issue()
	return result, s.DB.Write(func(tx *store.Tx) error {
		return errors.Join(s.record(tx, from, "host add", &who), tx.Acknowledge(ctx, result.Host))
	})
}

// record audits a change to a session, and stores it.
func (s *Service) record(tx *store.Tx, from api.Caller, act string, who *session) error {
	detail := fmt.Sprintf("session %s of %s, on behalf of %q, in %s", who.ID, who.App, who.OnBehalfOf, strings.Join(who.Workspaces, ", "))
	if err := audit.Record(s.Mandates.Project, from, act, detail); err != nil {
		return err
	}
	return who.save(tx)
}

// List returns every session, the oldest first.
func (s *Service) List(context.Context, api.Caller, api.None) (api.Hosts, error) {
	all, err := store.Read(s.DB, func(r *store.Reader) ([]session, error) { return sessions(r, `TRUE ORDER BY rowid`) })
	list := api.Hosts{Hosts: make([]api.Host, len(all))}
	for i, who := range all {
		list.Hosts[i] = who.Host
	}
	return list, err
}

// Edit changes who a session is, or only its label.
func (s *Service) Edit(ctx context.Context, from api.Caller, req api.EditHostRequest) (api.HostChange, error) {
	if len(req.Workspaces) == 0 && req.OnBehalfOf == "" && req.Label == "" {
		return api.HostChange{}, fault.New(fault.Usage, "nothing says what to change").Then("pass --workspace, --on-behalf-of or --label")
	}
	if err := s.tidy(&req.HostIdentity); err != nil {
		return api.HostChange{}, err
	}
	return s.change(ctx, from, "host edit", req.Session, func(who *session) { who.become(req.HostIdentity) })
}

// Revoke ends a session until it is renewed.
func (s *Service) Revoke(ctx context.Context, from api.Caller, req api.HostRef) (api.HostChange, error) {
	return s.change(ctx, from, "host revoke", req.Session, func(who *session) { who.Revoked = true })
}

// Renew gives a session new tokens. A Mandate that was blocked stays so until it is paused and resumed.
func (s *Service) Renew(ctx context.Context, from api.Caller, req api.HostRef) (result api.HostTokens, err error) {
	_, err = s.change(ctx, from, "host renew", req.Session, func(who *session) {
		who.Revoked = false
		result = who.issue()
	})
	return result, err
}

// change alters a session and, in the same transaction, blocks each of its Mandates that this leaves with an invalid member.
func (s *Service) change(ctx context.Context, from api.Caller, act, id string, alter func(*session)) (result api.HostChange, err error) {
	err = s.DB.Write(func(tx *store.Tx) error {
		who, err := find(tx.Reader, id)
		if err != nil {
			return err
		}
		alter(&who)
		if err := s.record(tx, from, act, &who); err != nil {
			return err
		}
		mandates, err := tx.Mandates(`id IN (SELECT mandate FROM member WHERE host = ?) AND state != ?`, who.ID, work.MandateCancelled)
		result = api.HostChange{Host: who.Host, Blocked: []string{}}
		for _, m := range mandates {
			invalid := mandate.Invalid(tx.Reader, m.ID)
			if fault.Is(invalid, fault.MandateBlocked) {
				invalid, m.State = mandate.Block(tx, m.ID), work.MandateBlocked
			}
			if err = errors.Join(err, invalid); m.State == work.MandateBlocked {
				result.Blocked = append(result.Blocked, m.ID)
			}
		}
		return errors.Join(err, tx.Acknowledge(ctx, result))
	})
	return result, err
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
