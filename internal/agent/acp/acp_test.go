package acp

import (
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"orch/internal/agent"
	"orch/internal/agent/agenttest"
	"orch/internal/fault"
	"orch/internal/toolgate"
)

func plain() Driver { return Driver{Profile: func(agent.Agent) Profile { return Profile{} }} }

// program is an agent in shell. cases go on a `case` over each line that it reads, and have say and update to answer with.
func program(cases string) agent.Agent {
	return agent.Agent{Name: "mine", Protocol: agent.ACP, Command: "sh", Args: []string{"-c", `
say() { printf '{"jsonrpc":"2.0","id":"%s",%s}\n' "${2:-$id}" "$1"; }
update() { printf '{"jsonrpc":"2.0","method":"session/update","params":{"update":%s}}\n' "$1"; }
while read -r line; do
	id=${line#*'"id":"'}; id=${id%%'"'*}
	case $line in ` + cases + `
	*'"initialize"'*) say '"result":{"protocolVersion":1}';;
	*session/new*) say '"result":{"sessionId":"s"}';;
	*_orch/ping*) say '"error":{"code":-32601,"message":"no"}';;
	esac
done`}}
}

type sink struct {
	agent.Discard
	mu      sync.Mutex
	entries []string
	ended   chan string
}

func (s *sink) Record(kind agent.Kind, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries = append(s.entries, string(kind)+" "+text)
}

func (s *sink) TurnEnded(failure string) { s.ended <- failure }

// runTurn returns the transcript of one turn.
func runTurn(t *testing.T, l agent.Launch) []string {
	t.Helper()
	heard := &sink{ended: make(chan string, 1)}
	l.Dir, l.Env = t.TempDir(), os.Environ()
	s, err := plain().Start(t.Context(), l, heard)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Send(t.Context(), "the job"); err != nil {
		t.Error(err)
	} else if failure := <-heard.ended; failure != "" {
		t.Error(failure)
	}
	s.Process().Stop()
	<-s.Done()
	return heard.entries
}

func TestCheckAsksForASession(t *testing.T) {
	for cases, loggedOut := range map[string]bool{
		``: false,
		`*session/new*) say '"error":{"code":-32000,"message":"Authentication required"}';;`: true,
		`*session/new*) exit 1;;`: false,
	} {
		if err := plain().Check(t.Context(), program(cases), os.Environ()); fault.Is(err, fault.AgentLoggedOut) != loggedOut || !loggedOut && err != nil {
			t.Errorf("with %s: %v", cases, err)
		}
	}
}

