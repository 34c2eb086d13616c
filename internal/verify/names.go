package verify

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/work"
)

// maxScript is the size above which a file that a line names is not taken for a script.
const maxScript = 1 << 20

// words returns what could be paths in some lines of shell.
func words(lines []work.Check) map[string]bool {
	found := map[string]bool{}
	for _, c := range lines {
		for word := range strings.FieldsFuncSeq(c.Run, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()<>`\"'=", r) }) {
			found[path.Clean(word)] = true
		}
		for _, quote := range []string{`"`, `'`} { // a quoted name may hold spaces
			for i, word := range strings.Split(c.Run, quote) {
				if i%2 == 1 {
					found[path.Clean(word)] = true
				}
			}
		}
	}
	return found
}

// asksForTask reports whether a job's check trees are told its key and session. Nobody can see a program read a
// variable, so one that does not ask is never told: it then cannot mean one thing alone and less in a batch.
func asksForTask(job work.Job) bool {
	mentions := func(text string) bool {
		return strings.Contains(text, project.EnvTask) || strings.Contains(text, project.EnvSession)
	}
	p, lines := job.Policy, job.Checks()
	if p.Setup != nil {
		lines = append(lines, p.Setup.Check)
	}
	if p.Teardown != nil {
		lines = append(lines, *p.Teardown)
	}
	if mentions(fmt.Sprint(lines, p.Env)) {
		return true
	}
	for word := range words(lines) {
		if word = os.Expand(word, proc.Env(job.Env).Get); !filepath.IsAbs(word) {
			word = filepath.Join(p.Checkout, word)
		}
		if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() && info.Size() > 0 && info.Size() <= maxScript {
			if script, _ := os.ReadFile(word); mentions(string(script)) {
				return true
			}
		}
	}
	return false
}

// nameless returns an environment that names no task, not even the one that its caller may have had.
func nameless(env proc.Env) proc.Env {
	return env.Without(func(name string) bool { return slices.Contains([]string{project.EnvTask, project.EnvSession}, name) })
}
