package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"orch/internal/proc"
	"orch/internal/worktree"
)

// patience bounds every wait, so that a hang fails its own test.
var patience = 90 * time.Second

// TestScripts runs testdata/script. A script starts in $REPO, to which $WORK/repo links, whose first commit
// on main holds README.md and the script's files under repo/. Besides testscript's own:
//
//	exits N PROGRAM ARG...    runs a program, which must exit with N
//	json PATH REGEXP          the value at a dotted path of the last stdout must match in full;
//	                          in a list, a step is an index, or the key or session of an item
//	json PATH -> VARIABLE     stores that value
//	until SHELL               waits until a line of shell succeeds
//	state KEY STATE           waits until a task is in a state
//	gone FILE                 the process whose id is in the file must have ended
//	reboot                    kills every process of the script's machine at once
//	suspend DURATION          stops them all for that long, as a laptop's sleep does
//	orchs N WORDS             waits until N processes run `orch WORDS…`
//	hosts NAME...             makes hosts under $HOSTS for the stand-in ssh, and adds $WORK/launchers.yaml to the configuration
//
// A worker that must wait for the script runs `sh $WORK/await NAME`, until $WORK/NAME exists.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:   filepath.Join("testdata", "script"),
		Setup: setUpScript,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "json": jsonField, "until": until, "state": awaitState, "gone": gone,
			"reboot": reboot, "suspend": suspend, "orchs": countOrchs, "hosts": makeHosts,
		},
	})
}

type scriptCleaner struct {
	testscript.T
	env *testscript.Env
}

func (c scriptCleaner) Cleanup(f func()) { c.env.Defer(f) }

func setUpScript(env *testscript.Env) error {
	// Workers may make no file beside a checkout or a home, so those lie apart from $WORK.
	apart := env.WorkDir + "-user"
	env.Defer(func() { _ = worktree.RemoveAll(apart) })
	env.Cd = filepath.Join(apart, "repo")
	env.Vars = slices.Concat(env.Vars, newMachine(scriptCleaner{env.T(), env}, filepath.Join(apart, "home"), env.WorkDir), []string{"REPO=" + env.Cd})
	first := exec.Command("/bin/sh", "-ec", `
		echo 'until [ -e "$WORK/$1" ]; do sleep 0.02; done' > await
		mkdir -p repo && mv repo "$REPO" && ln -s "$REPO" repo && cd repo && echo '# A project' > README.md
		git init -q && git add -A && git commit -qm 'First commit'`)
	first.Dir, first.Env = env.WorkDir, env.Vars
	if out, err := first.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit status %d, want %s", code, args[0])
	}
}

func jsonField(ts *testscript.TestScript, negate bool, args []string) {
	value, err := lookUp([]byte(ts.ReadFile("stdout")), args[0])
	ts.Check(err)
	if args[1] == "->" {
		ts.Setenv(args[2], value)
	} else if regexp.MustCompile(`(?s)^(?:`+args[1]+`)$`).MatchString(value) == negate {
		ts.Fatalf("%s is %q", args[0], value)
	}
}

// lookUp returns a string's text, or any other value's JSON.
func lookUp(value json.RawMessage, path string) (string, error) {
	for step := range strings.SplitSeq(path, ".") {
		members, err := membersOf(value)
		if value = members[step]; value == nil {
			return "", errors.Join(fmt.Errorf("there is no %q on the way to %s", step, path), err)
		}
	}
	if value[0] != '"' {
		return string(value), nil
	}
	var text string
	err := json.Unmarshal(value, &text)
	return text, err
}

func membersOf(value json.RawMessage) (members map[string]json.RawMessage, err error) {
	if !bytes.HasPrefix(value, []byte("[")) {
		err = json.Unmarshal(value, &members)
		return members, err
	}
	var items []json.RawMessage
	err = json.Unmarshal(value, &items)
	members = map[string]json.RawMessage{"length": json.RawMessage(strconv.Itoa(len(items)))}
	for i, item := range items {
		var names struct{ Key, Session string }
		_ = json.Unmarshal(item, &names) // it need not be an object
		members[names.Session], members[names.Key], members[strconv.Itoa(i)] = item, item, item
	}
	return members, err
}