func TestStartRefuses(t *testing.T) {
	const offer = `"configOptions":[{"id":"m","category":"model","currentValue":"big","options":[{"group":"g","options":[{"value":"big"},{"value":"small"}]}]}]`
	for want, cases := range map[string]string{
		"speaks version 2":  `*'"initialize"'*) say '"result":{"protocolVersion":2}';;`,
		"opened no session": `*session/new*) say '"result":{}';;`,
		"offers no choice":  ``,
		`it chose "big"`:    `*session/new*|*set_config_option*) say '"result":{"sessionId":"s",` + offer + `}';;`,
	} {
		l := agent.Launch{Agent: program(cases), Env: os.Environ()}
		l.Agent.Model = "small"
		if _, err := plain().Start(t.Context(), l, agent.Discard{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestUnknownFramesBreakNothing(t *testing.T) {
	entries := runTurn(t, agent.Launch{Conversation: "old", Agent: program(`
	*session/prompt*) prompt=$id
		update '{"sessionUpdate":"agent_message_chunk","content":{"text":"Hel"}}'
		update '{"sessionUpdate":"available_commands_update"}'
		update '{"sessionUpdate":"agent_message_chunk","content":{"text":"lo"},"messageId":7}'
		update '{"sessionUpdate":"weather"}'
		echo '{"id":0,"method":"_new/thing"}';;
	*'"id":0,"error":{"code":-32601'*) say '"result":{"stopReason":"end_turn"}' "$prompt";;`)})
	want := []string{
		"note cannot continue conversation old (the agent cannot load one); starting a new one",
		"note " + agent.UnknownFrame + `{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":"weather"}}}`,
		"note " + agent.UnknownFrame + `{"id":0,"method":"_new/thing"}`,
		"text Hello",
	}
	if !slices.Equal(entries, want) {
		t.Errorf("the transcript is %q", entries)
	}
}

// The diff comes only with the first frame of its call.
func TestAStumblingAgentStillShowsItsEdit(t *testing.T) {
	entries := runTurn(t, agent.Launch{Agent: program(`
	*session/new*) if [ "$asked" ]; then say '"result":{"sessionId":"s"}'; else asked=yes; say '"error":{"code":-32603,"message":"busy"}'; fi;;
	*session/prompt*)
		update '{"sessionUpdate":"tool_call","toolCallId":"c","kind":"edit","content":[{"type":"diff","path":"a","newText":"one"}]}'
		update '{"sessionUpdate":"tool_call_update","toolCallId":"c","status":"completed","content":[{"type":"content","content":{"text":"Wrote"}}]}'
		say '"result":{"stopReason":"end_turn"}';;`)})
	if !slices.Contains(entries, "diff +one") {
		t.Errorf("the transcript is %q", entries)
	}
}

func TestNullLeavesAFieldAsItWas(t *testing.T) {
	entries := runTurn(t, agent.Launch{Agent: program(`
	*session/prompt*)
		update '{"sessionUpdate":"tool_call","toolCallId":"c","kind":"read","locations":[{"path":"a"}],"content":[{"content":{"text":"Its text"}}]}'
		update '{"sessionUpdate":"tool_call_update","toolCallId":"c","status":"completed","kind":null,"locations":null,"content":null}'
		say '"result":{"stopReason":"end_turn"}';;`)})
	if !slices.Equal(entries, []string{"tool Read: a", "result Its text"}) {
		t.Errorf("the transcript is %q", entries)
	}
}

// The agent ends its turn only if it has been cancelled, and its request has been answered so.
func TestRefusalReachesTheModel(t *testing.T) {
	for call, reason := range map[string]string{
		`"kind":"execute","title":"Run it","rawInput":{"command":["git","push"]}`: "Leave your work",
		`"kind":"move","locations":[{"path":"/tree/a"},{"path":"/etc/a"}]`:        "/etc/a",
		`"kind":"edit","title":"Change something"`:                                "did not say",
		`"kind":"fetch"`: "only for good",
	} {
		entries := runTurn(t, agent.Launch{Gate: toolgate.Gate{Tree: "/tree"}, Agent: program(`
		*'orch refused'*'` + reason + `'*) update '{"sessionUpdate":"agent_message_chunk","content":{"text":"I see"}}'; say '"result":{"stopReason":"end_turn"}';;
		*'orch refused'*) say '"error":{"code":1,"message":"another reason"}';;
		*session/prompt*) prompt=$id
			echo '{"id":0,"method":"session/request_permission","params":{"toolCall":{` + call + `},"options":[{"optionId":"a","kind":"allow_always"}]}}';;
		*session/cancel*) cancelled=yes;;
		*'"outcome":"cancelled"'*) say '"result":{"stopReason":"'${cancelled:+cancelled}'"}' "$prompt";;`)})
		if len(entries) != 3 || entries[2] != "text I see" {
			t.Errorf("for %s the transcript is %q", call, entries)
		}
	}
}

func FuzzHandle(f *testing.F) {
	update := func(fields string) string {
		return `{"method":"session/update","params":{"update":{"sessionUpdate":` + fields + "}}}\n"
	}
	const stop = `{"id":"p","result":{"stopReason":"end_turn","usage":{"inputTokens":5,"thoughtTokens":-9}}}` + "\n"
	f.Add(update(`"tool_call","toolCallId":"c","kind":"execute","rawInput":{"command":"ls"}`)+
		`{"id":0,"method":"session/request_permission","params":{"toolCall":{"toolCallId":"c"}}}`+"\n"+
		update(`"tool_call_update","toolCallId":"c","status":"completed","rawOutput":{"text":"\nExit Code: 3"}`)+stop+stop, 1)
	f.Add(update(`"usage_update","used":9000000000000000000,"cost":{"amount":2,"currency":"USD"}`)+
		update(`"usage_update","cost":{"amount":1,"currency":"USD"},"_meta":{"usage":{"inputTokens":-1}}`)+stop, 2)
	f.Add(`{"id":1,"method":"craft/drainMidTurnQueue"}`+"\n"+`{"id":"p","error":{"data":[1]}}`+"\n{}", 1)
	child := agenttest.Child(f)
	f.Fuzz(func(t *testing.T, frames string, metering int) {
		sink := &agenttest.Sink{T: t}
		s := newSession(child, agent.Launch{Gate: toolgate.Gate{Tree: "/tree"}}, Profile{Tokens: Metering(metering), Mail: Fetched}, sink)
		s.turn, s.prompted = newTurn(), true
		s.turn.prompt, s.turn.stopped = "p", make(chan struct{})
		sink.Feed(frames, s.handle)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.turn != nil && s.turn.prompt != "" {
			close(s.turn.stopped) // or a cancel would be repeated
		}
	})
}
