package toolgate

import (
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/work"
)

// guardArguments keeps Settings from any program that might write to them.
func (j *judge) guardArguments(name string, args []string) {
	if len(j.settings) == 0 || isReader(name, args) {
		return
	}
	for i, arg := range args {
		last := i == len(args)-1
		if _, value, ok := strings.Cut(arg, "="); ok {
			if strings.HasPrefix(value, "~/") {
				value = j.Home + value[1:]
			}
			j.guard(value, false)
		}
		if isFlag(arg) {
			continue
		}
		j.guard(arg, name == "rm" || name == "mv" && !last)
		if !last && has("cp mv ln install rsync", name) && known(arg) {
			j.guard(args[len(args)-1]+"/"+filepath.Base(arg), false)
		}
	}
}

func isReader(name string, args []string) bool {
	switch name {
	case "sed":
		return !hasFlag(args, "-i --in-place")
	case "find":
		return !slices.ContainsFunc(args, func(a string) bool { return has("-delete -fprint -fprint0 -fprintf -fls "+findActions, a) })
	case "git":
		verb, rest := gitVerb(args)
		return has("status log show diff blame grep ls-files check-ignore", verb) && !hasFlag(rest, "--output")
	}
	return has(readers, name)
}

// guard refuses a path in Settings, and with removes a folder that holds one too.
func (j *judge) guard(path string, removes bool) {
	if len(j.settings) == 0 || path == "" || !j.spend(64+16*min(len(path), maxPath)) {
		return
	}
	// Of a path with a hole, the folder before the hole is known, and the next part is a pattern.
	head, _, open := strings.Cut(path, hole)
	var pattern string
	if open {
		if head == "" {
			return
		}
		head, _ = filepath.Split(head)
		pattern = path[len(head):]
	}
	target := j.links.resolve(join(j.dir, head))
	for _, s := range j.settings {
		hit := work.Under(target, s)
		if !hit && work.Under(s, target) {
			hit = removes
			if open {
				hit = reaches(pattern, strings.TrimPrefix(s[len(target):], "/"), removes)
			}
		}
		if hit {
			j.refuse(settingsRefusal(show(path)))
		}
	}
}

// reaches reports whether a path with holes could name the setting, whose path starts from the same folder.
func reaches(pattern, setting string, removes bool) bool {
	parts, want := strings.Split(pattern, "/"), strings.Split(setting, "/")
	for i := range min(len(parts), len(want)) {
		// As with *, a leading hole does not stand for a hidden name.
		if !mayBe(parts[i], want[i]) || strings.HasPrefix(parts[i], hole) && strings.HasPrefix(want[i], ".") {
			return false
		}
	}
	return removes || len(parts) >= len(want)
}
