package codex

import (
	"strings"
	"testing"

	"orch/internal/agent/agenttest"
	"orch/internal/toolgate"
)

func FuzzHandle(f *testing.F) {
	const started = `{"method":"turn/started","params":{"turn":{"id":"U"}}}` + "\n"
	usage := func(tokens string) string {
		return `{"method":"thread/tokenUsage/updated","params":{"turnId":"U","tokenUsage":{"total":{"inputTokens":` + tokens + `}}}}` + "\n"
	}
	f.Add(started + usage("1000") + `{"method":"item/started","params":{"item":{"type":"commandExecution","command":"/bin/sh -c 'ls'"}}}
{"method":"item/completed","params":{"item":{"type":"mcpToolCall","status":"failed","result":{"content":[{"text":"no"}]}}}}
{"method":"turn/completed","params":{"turn":{"status":"completed"}}}`)
	f.Add(started + `{"method":"account/rateLimits/updated","params":{"rateLimits":{"primary":{"usedPercent":100,"resetsAt":1799000000000}}}}
{"method":"turn/completed","params":{"turn":{"status":"failed","error":{"message":"usage limit","codexErrorInfo":"usageLimitExceeded"}}}}`)
	f.Add(started + usage("9000000000000000000") + usage("0") + usage("9000000000000000000"))
	f.Add(`{"id":"prompt-1","result":{"turnId":"V"}}` + "\n" + `{"id":0,"method":"item/tool/requestUserInput"}` + "\n" + `{"id":"a","error":{}}`)
	f.Add(`{"method":"item/started","params":{"item":{"id":"i","type":"fileChange","changes":[{"path":"a","kind":{"move_path":"../b"}}]}}}
{"id":0,"method":"item/fileChange/requestApproval","params":{"itemId":"i"}}`)
	f.Add(started + `{"method":"hook/completed","params":{"run":{"eventName":"postModelRequest","source":"sessionFlags"}}}` + "\n" + usage("1000") +
		`{"method":"hook/started","params":{"run":{"eventName":"preModelRequest","source":"sessionFlags"}}}`)
	child := agenttest.Child(f)
	f.Fuzz(func(t *testing.T, frames string) {
		sink := &agenttest.Sink{T: t}
		sink.Feed(frames, (&session{Child: child, sink: sink, turnstile: &turnstile{pipe: -1}, gate: toolgate.Gate{Tree: "/tree"}}).handle)
	})
}

// script undoes either way of quoting a line for a shell, and leaves other commands alone.
func FuzzScript(f *testing.F) {
	f.Add(`echo "it's" $HOME \ ` + "`date`\n")
	f.Add("")
	inDouble := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	f.Fuzz(func(t *testing.T, line string) {
		for _, quoted := range []string{"'" + strings.ReplaceAll(line, "'", `'"'"'`) + "'", `"` + inDouble.Replace(line) + `"`} {
			if got := script("/bin/bash -lc " + quoted); got != line {
				t.Errorf("%s is read as %q", quoted, got)
			}
		}
		if got := script(line); got != line && !strings.Contains(line, "sh -") {
			t.Errorf("%q became %q", line, got)
		}
	})
}
