package toolgate

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/work"
)

// Edit judges a file tool's write to path, which may be relative to dir.
func (g Gate) Edit(dir, path string) string {
	if path == "" {
		return "The call names no file. Give the path of a file in your worktree."
	}
	full := path
	if path == "~" || strings.HasPrefix(path, "~/") {
		full = g.Home + "/" + path[1:]
	}
	full = join(cmp.Or(dir, g.Tree), full)
	l := links{}
	// Some tools drop "link/.." before they open a path, while the kernel follows the link.
	if clean := filepath.Clean(full); clean != full {
		if why := g.write(l, path, l.resolve(clean)); why != "" {
			return why
		}
	}
	return g.write(l, path, l.resolve(full))
}

func (g Gate) write(l links, name, target string) string {
	if target == "" {
		return fmt.Sprintf("%s cannot be followed to a file. Give its real path under %s.", name, g.Tree)
	}
	if slices.ContainsFunc(g.Settings, func(s string) bool { return work.Under(target, l.resolve(s)) }) {
		return settingsRefusal(name)
	}
	tree, temp := l.resolve(g.Tree), l.resolve(g.Temp)
	// A temp folder or a writable place that holds the tree does not lift the tree's rules.
	if work.Under(target, temp) && (!work.Under(target, tree) || !work.Under(tree, temp)) {
		return ""
	}
	if !work.Under(target, tree) {
		if g.Writable != nil && g.Writable(target) {
			return ""
		}
		return fmt.Sprintf("%s is outside your worktree. Make the change under %s instead, and keep scratch files in %s.",
			name, g.Tree, g.Temp)
	}
	rel := strings.TrimPrefix(target[len(tree):], "/")
	switch top, _, _ := strings.Cut(rel, "/"); {
	case strings.EqualFold(top, ".git"): // macOS ignores case
		return name + " belongs to git. Use a git command instead of editing it."
	case g.ReadOnly:
		return fmt.Sprintf("This task may change no file in the worktree. Put your findings in your report, and scratch files in %s.", g.Temp)
	case len(g.Scope) > 0 && !work.Matches(g.Scope, rel):
		return fmt.Sprintf("%s is outside this task's scope (%s). Stay within it, or say in your report what else must change.",
			rel, strings.Join(g.Scope, ", "))
	}
	return ""
}

func settingsRefusal(name string) string {
	return name + " holds your own settings or hooks, which you may read but not change. Say in your report what should change there."
}

// join does not clean, since ".." after a link means the parent of the link's target.
func join(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

const maxLinks, maxPath = 40, 4096 // as in Linux

// links holds the target of each path looked at in one decision, or "" if it is no link.
// The paths share most of their folders, and system calls are most of a decision's cost.
type links map[string]string

// resolve says where a write to path would land. Unlike filepath.EvalSymlinks, it follows
// dangling links and keeps the parts that do not exist yet. It returns "" if it cannot tell.
func (l links) resolve(path string) string {
	if !filepath.IsAbs(path) || len(path) > maxPath || strings.ContainsRune(path, 0) {
		return ""
	}
	at, followed := "/", 0
	for path != "" {
		var part string
		part, path, _ = strings.Cut(path, "/")
		next := filepath.Join(at, part)
		target, seen := l[next]
		if !seen && next != at {
			target, _ = os.Readlink(next) // what cannot be read as a link cannot be followed as one
			l[next] = target
		}
		if target == "" {
			at = next
			continue
		}
		if followed++; followed > maxLinks {
			return ""
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		path = target + "/" + path
	}
	return at
}
