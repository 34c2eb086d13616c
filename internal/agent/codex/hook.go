package codex

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"orch/internal/agent"
	"orch/internal/work"
)

// hookConfig is the part of a thread's config that sets up the turnstile's hooks.
type hookConfig struct {
	Before []hookGroup          `json:"hooks.PreModelRequest"`
	After  []hookGroup          `json:"hooks.PostModelRequest"`
	Trust  map[string]hookTrust `json:"hooks.state"`
}

// The fields of hookGroup and hook are in the order in which Codex hashes them.
type hookGroup struct {
	Event string `json:"event_name,omitempty"`
	Hooks []hook `json:"hooks"`
}

type hook struct {
	Async   bool   `json:"async"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"` // in seconds
	Type    string `json:"type"`
}

type hookTrust struct {
	Hash string `json:"trusted_hash"`
}

func (t *turnstile) config() hookConfig {
	c := hookConfig{Trust: map[string]hookTrust{}}
	c.Before = c.trusted("pre_model_request", `read -r _ <"$0"`, t.pipePath())
	c.After = c.trusted("post_model_request", `cat >"$0"`, t.replyPath())
	return c
}

// trusted makes a hook that runs script on a file, and vouches for it with the hash without which Codex would skip it.
func (c hookConfig) trusted(event, script, path string) []hookGroup {
	// Codex gives the line to the user's shell, which may not be a POSIX one.
	command := "exec /bin/sh -c " + work.ShellWord(script) + " " + work.ShellWord(path)
	hooks := []hook{{Command: command, Timeout: int(agent.ToolTimeout.Seconds()), Type: "command"}}
	var canonical bytes.Buffer
	out := json.NewEncoder(&canonical)
	out.SetEscapeHTML(false)
	_ = out.Encode(hookGroup{Event: event, Hooks: hooks})
	hash := sha256.Sum256(bytes.TrimSpace(canonical.Bytes()))
	c.Trust["/<session-flags>/config.toml:"+event+":0:0"] = hookTrust{fmt.Sprintf("sha256:%x", hash)}
	return []hookGroup{{Hooks: hooks}}
}

// hookRun is one run of a hook, which may be the user's.
type hookRun struct{ EventName, Source string }

// is reports whether it is orch's own hook for that event.
func (r hookRun) is(event string) bool { return r.EventName == event && r.Source == "sessionFlags" }
