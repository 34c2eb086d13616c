package claude

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"orch/internal/agent/agenttest"
	"orch/internal/toolgate"
)

func FuzzHandle(f *testing.F) {
	const started = `{"type":"command_lifecycle","command_uuid":"u","state":"started"}` + "\n"
	f.Add(started + `{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash","input":{"command":"ls"}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","is_error":true,"content":[{"type":"image"}]}]}}
{"type":"result","model_usage_since_last_result":{"m":{"inputTokens":10,"outputTokens":5,"costUSD":0.5}}}`)
	f.Add(started + `{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1799000000000,"unifiedWindows":{"five_hour":{"utilization":-1,"resetsAt":4000000000}}}}
{"type":"result","is_error":true,"api_error_status":429,"result":"no"}`)
	f.Add(started + `{"type":"result","model_usage_since_last_result":{"m":{"inputTokens":-1,"costUSD":1e308},"n":{"costUSD":1e308}}}`)
	f.Add(`{"type":"control_request","request_id":"r","request":{"subtype":"hook_callback","input":{"hook_event_name":"PreToolUse","tool_name":"Write","tool_input":{"file_path":"../a"}}}}
{"type":"control_request","request":{"subtype":"hook_callback","input":{"hook_event_name":"PostToolUse","tool_use_id":"t"}}}
{"type":"control_response","response":{"subtype":"error","request_id":"r"}}
{"type":"system","subtype":"api_retry","attempt":1}`)
	reading := func(usage string) string {
		return `{"type":"control_response","response":{"subtype":"success","request_id":"usage-1","response":{"session":{"model_usage":{"m":` + usage + "}}}}}\n"
	}
	f.Add(started + reading(`{"inputTokens":5,"costUSD":1}`) + reading(`{"inputTokens":50,"costUSD":3}`) + reading(`{"outputTokens":9,"costUSD":0.5}`) +
		`{"type":"stream_event","event":{"type":"message_stop"}}
{"type":"result","model_usage_since_last_result":{"m":{"inputTokens":10,"costUSD":0.1}}}`)
	child, gate := agenttest.Child(f), toolgate.Gate{Tree: f.TempDir()}
	f.Fuzz(func(t *testing.T, frames string) {
		sink := &agenttest.Sink{T: t}
		sink.Feed(frames, (&session{Child: child, sink: sink, gate: gate, parts: map[string][]string{}}).handle)
	})
}

// The parts add up to the mail, and all but the last of a full set fit a hook.
func FuzzSplit(f *testing.F) {
	f.Add("short", uint16(1))
	f.Add("a line\n", uint16(3000))
	f.Add("🦀a", uint16(30000))
	f.Add("\x80", uint16(20000))
	f.Fuzz(func(t *testing.T, piece string, times uint16) {
		text := strings.Repeat(piece, min(int(times), 2*mailHooks*maxPart/max(1, len(piece))))
		parts := split(text)
		var whole strings.Builder
		for i, part := range parts {
			if i >= mailHooks || i < mailHooks-1 && len(part) > 10_000 || utf8.ValidString(piece) && !utf8.ValidString(part) {
				t.Errorf("part %d has %d bytes: %.40q", i+1, len(part), part)
			}
			if len(parts) > 1 {
				part = strings.TrimPrefix(part, fmt.Sprintf("(part %d of %d, which continue one another)\n", i+1, len(parts)))
			}
			whole.WriteString(part)
		}
		if whole.String() != text {
			t.Errorf("%d bytes became %d", len(text), whole.Len())
		}
	})
}
