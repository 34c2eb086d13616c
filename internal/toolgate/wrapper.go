package toolgate

import (
	"slices"
	"strings"
)

func (j *judge) wrapper(name string, c call) bool {
	for _, w := range wrappers {
		if !has(w.programs, name) {
			continue
		}
		args, verdict := afterVerbs(c.args[1:], w.verbs)
		if verdict != yes {
			continue
		}
		inner := skipFlags(args, w.valued+" "+w.script)
		if name == "python" {
			inner = pythonModule(args)
			if inner == nil {
				return false
			}
		}
		flags := args[:len(args)-len(inner)]
		if inner = inner[min(w.operands, len(inner)):]; len(inner) > 1 && has(w.script, inner[0]) {
			flags, inner = args, nil // as in "flock file -c script"
		} else if w.operands > 0 && len(inner) > 0 && inner[0] == "--" {
			inner = inner[1:]
		}
		for _, text := range flagValues(flags, w.script) {
			if name == "env" {
				text = "env " + text + quote(inner)
			}
			j.child(text)
		}
		switch name {
		case "command":
			if hasFlag(flags, "-v -V") {
				return true
			}
		case "env", "sudo", "cross-env":
			for len(inner) > 0 && (inner[0] == "-" || strings.Contains(inner[0], "=")) {
				key, value, _ := strings.Cut(inner[0], "=")
				j.set(key, value)
				inner = inner[1:]
			}
		case "xargs":
			// Its input adds words that no prefix has vouched for.
			c.hasInput, c.allowed = false, prefix{}
			if marks := flagValues(flags, "-I -J"); len(marks) > 0 {
				inner = fill(inner, marks[0])
			} else if hasFlag(flags, "-i --replace") {
				inner = fill(inner, "{}")
			} else if len(inner) > 0 {
				inner = append(slices.Clone(inner), hole)
			}
		case "watch":
			j.child(strings.Join(inner, " "))
			return true
		}
		if w.packages && len(inner) > 0 {
			inner = slices.Concat([]string{packageProgram(inner[0])}, inner[1:])
		}
		j.guardArguments(name, flags)
		j.inner(c, inner)
		return true
	}
	return false
}

// pythonModule returns the module that -m names with its arguments, or nil.
func pythonModule(args []string) []string {
	for i := 0; i < len(args) && isFlag(args[i]); i++ {
		if has("-W -X", args[i]) {
			i++
			continue
		}
		switch rest := strings.TrimLeft(args[i], "-bBdEiIOPqsSuv"); {
		case rest == "m":
			return args[i+1:]
		case strings.HasPrefix(rest, "m"):
			return slices.Concat([]string{rest[1:]}, args[i+1:])
		case strings.HasPrefix(rest, "c"):
			return nil
		}
	}
	return nil
}

// packageProgram drops the version from what npx or uvx is asked to run.
func packageProgram(spec string) string {
	spec = strings.TrimPrefix(spec, "npm:")
	if i := strings.IndexAny(spec[min(1, len(spec)):], "@="); i >= 0 {
		return spec[:i+1]
	}
	return spec
}
