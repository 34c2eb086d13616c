package host

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/mandate"
	"orch/internal/store"
	"orch/internal/work"
	tc "orch/taskcontrol"
)

// MemberSyntax is how a person writes a member. Neither separator can be part of a name.
const MemberSyntax = "SESSION/WORKSPACE/CONVERSATION[=TOOL,...]"

// CreateMandate checks a new Mandate's members, however they were given, and has the ledger make it.
func (s *Service) CreateMandate(ctx context.Context, from api.Caller, req api.MandateRequest) (none api.MandateView, err error) {
	if n := len(req.Members) + len(req.Typed); n > tc.MaxMembers {
		return none, fault.New(fault.Usage, "that is %d members, and a Mandate has at most %d", n, tc.MaxMembers).Then("split them over several Mandates")
	}
	for _, text := range req.Typed {
		m, err := s.parseMember(ctx, text)
		if err != nil {
			return none, err
		}
		req.Members = append(req.Members, m)
	}
	for i := range req.Members {
		m := &req.Members[i]
		m.Session = strings.ToLower(m.Session)
		if err := wireMember(*m).Validate(); err != nil {
			return none, fault.New(fault.Usage, "member %d: %v", i+1, err).Then("write it as %s", MemberSyntax)
		}
		if slices.ContainsFunc(req.Members[:i], is(m.Session, m.Workspace, m.Conversation)) {
			return none, fault.New(fault.Usage, "member %d repeats an earlier one", i+1).Then("give each session, workspace and conversation once, with all its tools")
		}
		conn, _, err := s.Gateway.Open(ctx, m.Workspace)
		if err != nil {
			return none, err
		}
		for _, name := range m.Tools {
			if _, known := conn.Tool(name); !known {
				return none, fault.New(fault.NoTool, "member %d: the server %s has no tool %s", i+1, m.Workspace, name).Then("see its tools with `orch tool list`")
			}
		}
	}
	return s.Mandates.Create(ctx, from, req)
}

// parseMember reads MemberSyntax. With no tools, a member gets those that its server has now.
func (s *Service) parseMember(ctx context.Context, text string) (m work.Member, err error) {
	place, tools, limited := strings.Cut(text, "=")
	parts := strings.Split(place, "/")
	if len(parts) != 3 {
		return m, fault.New(fault.Usage, "--member cannot be %.200q", text).Then("write it as %s", MemberSyntax)
	}
	who, err := store.Read(s.DB, func(r *store.Reader) (session, error) { return find(r, parts[0]) })
	m = work.Member{Session: who.ID, ClientApp: who.App, Workspace: strings.ToLower(parts[1]), Conversation: parts[2]}
	if err != nil || limited {
		m.Tools = strings.Split(tools, ",")
		return m, err
	}
	conn, _, err := s.Gateway.Open(ctx, m.Workspace)
	if err != nil {
		return m, err
	}
	for _, tool := range conn.Tools() {
		m.Tools = append(m.Tools, tool.Name)
	}
	return m, nil
}

func is(session, workspace, conversation string) func(work.Member) bool {
	return func(m work.Member) bool {
		return m.Session == session && m.Workspace == workspace && m.Conversation == conversation
	}
}

func wireMember(m work.Member) tc.Member {
	return tc.Member{SessionID: m.Session, ClientAppID: m.ClientApp, Workspace: m.Workspace, ClientConversationID: m.Conversation, AllowedTools: m.Tools}
}

// scope is a Mandate with its members.
type scope struct {
	work.Mandate
	members []work.Member
}

// readScope returns a Mandate that has hosts as members. No other exists for HTTP.
func readScope(r *store.Reader, id string) (sc scope, err error) {
	if !tc.IsUUID(id) {
		return sc, refuse(tc.CodeTaskInvalidInput, "a Mandate's id is a UUID")
	}
	if sc.members, err = mandate.Members(r, strings.ToLower(id)); err != nil {
		return sc, err
	}
	if len(sc.members) == 0 {
		return sc, refuse(tc.CodeTaskNotFound, "there is no such Mandate")
	}
	sc.Mandate, err = r.Mandate(id)
	return sc, err
}

// membership returns a Mandate and the caller's part in it.
func membership(r *store.Reader, id, session, workspace, conversation string) (scope, work.Member, error) {
	sc, err := readScope(r, id)
	if err != nil {
		return sc, work.Member{}, err
	}
	i := slices.IndexFunc(sc.members, is(session, workspace, conversation))
	if i < 0 {
		return sc, work.Member{}, refuse(tc.CodeTaskMemberMismatch, "that session, workspace and conversation are no member of the Mandate")
	}
	return sc, sc.members[i], nil
}

// verified is membership, once every member is found valid.
func (s *Service) verified(id, session, workspace, conversation string) (sc scope, own work.Member, err error) {
	sc, err = store.Read(s.DB, func(r *store.Reader) (sc scope, err error) {
		sc, own, err = membership(r, id, session, workspace, conversation)
		return sc, err
	})
	if err == nil {
		err = mandate.Verify(s.DB, sc.ID)
	}
	return sc, own, err
}

func (sc scope) snapshot(own work.Member) tc.Snapshot {
	policy := tc.Policy{MaxWriteCalls: sc.Terms.MaxWriteCalls, MaxConcurrent: *sc.Terms.MaxConcurrent}
	if at := sc.Terms.ExpiresAt; at != nil {
		policy.ExpiresAt = new(tc.NewTime(*at))
	}
	return tc.Snapshot{
		SchemaVersion: tc.SchemaTask, TaskID: sc.ID, State: tc.TaskState(sc.State), Revision: sc.Revision, LedgerSequence: sc.Sequence, ScopeHash: sc.ScopeHash,
		MemberCount: len(sc.members), Member: wireMember(own), Policy: policy, Counters: tc.Counters(sc.Counters), Metering: tc.Metering,
	}
}

func (s *Service) capabilities(_ *http.Request, who session) (tc.Capabilities, error) {
	required, err := store.Read(s.DB, func(r *store.Reader) (bool, error) { return marked(r, who.ID) })
	if required {
		return tc.NewCapabilities(tc.ModeRequired), err
	}
	return tc.NewCapabilities(tc.ModeOptional), err
}

func (s *Service) showTask(r *http.Request, who session) (none tc.Snapshot, err error) {
	query, err := readQuery(r, "workspace", "client_conversation_id")
	workspace, conversation := query.Get("workspace"), query.Get("client_conversation_id")
	if err != nil || !tc.IsWorkspace(workspace) || !tc.IsID(conversation) {
		return none, refuse(tc.CodeTaskInvalidInput, "the query must be one workspace and one client_conversation_id")
	}
	sc, own, err := s.verified(r.PathValue("id"), who.ID, workspace, conversation)
	if err != nil {
		return none, err
	}
	return sc.snapshot(own), nil
}
