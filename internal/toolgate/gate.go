// Package toolgate judges the tool calls of an agent that nobody is watching.
//
// It starts no process and reads no script, so it catches an agent's mistakes and
// tells it what to do instead. The sandbox is what holds a determined one.
package toolgate

// A Gate holds what one task may do. Its methods return "" to allow a call, or the refusal.
type Gate struct {
	Tree, Temp, Home string // the worktree, its private temp folder, and the user's HOME

	Scope    []string // globs, as work.Matches reads them; empty means the whole tree
	ReadOnly bool     // the task may change no file in the tree
	Only     []string // the task's allowlist of command prefixes; empty means no narrowing
	Allowed  []string // command prefixes that the operator allows although a rule refuses them
	Settings []string // absolute files and folders: the agent's settings and hooks, never to be written

	Writable func(path string) bool // optional: other places that the sandbox lets the agent write
}
