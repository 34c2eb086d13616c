package taskcontrol

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"
)

func TestEveryEndpoint(t *testing.T) {
	bodies := map[string]string{
		"turn":     `{"client_conversation_id":"conv-7","client_turn_id":"t-1","user_message_id":"m-1","user_input":"Add pictures","task_binding":` + bindingJSON + `}`,
		"invoke":   `{"invocation_id":"` + callID + `","route":"shop","capability_revision":"` + scope + `","agent_run_id":"` + runID + `","tool":"add_picture","arguments":{}}`,
		"resume":   `{}`,
		"search":   `{"limit":3,"run_id":"` + runID + `"}`,
		"complete": `{"assistant_message_id":"a-1","content":"","status":"completed"}`,
		"token":    `{"grant_type":"refresh_token","client_app_id":"orch-agent","refresh_token":"refresh-1"}`,
	}
	before := map[string]string{"task": "caps ", "turn": "caps inspect ", "receipt": "inspect "}
	queries := map[string]string{"task": "client_conversation_id=conv-7&workspace=shop"}
	for name := range routes {
		t.Run(name, func(t *testing.T) {
			h := newHub(t)
			ok(t, h.do(name))
			log := h.saw(before[name] + name)
			r := log[len(log)-1]
			equal(t, r.body, bodies[name])
			equal(t, r.query, queries[name])
			equal(t, r.header.Get("Authorization") == "Bearer access-1", name != "token")
			equal(t, r.header.Get("Accept")+r.header.Get("Content-Type"), "application/jsonapplication/json")
		})
	}
}

func TestExactBinding(t *testing.T) {
	for name, change := range map[string]func(*Connection){
		"no such key": func(c *Connection) { c.Key = "other" },
		"hub":         func(c *Connection) { c.Binding.HubURL += "/other" },
		"app":         func(c *Connection) { c.Binding.ClientAppID = "other" },
		"workspace":   func(c *Connection) { c.Binding.Workspace = "other" },
		"session":     func(c *Connection) { c.Binding.SessionID = sessionB },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t)
			change(&h.conn)
			equal(t, fails(t, h.do("invoke"), changed).Status, 403)
			fails(t, h.do("resume"), "agent_binding_changed sdk authorization_unavailable not_dispatched inspect_original"+final)
			h.saw("")
		})
	}
	h := newHub(t)
	h.conn = Connection{}
	fails(t, h.do("caps"), "TASK_INVALID_INPUT sdk invalid_request not_dispatched none"+final)
}

func TestPlainHTTPNeedsLoopbackOrConsent(t *testing.T) {
	for _, c := range []struct {
		hub           string
		consent, want bool
	}{
		{"http://hub.invalid", false, false}, {"http://127.0.0.1.invalid", false, false}, {"http://hub.invalid", true, true},
		{"https://hub.invalid", false, true}, {"http://localhost:1", false, true}, {"http://[::1]:1", false, true},
	} {
		client, err := New(&MemoryStore{}, Options{AllowPlainHTTP: c.consent})
		ok(t, err)
		equal(t, client.checkScheme(c.hub) == nil, c.want)
	}
}

func TestSessionSwappedMidCall(t *testing.T) {
	for name, route := range routes {
		for outcome, handler := range map[string]http.HandlerFunc{"success": answer(200, route.reply), "failure": hangUp} {
			t.Run(name+" "+outcome, func(t *testing.T) {
				h := newHub(t)
				h.on(name, after(h.swapSession, handler))
				if name == "invoke" || name == "resume" {
					equal(t, fails(t, h.do(name), "agent_binding_changed sdk "+inspectDoubt).InvocationID, callID)
				} else {
					fails(t, h.do(name), changed)
				}
				equal(t, h.stored(), "access-1")
			})
		}
	}
	t.Run("the dispatch fact is kept", func(t *testing.T) {
		h := newHub(t)
		h.on("invoke", after(h.swapSession, refuse(409, CodeTaskDispatchUncertain)))
		fails(t, h.do("invoke"), "agent_binding_changed sdk "+inspectBlind)
		h = newHub(t)
		h.on("invoke", after(h.swapSession, refuse(409, CodeTaskPaused)))
		fails(t, h.do("invoke"), changed)
	})
	t.Run("between requests", func(t *testing.T) {
		h := newHub(t)
		h.on("caps", after(h.swapSession, answer(200, capsJSON)))
		fails(t, h.do("turn"), changed)
		h.saw("caps")
	})
	t.Run("deleted, and the reply discarded", func(t *testing.T) {
		h := newHub(t)
		h.on("task", after(func() { _ = h.memory.Delete(t.Context(), "shop") }, answer(200, taskJSON)))
		snapshot, err := h.Task(t.Context(), h.conn, taskID, "conv-7")
		fails(t, err, changed)
		equal(t, snapshot.TaskID, "")
	})
}

