//go:build linux

package chaos

import (
	"fmt"
	"strings"
	"time"

	"orch/internal/failpoint"
)

// killTerminal kills the hub as a terminal-managed program starts, and then the keeper and the hub as its work is submitted.
// The program must be given its task once, and its work be accepted.
func (r *round) killTerminal() {
	r.write("shared/tui.bash", read("../testdata/tui.bash"))
	r.configure(fmt.Sprintf("agents: {tui: {driver: terminal, idle_after: 300ms, command: bash, args: [%q]}}\n", r.path("shared/tui.bash")))
	r.env = r.env.With("WORK=" + r.path("shared"))

	r.strike(at(failpoint.PromptSent)[0])
	r.insist(&r.tidying, always, "dispatch", "--agent", "tui", "--name", "w", "--prompt", "Draft it", "--check", "test -s answer", "--request-id", "dispatch")
	idle := await(patience, 100*time.Millisecond, func() bool {
		return r.orch("worker", "wait", "w").succeeds() && exists(r.path("shared/task"))
	})
	if !idle {
		r.violate(stalled, "the program never took its task")
		return
	}
	for _, k := range at(failpoint.TreeSealed, failpoint.ObjectsCopied) {
		r.strike(k)
	}
	r.orch("task", "submit", "w").succeeds() // the task's state is the judge
	r.seeThrough("w")
	if answer, _ := r.tryGit("show", "orch/w:answer"); answer != "draft" {
		r.violate(lostWork, "the answer is %q", answer)
	}
	if lines := read(r.path("shared/lines")); strings.Count(lines, "read the file") != 1 {
		r.violate(promptedTwice, "the program was given %q", lines)
	}
}
