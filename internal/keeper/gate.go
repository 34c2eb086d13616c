package keeper

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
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
	"orch/internal/wire"
	"orch/internal/work"
)

// maxNotices bounds what one keeper tells the hub of refusals, so that a looping agent does not fill the store.
const maxNotices = 200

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

// notice puts something in the transcript, and tells the hub without waiting for it.
func (k *keeper) notice(n Notice) {
	k.worker.transcript.Record(agent.Note, n.Text)
	if k.notices.Add(1) > maxNotices && !n.Urgent {
		return
	}
	k.telling.Go(func() {
		for {
			peer, err := k.link(k.life)
			if err == nil {
				_, err = Tell.Call(k.life, peer, n)
			}
			if !errors.Is(err, wire.ErrClosed) {
				return
			}
		}
	})
}

// awaitNotices gives the hub a moment to hear what it has been told.
func (k *keeper) awaitNotices() {
	told := make(chan struct{})
	go func() {
		k.telling.Wait()
		close(told)
	}()
	proc.Within(answerPatience/5, told)
}

// settingsDigest stands for the content of an agent's settings and hooks, by file.
type settingsDigest struct {
	roots, skipped []string
	files          map[string][sha256.Size]byte
}

func readSettings(roots, skipped []string) settingsDigest {
	d := settingsDigest{roots, skipped, map[string][sha256.Size]byte{}}
	for _, root := range roots {
		_ = filepath.WalkDir(root+string(filepath.Separator)+".", d.add) // a folder, even through a symlink
		_ = d.add(root, nil, nil)
	}
	return d
}

func (d settingsDigest) add(path string, entry fs.DirEntry, _ error) error {
	if entry != nil && entry.IsDir() && (entry.Name() == ".git" || slices.Contains(d.skipped, path)) {
		return fs.SkipDir
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		hash := sha256.New()
		_, _ = io.Copy(hash, io.LimitReader(file, 1<<20))
		d.files[filepath.Clean(path)] = [sha256.Size]byte(hash.Sum(nil))
	}
	return nil
}

// checkSettings tells the user if the agent's settings are not as they were when it started, or was last looked at.
// They can lie among state that it has to write, where the OS cannot guard them.
func (k *keeper) checkSettings() {
	w := k.worker
	w.mu.Lock()
	before := w.settings
	w.settings = readSettings(before.roots, before.skipped)
	now := w.settings
	w.mu.Unlock()

	changed := maps.Clone(before.files)
	maps.Copy(changed, now.files)
	maps.DeleteFunc(changed, func(path string, _ [sha256.Size]byte) bool { return before.files[path] == now.files[path] })
	if len(changed) > 0 {
		k.notice(Notice{Urgent: true, Text: "your agent's settings changed while this worker ran; unless you changed them yourself, look at " + work.List(slices.Sorted(maps.Keys(changed)))})
	}
}

// denied is told what failed for the agent, and puts on record what of it the sandbox caused.
func (k *keeper) denied(output string) {
	w := k.worker
	w.mu.Lock()
	confined := w.confined
	w.mu.Unlock()
	advice := confined.explain(output)
	if advice == "" {
		return
	}
	w.mu.Lock()
	news := advice != w.denial
	w.denial = advice
	w.mu.Unlock()
	if news {
		k.notice(Notice{Text: advice})
	}
}