// hookedStore runs a function before each Load.
type hookedStore struct {
	Store
	hook func() error
}

func (s hookedStore) Load(ctx context.Context, key string) (Credentials, bool, error) {
	if err := s.hook(); err != nil {
		return Credentials{}, false, err
	}
	return s.Store.Load(ctx, key)
}

func TestStorageFaultChangesNoIdentity(t *testing.T) {
	h := newHub(t)
	h.reopen(hookedStore{h.memory, func() error { return errors.New("disk") }}, Options{})
	fails(t, h.do("invoke"), "storage_error sdk transport_unavailable not_dispatched restore_scope"+again)
	h.saw("")
}

func TestArgumentsAreCopiedOnEntry(t *testing.T) {
	h := newHub(t)
	arguments, binding, input := map[string]string{"sku": "A-1"}, NewTaskBinding(taskID, scope), turnInput()
	input.Renderers = []string{"table"}
	meddle := func() { arguments["sku"] = "changed" }
	h.reopen(hookedStore{h.memory, func() error { meddle(); return nil }}, Options{})
	_, err := h.Invoke(t.Context(), h.conn, invocation, scope, arguments)
	ok(t, err)
	meddle = func() { binding.TaskID, input.Renderers[0] = runID, "changed" }
	_, err = h.StartTurn(t.Context(), h.conn, &input, TurnOptions{&binding})
	ok(t, err)
	for _, r := range h.saw("invoke caps inspect turn") {
		equal(t, strings.Contains(r.body, "changed"), false)
	}
}

func TestProofs(t *testing.T) {
	no := answer(200, edit(capsJSON, `"supported":true`, `"supported":false`))
	proven := func(t *testing.T) *hub {
		h := newHub(t)
		ok(t, h.do("turn"))
		h.saw("caps inspect turn")
		return h
	}
	t.Run("reused, and nothing else is cached", func(t *testing.T) {
		h := proven(t)
		for _, name := range []string{"turn", "task", "task", "receipt", "receipt", "caps", "caps"} {
			ok(t, h.do(name))
			h.saw(name)
		}
	})
	t.Run("not shared with another client, workspace or session", func(t *testing.T) {
		h := proven(t)
		h.reopen(h.memory, Options{})
		ok(t, h.do("task"))
		h.saw("caps task")
		h.conn = h.save("shop", func(c *Credentials) { c.Workspaces = []string{"shop", "stock"} }).Connection("shop", "stock")
		h.on("task", answer(200, edit(taskJSON, "shop", "stock")))
		ok(t, h.do("task"))
		h.saw("caps task")
		h.conn = h.save("shop", func(c *Credentials) { c.SessionID = sessionB }).Connection("shop", "shop")
		ok(t, h.do("turn"))
		h.saw("caps inspect turn")
	})
	for name, spoil := range map[string]func(*hub){
		"an error": func(h *hub) {
			h.on("invoke", refuse(409, CodeTaskPaused))
			failure(h.t, h.do("invoke"))
		},
		"supported false": func(h *hub) {
			h.on("caps", no)
			answer, err := h.Capabilities(h.t.Context(), h.conn)
			ok(h.t, err)
			equal(h.t, !answer.Supported && answer.Mode == ModeRequired, true)
		},
		"a changed binding": func(h *hub) {
			h.swapSession()
			failure(h.t, h.do("task"))
			h.save("shop", func(*Credentials) {})
		},
	} {
		renegotiates := func(h *hub) {
			h.on("caps", answer(200, capsJSON))
			h.take()
			ok(h.t, h.do("turn"))
			h.saw("caps inspect turn")
		}
		t.Run("cleared by "+name, func(t *testing.T) {
			h := proven(t)
			spoil(h)
			renegotiates(h)
		})
		for _, late := range []string{"caps", "inspect"} {
			t.Run("late "+late+" not stored after "+name, func(t *testing.T) {
				h := newHub(t)
				handler, arrived, release := hold(answer(200, routes[late].reply))
				defer release()
				h.on(late, handler)
				done := make(chan error, 1)
				go func() { done <- h.do(late) }()
				<-arrived
				spoil(h)
				release()
				ok(t, <-done)
				renegotiates(h)
			})
		}
	}
}

