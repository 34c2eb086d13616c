package keeper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/agent"
	"orch/internal/agent/drivers"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/sandbox"
	"orch/internal/toolgate"
	"orch/internal/work"
)

// fence puts the sandbox and the tool gate in an agent's launch, so that both are there before its first instruction.
func (k *keeper) fence(l *agent.Launch, t Turn) error {
	if t.OnTrial && k.spec.Sandbox.Off {
		return errors.New(work.NeedsSandbox)
	}
	if _, err := sandbox.Probe(); err != nil && !k.spec.Sandbox.Off {
		if t.IsAgent {
			return err
		}
		k.notice(Notice{Text: "it runs with no sandbox, because " + err.Error()})
	}
	k.mu.Lock()
	users := *l // as it would be with none of the project's variables
	users.Env = k.confinedEnv(k.env.Env).With(t.Agent.Env...)
	k.mu.Unlock()
	state := agent.State{Write: t.Agent.State}
	if driver, ok := drivers.For(t.Agent.Protocol).(agent.Stateful); ok {
		state = driver.State(users)
		state.Write = append(state.Write, t.Agent.State...)
	}
	confined := k.confinement()
	if len(state.Write) > 0 {
		confined = k.confine(func() sandbox.Policy {
			p := k.policy(k.spec.Tree)
			p.Write, p.Shown = append(p.Write, state.Write...), append(p.Shown, besideConfig(t.Agent, users.Env)...)
			p.Secret = slices.DeleteFunc(p.Secret, func(secret string) bool { // its own login
				return slices.Contains(state.Write, filepath.Dir(secret))
			})
			return p
		})
	}
	gate := toolgate.Gate{
		Tree: k.spec.Tree, Temp: l.Env.Get("TMPDIR"), Home: l.Env.Get("HOME"), Settings: slices.Concat(state.Settings, state.Managed),
		Scope: t.Scope, ReadOnly: t.ReadOnly, Only: t.Only, Allowed: t.Allowed,
	}
	if confined.box != nil {
		gate.Writable = confined.box.Writable
	}
	if gate.Temp == "" {
		gate.Temp = os.TempDir()
	}
	l.Env, l.Sandbox, l.Gate = l.Env.With(state.Env...), confined, recordingGate{k}

	w := k.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	w.gate, w.confined, w.settings = gate, confined, readSettings(state.Settings, state.Managed)
	return nil
}

// besideConfig lists what the agent's arguments name in orch's configuration folder, which is otherwise hidden.
func besideConfig(a agent.Agent, env proc.Env) []string {
	config, err := project.XDG(env, "XDG_CONFIG_HOME", ".config")
	return slices.DeleteFunc(a.Paths(), func(path string) bool {
		return err != nil || !strings.HasPrefix(path, config+string(filepath.Separator))
	})
}

// recordingGate is the worker's tool gate, with each refusal put on record.
type recordingGate struct{ keeper *keeper }

func (g recordingGate) current() toolgate.Gate {
	w := g.keeper.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.gate
}

func (g recordingGate) Edit(dir, path string) string {
	return g.record("an edit of "+path, g.current().Edit(dir, path))
}

func (g recordingGate) Command(dir, line string) string {
	return g.record(fmt.Sprintf("`%s`", work.Headline(line, 200)), g.current().Command(dir, line))
}

func (g recordingGate) record(call, refusal string) string {
	if refusal != "" {
		g.keeper.notice(Notice{Text: "refused " + call + ": " + refusal})
	}
	return refusal
}
