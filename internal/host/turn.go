package host

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"orch/internal/mandate"
	"orch/internal/store"
	"orch/internal/work"
	tc "orch/taskcontrol"
)

// turn is what the wire calls a run. Of what was said in it, only digests are kept.
type turn struct {
	id, host, workspace, conversation, name, identity, mandate, digest, reply, ending string
}

const turnColumns = `id, host, workspace, conversation, name, identity, mandate, digest, reply, ending`

func (t *turn) fields() []any {
	return []any{&t.id, &t.host, &t.workspace, &t.conversation, &t.name, &t.identity, &t.mandate, &t.digest, &t.reply, &t.ending}
}

// ownTurn returns one of a session's turns.
func ownTurn(r *store.Reader, who session, id string) (turn, error) {
	t, err := store.One(r, (*turn).fields, `SELECT `+turnColumns+` FROM turn WHERE id = ? AND host = ?`, strings.ToLower(id), who.ID)
	if errors.Is(err, store.ErrNoRow) {
		err = refuse(tc.CodeRunNotFound, "the session has no such run")
	}
	return t, err
}

// activeTurn returns a turn that can go on in a workspace.
func activeTurn(r *store.Reader, who session, id, workspace string) (turn, error) {
	t, err := ownTurn(r, who, id)
	switch {
	case err != nil:
		return t, err
	case t.ending != "":
		return t, refuse(tc.CodeTaskRunInactive, "the run has ended")
	case t.workspace != workspace:
		return t, refuse(tc.CodeTaskBindingConflict, "the run belongs to another workspace")
	case t.mandate == "":
		return t, mayGoUnbound(r, who)
	}
	return t, nil
}

func mayGoUnbound(r *store.Reader, who session) error {
	required, err := marked(r, who.ID)
	if required {
		return refuse(tc.CodeTaskRequired, "the session has been a member of a Mandate, so each of its runs needs a task_binding")
	}
	return err
}

// startTurn begins a run, or returns the one that the same request began.
func (s *Service) startTurn(r *http.Request, who session) (reply tc.TurnContext, err error) {
	var req tc.TurnRequest
	workspace := r.PathValue("workspace")
	if err := cmp.Or(who.enter(workspace), readBody(r, &req)); err != nil {
		return reply, err
	}
	t := turn{
		id: uuid.NewString(), host: who.ID, workspace: workspace, conversation: req.ClientConversationID, name: req.ClientTurnID,
		identity: who.identity, digest: digest(req),
	}
	var own work.Member
	if req.TaskBinding != nil {
		var sc scope
		if sc, own, err = s.verified(req.TaskBinding.TaskID, who.ID, workspace, t.conversation); err != nil {
			return reply, err
		}
		if t.mandate = sc.ID; sc.ScopeHash != req.TaskBinding.ScopeHash {
			return reply, refuse(tc.CodeTaskBindingConflict, "that is not the Mandate's scope_hash")
		}
	}
	offered, err := s.offered(r.Context(), who, t, own)
	if err != nil {
		return reply, err
	}
	err = s.DB.Write(func(tx *store.Tx) error {
		if err := t.permitted(tx.Reader, who); err != nil {
			return err
		}
		return t.add(tx)
	})
	return tc.TurnContext{
		SchemaVersion: tc.SchemaTurnContext, RunID: t.id, ProfileRevision: who.identity, CapabilityRevision: offered.revision,
		TaskBinding: req.TaskBinding, ActiveTools: offered.best(req.UserInput, 0, tc.MaxActiveTools),
	}, err
}

// permitted returns why the turn may not be taken now, or nil.
func (t turn) permitted(r *store.Reader, who session) error {
	if t.mandate == "" {
		return mayGoUnbound(r, who)
	}
	m, err := r.Mandate(t.mandate)
	return cmp.Or(err, mandate.Permits(r, m))
}

// offered returns the tools of a turn that is permitted. One with no Mandate has none, and starts no server.
func (s *Service) offered(ctx context.Context, who session, t turn, own work.Member) (catalogue, error) {
	_, err := store.Read(s.DB, func(r *store.Reader) (bool, error) { return false, t.permitted(r, who) })
	if err != nil || t.mandate == "" {
		return catalogue{revision: digest(tc.Tools{})}, err
	}
	return s.catalogue(ctx, own)
}

// add stores the turn, or takes the id of the one that it repeats.
func (t *turn) add(tx *store.Tx) error {
	first, err := store.One(tx.Reader, (*turn).fields, `SELECT `+turnColumns+` FROM turn WHERE host = ? AND workspace = ? AND conversation = ? AND name = ?`,
		t.host, t.workspace, t.conversation, t.name)
	if errors.Is(err, store.ErrNoRow) {
		return tx.Exec(`INSERT INTO turn (`+turnColumns+`, began) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, append(t.fields(), now().UnixMilli())...)
	}
	if t.id = first.id; err == nil && first.digest != t.digest {
		return refuse(tc.CodeTurnConflict, "that client_turn_id was already used, with other content")
	}
	return err
}

// search is the way past the tools that a turn lists.
func (s *Service) search(r *http.Request, who session) (reply tc.SearchResult, err error) {
	var req tc.SearchRequest
	workspace := r.PathValue("workspace")
	if err := cmp.Or(who.enter(workspace), readBody(r, &req)); err != nil {
		return reply, err
	}
	var t turn
	var own work.Member
	if req.RunID != "" {
		t, err = store.Read(s.DB, func(r *store.Reader) (turn, error) { return activeTurn(r, who, req.RunID, workspace) })
	}
	if err == nil && t.mandate != "" {
		_, own, err = s.verified(t.mandate, who.ID, workspace, t.conversation)
	}
	if err != nil {
		return reply, err
	}
	offered, err := s.offered(r.Context(), who, t, own)
	return tc.SearchResult{
		SchemaVersion: tc.SchemaSearch, CapabilityRevision: offered.revision,
		Tools: offered.best(req.Query, min(1, len(words(req.Query))), req.Limit),
	}, err
}

// completeTurn ends a run, whatever has become of its Mandate. Its calls can still be read and resumed.
func (s *Service) completeTurn(r *http.Request, who session) (reply tc.RunCompletion, err error) {
	var req tc.CompleteRequest
	if err := readBody(r, &req); err != nil {
		return reply, err
	}
	ending := digest(req)
	err = s.DB.Write(func(tx *store.Tx) error {
		t, err := ownTurn(tx.Reader, who, r.PathValue("id"))
		reply = tc.RunCompletion{SchemaVersion: tc.SchemaRunCompletion, RunID: t.id, Status: req.Status}
		if err != nil || t.ending == ending {
			return err
		}
		if t.ending != "" {
			return refuse(tc.CodeRunCompletionConflict, "the run has already ended in another way")
		}
		taken, err := store.One(tx.Reader, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM turn WHERE host = ? AND workspace = ? AND conversation = ? AND reply = ?)`,
			t.host, t.workspace, t.conversation, req.AssistantMessageID)
		if taken {
			return refuse(tc.CodeAssistantMessageConflict, "that assistant_message_id ended another run")
		}
		return errors.Join(err, tx.Exec(`UPDATE turn SET reply = ?, ending = ? WHERE id = ?`, req.AssistantMessageID, ending, t.id))
	})
	return reply, err
}
