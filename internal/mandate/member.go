package mandate

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"orch/internal/fault"
	"orch/internal/store"
	"orch/internal/work"
)

// enrol stores a new Mandate's members with who they are now, and returns the hash of that.
func enrol(tx *store.Tx, id string, members []work.Member) (scopeHash string, err error) {
	var scope []string
	for _, member := range members {
		member.Tools = slices.Sorted(slices.Values(member.Tools))
		identity, err := store.One(tx.Reader, store.Value[string], `SELECT identity FROM host
			WHERE id = ? AND client_app = ? AND ? IN (SELECT value FROM json_each(workspaces)) AND NOT revoked AND expires > ?`,
			member.Session, member.ClientApp, member.Workspace, time.Now().UnixMilli())
		if errors.Is(err, store.ErrNoRow) {
			return "", fault.New(fault.MandateBlocked, "no valid session %.40q of %.80q has the workspace %.80q", member.Session, member.ClientApp, member.Workspace).
				Then("see the sessions with `orch host list`")
		}
		if err == nil {
			err = tx.Exec(`INSERT INTO member (mandate, host, workspace, conversation, tools, identity) VALUES (?, ?, ?, ?, ?, ?)`,
				id, member.Session, member.Workspace, member.Conversation, store.JSON(&member.Tools), identity)
		}
		if err != nil {
			return "", err
		}
		line, _ := json.Marshal(member)
		scope = append(scope, string(line)+identity)
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, slices.Sorted(slices.Values(scope))))), nil
}

// Members lists the hosts that are members of a Mandate.
func Members(r *store.Reader, id string) ([]work.Member, error) {
	return store.All(r, func(m *work.Member) []any {
		return []any{&m.Session, &m.ClientApp, &m.Workspace, &m.Conversation, store.JSON(&m.Tools)}
	}, `SELECT host, client_app, workspace, conversation, tools FROM member JOIN host ON id = host WHERE mandate = ? ORDER BY member.rowid`, id)
}

// Invalid refuses a Mandate of which any member is revoked, has expired or is no longer who it was.
func Invalid(r *store.Reader, id string) error {
	session, err := store.One(r, store.Value[string], `SELECT host FROM member CROSS JOIN host ON id = host
		WHERE mandate = ? AND (revoked OR expires <= ? OR host.identity != member.identity) LIMIT 1`, id, time.Now().UnixMilli())
	if errors.Is(err, store.ErrNoRow) {
		return nil
	} else if err != nil {
		return err
	}
	return fault.New(fault.MandateBlocked, "Mandate %s is blocked: its member %s is revoked, has expired or was rebound", work.ShortID(id), session).
		Then("repair that session, then pause and resume the Mandate")
}

// Permits returns why a Mandate permits no new call, or nil.
func Permits(r *store.Reader, m work.Mandate) error {
	if err := Invalid(r, m.ID); err != nil {
		return err
	}
	if closed := m.Closed(time.Now()); closed != nil {
		return closed
	}
	return nil
}

// Verify is Invalid, and also blocks the Mandate, so that a repair alone does not set it going again.
func Verify(db *store.DB, id string) error {
	_, err := store.Read(db, func(r *store.Reader) (bool, error) { return false, Invalid(r, id) })
	if fault.Is(err, fault.MandateBlocked) {
		if failed := db.Write(func(tx *store.Tx) error { return Block(tx, id) }); failed != nil {
			return failed
		}
	}
	return err
}

// Block stops a whole Mandate, because one of its members is not valid.
func Block(tx *store.Tx, id string) error {
	m, err := tx.Mandate(id)
	if err != nil || m.State == work.MandateBlocked || m.State == work.MandateCancelled {
		return err
	}
	m.State, m.Revision = work.MandateBlocked, m.Revision+1
	return errors.Join(tx.SaveMandate(&m), event(tx, work.Task{}, m.Closed(time.Now()).Message))
}
