package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"orch/internal/work"
)

// Profile is the policy for macOS's sandbox-exec, with the arguments that give it its paths, so that none
// has to be quoted. It allows all but writes and secrets, and of two rules that match the later holds.
func (b *Box) Profile() (args []string) {
	p := b.policy
	var profile strings.Builder
	rule := func(verdict string, paths []string) {
		for _, path := range paths {
			fmt.Fprintf(&profile, "(%s (subpath (param \"P%d\")))\n", verdict, len(args)/2)
			args = append(args, "-D", fmt.Sprintf("P%d=%s", len(args)/2, path))
		}
	}
	below := func(root string, paths []string) []string {
		return slices.DeleteFunc(paths, func(path string) bool { return !work.Under(path, root) })
	}
	profile.WriteString("(version 1)\n(allow default)\n(deny file-write*)\n(allow file-write* (subpath \"/dev\"))\n")
	rule("deny file-read-data", p.unreadable())
	for _, path := range slices.Sorted(slices.Values(slices.Concat(p.Read, p.Write))) { // a folder comes before what is in it
		rule("allow file-read-data", []string{path})
		rule("deny file-read-data", below(path, p.unreadable()))
	}
	for _, path := range slices.Sorted(slices.Values(p.Write)) {
		rule("allow file-write*", []string{path})
		rule("deny file-write*", below(path, p.unwritable()))
	}
	rule("allow file-read-data", slices.Concat(p.Shown, p.Own))
	rule("allow file-write*", p.Own)
	return append(args, "-p", profile.String())
}