func TestNoMandateFromTheModel(t *testing.T) {
	h := newHub(t)
	input, _ := json.Marshal(turnInput())
	for _, key := range []string{"taskBinding", "task_binding", "task_id", "taskId", `task\u005fid`} {
		for _, value := range []string{bindingJSON, "null"} {
			_, err := h.StartTurn(t.Context(), h.conn, json.RawMessage(edit(string(input), "{", `{"`+key+`":`+value+",")), TurnOptions{})
			fails(t, err, "TASK_INVALID_INPUT sdk invalid_request not_dispatched none"+final)
		}
		var options TurnOptions
		equal(t, json.Unmarshal([]byte(`{"`+key+`":`+bindingJSON+`}`), &options) == nil, key == "taskBinding")
	}
	_, err := h.StartTurn(t.Context(), h.conn, turnInput(), TurnOptions{&TaskBinding{}})
	equal(t, failure(t, err).Code, CodeTaskInvalidInput)
	h.saw("")

	_, err = h.StartTurn(t.Context(), h.conn, json.RawMessage(input), TurnOptions{})
	fails(t, err, "TASK_BINDING_CONFLICT sdk "+refusedTask) // the hub bound a turn that asked for no binding
	equal(t, h.saw("turn")[0].body, string(input))
}

func TestNoCreateOrControlMethod(t *testing.T) {
	var names []string
	for method := range reflect.TypeFor[*Client]().Methods() {
		names = append(names, method.Name)
	}
	equal(t, strings.Join(names, " "), "AccessToken Capabilities CompleteRun InspectionCapabilities Invoke Receipt Resume Search Session StartTurn Status Task VerifyTask")
}

func TestBadInputSendsNothing(t *testing.T) {
	h := newHub(t)
	for want, arguments := range map[Code]any{CodeInvalidRequest: []int{1}, CodeArgumentsTooLarge: map[string]string{"a": strings.Repeat("x", MaxArgumentsBytes)}} {
		_, err := h.Invoke(t.Context(), h.conn, invocation, scope, arguments)
		fails(t, err, string(want)+" sdk invalid_request not_dispatched none"+final)
	}
	_, err := h.Receipt(t.Context(), h.conn, Invocation{ID: "a/b"})
	equal(t, failure(t, err).Code, CodeInvalidRequest)
	h.saw("")
}

func TestNoRedirectIsFollowed(t *testing.T) {
	h := newHub(t)
	h.on("invoke", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, AgentPrefix+"/tool-invocations/"+callID+"/resume", http.StatusTemporaryRedirect)
	})
	fails(t, h.do("invoke"), "unknown_failure core "+resumeDoubt)
	h.saw("invoke")
}

func TestMeteringAndRecovery(t *testing.T) {
	t.Run("a batch is one invocation, and like calls are several", func(t *testing.T) {
		h := newHub(t)
		_, err := h.Invoke(t.Context(), h.conn, invocation, scope, map[string][]int{"skus": make([]int, 20)})
		ok(t, err)
		h.saw("invoke")
		ids := map[string]bool{}
		for range 20 {
			id := NewInvocationID()
			equal(t, IsHex64(id) && !ids[id], true)
			ids[id] = true
		}
	})
	t.Run("read-only is not unlimited", func(t *testing.T) {
		h := newHub(t)
		for _, limit := range []string{"0", "null"} {
			h.on("task", answer(200, edit(taskJSON, `calls":5`, `calls":`+limit, `consumed":1`, `consumed":0`)))
			snapshot, err := h.Task(t.Context(), h.conn, taskID, "conv-7")
			ok(t, err)
			got, _ := json.Marshal(snapshot.Policy.MaxWriteCalls)
			equal(t, string(got), limit)
		}
	})
	t.Run("approval while paused resumes nothing", func(t *testing.T) {
		h := newHub(t)
		h.on("receipt", answer(200, edit(receiptJSON, `"executed","ok":true`, `"awaiting_approval","approval_id":7,"ok":false`,
			`"attempted"`, `"not_dispatched"`, `"status":"none"`, `"status":"approved","approval_id":7`)))
		h.on("resume", refuse(409, CodeTaskPaused))
		receipt, err := h.Receipt(t.Context(), h.conn, invocation)
		ok(t, err)
		equal(t, receipt.Approval, Approval{ApprovalApproved, 7})
		h.saw("inspect receipt")
		fails(t, h.do("resume"), "TASK_PAUSED core "+refusedTask)
		h.saw("resume")
	})
	t.Run("a late result after a cancel is read from the same record", func(t *testing.T) {
		h := newHub(t)
		h.on("task", answer(200, edit(taskJSON, "active", "cancelled")))
		snapshot, err := h.Task(t.Context(), h.conn, taskID, "conv-7")
		ok(t, err)
		receipt, err := h.Receipt(t.Context(), h.conn, Invocation{ID: callID})
		ok(t, err)
		equal(t, snapshot.State == TaskCancelled && receipt.Result.Final() && receipt.Result.OK, true)
		h.saw("caps task inspect receipt")
	})
	for _, name := range []string{"invoke", "resume"} {
		t.Run("a lost reply to "+name+" is never replayed", func(t *testing.T) {
			h := newHub(t)
			ok(t, h.do("caps")) // net/http replays only on a reused connection
			h.on(name, hangUp)
			equal(t, fails(t, h.do(name), "agent_transport_unavailable sdk "+resumeDoubt).InvocationID, callID)
			h.on("receipt", refuse(404, CodeInvocationNotFound))
			equal(t, failure(t, h.do("receipt")).Category, CategoryOutcomeUnknown)
			h.saw("caps " + name + " inspect receipt")
		})
	}
	t.Run("waiting on a rate is a result, and is not retried", func(t *testing.T) {
		h := newHub(t)
		h.on("invoke", answer(200, edit(resultJSON, `"executed","ok":true,"auto_retry_allowed":false`,
			`"rejected_before_dispatch","ok":false,"auto_retry_allowed":true,"retry_after_ms":1,"rate_limit":{"level":"tool","count":1,"window_sec":60,"scope":"tool_provider_shared","source":"declaration"}`)))
		result, err := h.Invoke(t.Context(), h.conn, invocation, scope, nil)
		ok(t, err)
		equal(t, result.RateLimit.WindowSec == 60 && !result.Final(), true)
		h.saw("invoke")
	})
}

