package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"orch/internal/api"
	"orch/internal/work"
)

var linearSeed = flag.Uint64("linear.seed", 1, "seeds what the clients of the linearizability tests do")

// A history is a file to which any process appends "call ID JSON" and "return ID JSON". The order of its lines is time.
type history[In, Out any] struct {
	t    *testing.T
	file *os.File
	ids  atomic.Int64
}

func newHistory[In, Out any](u *user) *history[In, Out] {
	file, err := os.OpenFile(filepath.Join(u.work, "history"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { file.Close() })
	return &history[In, Out]{t: u.t, file: file}
}

// call records the start of an operation, and returns the function that records its end.
func (h *history[In, Out]) call(in In) func(Out) {
	id := h.ids.Add(1)
	add := func(kind string, value any) {
		data, _ := json.Marshal(value)
		if _, err := fmt.Fprintf(h.file, "%s %d %s\n", kind, id, data); err != nil {
			h.t.Error(err)
		}
	}
	add("call", in)
	return func(out Out) { add("return", out) }
}

// check fails the test unless the history is linearizable. An operation
// whose caller was killed returns the zero Out, after all others.
func (h *history[In, Out]) check(model porcupine.Model) {
	data, err := os.ReadFile(h.file.Name())
	if err != nil {
		h.t.Fatal(err)
	}
	var ops []porcupine.Operation
	index := map[string]int{}
	for now, line := range strings.Split(strings.TrimSpace(string(data)), "\n") {
		if parts := strings.SplitN(line, " ", 3); parts[0] == "call" {
			index[parts[1]] = len(ops)
			ops = append(ops, porcupine.Operation{Input: decode[In](h.t, parts[2]), Call: int64(now), Output: *new(Out), Return: int64(len(data))})
		} else {
			op := &ops[index[parts[1]]]
			op.Output, op.Return = decode[Out](h.t, parts[2]), int64(now)
		}
	}
	h.t.Logf("%d operations", len(ops))
	if result := porcupine.CheckOperationsTimeout(model, ops, patience); result != porcupine.Ok {
		h.t.Errorf("with seed %d, the verdict on this history is %s:\n%s", *linearSeed, result, data)
	}
}

// contend has each client act until it has had enough. Now and then the first kills the hub under the others.
func (u *user) contend(clients int, act func(client int, dice *rand.Rand) (enough bool)) {
	const actsPerKill, leastKills = 6, 4
	var wg sync.WaitGroup
	var kills atomic.Int64
	start := time.Now()
	for client := range clients {
		wg.Go(func() {
			dice := rand.New(rand.NewPCG(*linearSeed, uint64(client)))
			for n := 1; (!act(client, dice) || kills.Load() < leastKills) && !u.t.Failed(); n++ {
				if time.Since(start) > 3*patience {
					u.t.Error("the clients got nowhere")
				}
				if client == 0 && n%actsPerKill == 0 {
					if hub, _ := tryJSON[api.Hub](u, "hub", "status"); hub.PID > 0 && syscall.Kill(hub.PID, syscall.SIGKILL) == nil {
						kills.Add(1)
					}
				}
			}
		})
	}
	wg.Wait()
	u.t.Logf("%d kills", kills.Load())
}

// tryJSON runs orch from any goroutine. Only a task's wrong state may make it fail.
func tryJSON[T any](u *user, args ...string) (value T, ok bool) {
	r := u.run("orch", append(args, "--json")...)
	if r.exit != 0 && strings.Contains(r.stdout, `"wrong_state"`) {
		return value, false
	}
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil || r.exit != 0 {
		u.t.Errorf("orch %q exited %d\n%s%s", args, r.exit, r.stdout, r.stderr)
	}
	return value, r.exit == 0
}

type (
	// mailCall sends, acknowledges or, with neither, reads. A text is its own request id.
	mailCall struct{ Send, Ack string }

	mailAnswer struct {
		ID       work.MessageID
		Delivery string
		Texts    []string
	}

	inboxState struct {
		texts      []string
		ids        []work.MessageID
		deliveries []string
		from, to   int // the open Delivery is texts[from:to]
	}
)

var inboxModel = porcupine.Model{
	Init:  func() any { return inboxState{} },
	Equal: reflect.DeepEqual,
	Step: func(state, input, output any) (bool, any) {
		s, _ := state.(inboxState)
		in, _ := input.(mailCall)
		out, _ := output.(mailAnswer)
		return s.step(in, out)
	},
}

func (s inboxState) step(in mailCall, out mailAnswer) (bool, inboxState) {
	open := ""
	if s.to > s.from {
		open = s.deliveries[len(s.deliveries)-1]
	}
	switch first := slices.Index(s.texts, in.Send); {
	case first >= 0:
		return out.ID == s.ids[first], s
	case in.Send != "":
		newest := len(s.ids) == 0 || out.ID > s.ids[len(s.ids)-1]
		s.texts, s.ids = append(slices.Clip(s.texts), in.Send), append(slices.Clip(s.ids), out.ID)
		return newest, s
	case in.Ack != "":
		if in.Ack == open {
			s.from = s.to
		}
		return slices.Contains(s.deliveries, in.Ack), s
	case open != "":
		return out.Delivery == open && slices.Equal(out.Texts, s.texts[s.from:s.to]), s
	case len(out.Texts) == 0:
		return s.to == len(s.texts), s
	}
	// A new Delivery need not hold all that waits: a read whose answer was lost may have made it.
	fresh := !slices.Contains(s.deliveries, out.Delivery)
	s.to, s.deliveries = min(s.from+len(out.Texts), len(s.texts)), append(slices.Clip(s.deliveries), out.Delivery)
	return fresh && slices.Equal(out.Texts, s.texts[s.from:s.to]), s
}

func TestMailIsLinearizable(t *testing.T) {
	t.Parallel()
	const clients, letters = 4, 60
	u := newUser(t)
	u.must("orch", "task", "add", "idle", "--command", "true")
	h := newHistory[mailCall, mailAnswer](u)
	read := func(ack string) (out mailAnswer) {
		args, acked := []string{"inbox"}, func(mailAnswer) {}
		if ack != "" { // one command does both, but a hub can die between them
			args, acked = append(args, "--ack", ack), h.call(mailCall{Ack: ack})
		}
		done := h.call(mailCall{})
		d, _ := tryJSON[api.Delivery](u, args...)
		for _, m := range d.Messages {
			out.Delivery, out.Texts = *d.Delivery, append(out.Texts, m.Text)
		}
		acked(mailAnswer{})
		done(out)
		return out
	}

	var sent atomic.Int64
	var held [clients]string
	u.contend(clients, func(client int, dice *rand.Rand) bool {
		switch roll := dice.IntN(10); {
		case roll < 6:
			n := sent.Load() // a repeat, perhaps of one that is still on its way
			if roll < 4 {
				n = sent.Add(1)
			}
			text := fmt.Sprint("note-", n)
			done := h.call(mailCall{Send: text})
			m, _ := tryJSON[api.Sent](u, "msg", text, "--request-id", text)
			done(mailAnswer{ID: m.ID})
		case roll < 7:
			held[client] = read("").Delivery
		default:
			held[client] = read(held[client]).Delivery
		}
		return sent.Load() >= letters
	})
	for ack, reads := read("").Delivery, 0; ack != "" && reads < letters; reads++ {
		ack = read(ack).Delivery
	}
	h.check(inboxModel)
}

type (
	taskCall struct {
		Verb    string // report, cancel, retry or show
		Attempt int    `json:",omitempty"`
		Summary string `json:",omitempty"`
	}

	taskAnswer struct {
		Known, OK bool
		Shown     taskState `json:",omitzero"`
	}

	// taskState takes running for an attempt that counts, and ready for one that does not yet.
	taskState struct {
		State    work.State
		Attempts int
		Reports  string // the summaries that were taken, in order
	}
)

var taskModel = (&porcupine.NondeterministicModel{
	Init: func() []any { return []any{taskState{State: work.Ready}} },
	Step: func(state, input, output any) (next []any) {
		s, _ := state.(taskState)
		in, _ := input.(taskCall)
		out, _ := output.(taskAnswer)
		for _, s := range []taskState{s, s.unasked()} {
			after, ok := s.step(in)
			switch {
			case !out.Known:
				next = append(next, s, after)
			case out.OK == ok && (in.Verb != "show" || out.Shown == s.shown()):
				next = append(next, after)
			}
		}
		return next
	},
}).ToModel()

// unasked is the step that orch may take by itself at any moment.
func (s taskState) unasked() taskState {
	switch s.State {
	case work.Ready:
		s.State, s.Attempts = work.Running, s.Attempts+1
	case work.Verifying:
		s.State = work.Accepted
	}
	return s
}

func (s taskState) step(in taskCall) (taskState, bool) {
	switch {
	case in.Verb == "report" && s.State == work.Running && s.Attempts == in.Attempt:
		s.State, s.Reports = work.Verifying, s.Reports+in.Summary+";"
	case in.Verb == "retry" && (s.State == work.Accepted || s.State == work.Cancelled):
		s.State = work.Ready
	case in.Verb == "cancel":
		s.State = work.Cancelled
	default:
		return s, in.Verb == "show"
	}
	return s, true
}

// shown hides the difference between ready and running, since a task runs a little before its attempt counts.
func (s taskState) shown() taskState {
	if s.State == work.Ready {
		s.State = work.Running
	}
	return s
}

// racers is a worker that reports three times at once. Any status but 0 and 3 leaves the outcome unknown.
const racers = `echo $$ > work
attempt=$(sed -n 's/.*Attempt \([0-9]*\) of.*/\1/p' "$ORCH_PROMPT_FILE")
for racer in a b c; do (
	id=$racer$$
	echo "call $id {\"Verb\":\"report\",\"Attempt\":${attempt:-1},\"Summary\":\"$id\"}" >> $WORK/history
	orch report --summary $id
	case $? in
	0) echo "return $id {\"Known\":true,\"OK\":true}" ;;
	3) echo "return $id {\"Known\":true}" ;;
	*) echo "return $id {}" ;;
	esac >> $WORK/history
) & done
wait`

func TestReportsAreLinearizable(t *testing.T) {
	t.Parallel()
	const reports, cancels = 6, 6
	u := newUser(t)
	h := newHistory[taskCall, taskAnswer](u)
	u.must("orch", "dispatch", "--name", "race", "--prompt", "Race", "--command", racers)

	var taken, cancelled atomic.Int64
	u.contend(3, func(_ int, dice *rand.Rand) bool {
		verb := []string{"show", "retry"}[dice.IntN(2)]
		// Cancels keep pace with reports, or on a slow machine no attempt would live to report.
		if dice.IntN(6) == 0 && cancelled.Load() <= 2*taken.Load() {
			verb = "cancel"
			cancelled.Add(1)
		}
		args := []string{"task", verb, "race"}
		if verb == "retry" { // only a prompt with feedback gives the attempt's number
			args = append(args, "--note", "Once more")
		}
		done := h.call(taskCall{Verb: verb})
		task, ok := tryJSON[api.TaskDetail](u, args...)
		out := taskAnswer{Known: true, OK: ok}
		if verb == "show" {
			out.Shown = taskState{State: task.State, Attempts: task.Attempts}.shown()
			for _, a := range task.History {
				if a.Report != nil {
					out.Shown.Reports += a.Report.Summary + ";"
				}
			}
			taken.Store(int64(strings.Count(out.Shown.Reports, ";")))
		}
		done(out)
		return taken.Load() >= reports && cancelled.Load() >= cancels
	})
	done := h.call(taskCall{Verb: "cancel"}) // so that no worker writes while the history is read
	u.must("orch", "task", "cancel", "race")
	done(taskAnswer{Known: true, OK: true})
	h.check(taskModel)
}

func TestModelsRejectWrongHistories(t *testing.T) {
	type op = porcupine.Operation
	send := func(text string, id work.MessageID) op {
		return op{Input: mailCall{Send: text}, Output: mailAnswer{ID: id}}
	}
	read := func(delivery string, texts ...string) op {
		return op{Input: mailCall{}, Output: mailAnswer{Delivery: delivery, Texts: texts}}
	}
	ack := op{Input: mailCall{Ack: "d1"}, Output: mailAnswer{}}
	do := func(verb string, ok bool) op {
		return op{Input: taskCall{Verb: verb}, Output: taskAnswer{Known: true, OK: ok}}
	}
	report := func(attempt int, ok bool) op {
		return op{Input: taskCall{"report", attempt, "a"}, Output: taskAnswer{Known: true, OK: ok}}
	}
	show := func(state work.State, reports string) op {
		return op{Input: taskCall{Verb: "show"}, Output: taskAnswer{true, true, taskState{state, 1, reports}}}
	}

	for name, test := range map[string]struct {
		model        porcupine.Model
		before       []op
		right, wrong op
	}{
		"lost mail":            {inboxModel, []op{send("a", 1)}, read("d1", "a"), read("")},
		"mail out of order":    {inboxModel, []op{send("a", 1), send("b", 2)}, read("d1", "a", "b"), read("d1", "b", "a")},
		"a repeat that acts":   {inboxModel, []op{send("a", 1)}, send("a", 1), send("a", 2)},
		"mail after its ack":   {inboxModel, []op{send("a", 1), read("d1", "a"), ack}, read(""), read("d2", "a")},
		"a Delivery that grew": {inboxModel, []op{send("a", 1), read("d1", "a"), send("b", 2)}, read("d1", "a"), read("d1", "a", "b")},
		"two reports":          {taskModel, []op{report(1, true)}, report(1, false), report(1, true)},
		"a lost report":        {taskModel, []op{report(1, true)}, show(work.Accepted, "a;"), show(work.Running, "")},
		"a cancelled report":   {taskModel, []op{do("cancel", true)}, report(1, false), report(1, true)},
		"a retry too early":    {taskModel, nil, do("retry", false), do("retry", true)},
		"a fenced report":      {taskModel, []op{show(work.Running, ""), do("cancel", true), do("retry", true)}, report(2, true), report(1, true)},
	} {
		for want, last := range map[bool]op{true: test.right, false: test.wrong} {
			ops := append(slices.Clone(test.before), last)
			for i := range ops {
				ops[i].Call, ops[i].Return = int64(2*i), int64(2*i+1)
			}
			if got := porcupine.CheckOperations(test.model, ops); got != want {
				t.Errorf("%s: linearizable is %v, want %v", name, got, want)
			}
		}
	}
}