// eventually waits for what another process does, of which no event tells.
func eventually(holds func() bool) bool {
	for start := time.Now(); time.Since(start) < patience; time.Sleep(20 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

func until(ts *testscript.TestScript, _ bool, args []string) {
	if !eventually(func() bool { return ts.Exec("sh", "-c", args[0]) == nil }) {
		ts.Fatalf("it never succeeded")
	}
}

func awaitState(ts *testscript.TestScript, _ bool, args []string) {
	reached := eventually(func() bool {
		_ = ts.Exec("orch", "task", "show", args[0], "--json") // the task may not exist yet
		state, _ := lookUp([]byte(ts.ReadFile("stdout")), "state")
		return state == args[1]
	})
	if !reached {
		ts.Fatalf("%s never became %s", args[0], args[1])
	}
}

func gone(ts *testscript.TestScript, negate bool, args []string) {
	data, err := os.ReadFile(ts.MkAbs(args[0]))
	ts.Check(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(data)))
	ts.Check(err)
	if alive := len(proc.Ancestors(pid)) > 0; alive != negate {
		ts.Fatalf("process %d: alive is %t", pid, alive)
	}
}

func machineOf(ts *testscript.TestScript) []proc.ID {
	return proc.Marked("ORCH_RUNTIME_DIR=" + ts.Getenv("ORCH_RUNTIME_DIR"))
}

// freeze stops each process before any can see another's end, or start one more.
func freeze(ts *testscript.TestScript) map[proc.ID]bool {
	frozen := map[proc.ID]bool{}
	for before := -1; before < len(frozen); {
		before = len(frozen)
		for _, id := range machineOf(ts) {
			id.Signal(syscall.SIGSTOP)
			frozen[id] = true
		}
	}
	return frozen
}

func reboot(ts *testscript.TestScript, _ bool, _ []string) {
	for id := range freeze(ts) {
		id.Signal(syscall.SIGKILL)
	}
	if !eventually(func() bool { return len(machineOf(ts)) == 0 }) {
		ts.Fatalf("%v are left", machineOf(ts))
	}
}

func suspend(ts *testscript.TestScript, _ bool, args []string) {
	d, err := time.ParseDuration(args[0])
	ts.Check(err)
	frozen := freeze(ts)
	time.Sleep(d)
	for id := range frozen {
		id.Signal(syscall.SIGCONT)
	}
}

func countOrchs(ts *testscript.TestScript, _ bool, args []string) {
	count := func() (n int) {
		for _, id := range machineOf(ts) {
			line, _ := exec.Command("ps", "-o", "args=", "-p", strconv.Itoa(id.PID)).Output()
			if program, words, _ := strings.Cut(string(line), " "); filepath.Base(program) == "orch" && strings.HasPrefix(words, args[1]) {
				n++
			}
		}
		return n
	}
	if !eventually(func() bool { return strconv.Itoa(count()) == args[0] }) {
		ts.Fatalf("there are %d", count())
	}
}

func makeHosts(ts *testscript.TestScript, _ bool, names []string) {
	standIn, err := filepath.Abs(filepath.Join("testdata", "ssh"))
	ts.Check(err)
	ts.Setenv("HOSTS", filepath.Join(filepath.Dir(ts.Getenv("HOME")), "hosts"))
	ts.Check(ts.Exec("sh", append([]string{"-ec", `
		ln -s "$0" "$ORCH_RUNTIME_DIR/bin/ssh"
		for host; do mkdir -p "$HOSTS/$host/bin"; cp -R "$HOME/.config" "$HOSTS/$host"; done
		cat "$WORK/launchers.yaml" >> "$HOME/.config/orch/config.yaml"`, standIn}, names...)...))
}