func TestVerifyTask(t *testing.T) {
	second := func(pairs ...string) http.HandlerFunc {
		return answer(200, edit(edit(taskJSON, sessionA, sessionB), pairs...))
	}
	setUp := func(t *testing.T, first, other http.HandlerFunc) (*hub, []Selection) {
		h := newHub(t)
		creds := h.save("second", func(c *Credentials) { c.SessionID, c.AccessToken = sessionB, "access-b" })
		h.on("task", func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "Bearer access-b" {
				other(w, r)
			} else {
				first(w, r)
			}
		})
		return h, []Selection{{h.conn, "conv-7"}, {creds.Connection("second", "shop"), "conv-7"}}
	}
	refused := func(h *hub, selected []Selection, blocked bool, member int, code Code) {
		h.t.Helper()
		group, err := h.VerifyTask(h.t.Context(), taskID, selected)
		equal(h.t, failure(h.t, err).Code, code)
		e, _ := errors.AsType[*GroupError](err)
		equal(h.t, e.Blocked, blocked)
		equal(h.t, e.Member, member)
		equal(h.t, group.Snapshots == nil && group.Binding == TaskBinding{}, true)
	}
	good := answer(200, taskJSON)
	t.Run("all members", func(t *testing.T) {
		h, selected := setUp(t, good, second())
		group, err := h.VerifyTask(t.Context(), taskID, selected)
		ok(t, err)
		equal(t, group.Binding, NewTaskBinding(taskID, scope))
		equal(t, group.Snapshots[1].Member.SessionID, sessionB)
	})
	for _, row := range []struct {
		name         string
		first, other http.HandlerFunc
		blocked      bool
		code         Code
	}{
		{"another scope", good, second(scope, callID), true, CodeTaskBindingConflict},
		{"another count", good, second(`count":2`, `count":3`), true, CodeTaskMemberMismatch},
		{"another member", good, good, true, CodeTaskMemberMismatch},
		{"a revoked member", good, refuse(409, CodeTaskScopeBlocked), true, CodeTaskScopeBlocked},
		{"a passing fault", good, refuse(503, CodeTaskUnavailable), false, CodeTaskUnavailable},
		{"too many requests", good, answer(429, ""), false, CodeUnknownFailure},
		{"a fault hides no lost identity", hangUp, refuse(403, CodeAgentClientDisabled), true, CodeAgentClientDisabled},
	} {
		t.Run(row.name, func(t *testing.T) {
			h, selected := setUp(t, row.first, row.other)
			refused(h, selected, row.blocked, 1, row.code)
		})
	}
	t.Run("a subset, a repeat, none, or two hubs", func(t *testing.T) {
		h, selected := setUp(t, good, second())
		refused(h, selected[:1], true, 0, CodeTaskMemberMismatch)
		h.take()
		refused(h, []Selection{selected[0], selected[0]}, true, -1, CodeTaskInvalidInput)
		refused(h, nil, true, -1, CodeTaskInvalidInput)
		selected[1].Connection.Binding.HubURL += "/other"
		refused(h, selected, true, -1, CodeTaskInvalidInput)
		h.saw("")
	})
	t.Run("rebound while a later member is read", func(t *testing.T) {
		var h *hub
		h, selected := setUp(t, good, after(func() { h.swapSession() }, second()))
		refused(h, selected, true, 0, CodeBindingChanged)
	})
}
