package toolgate

import (
	"slices"
	"strings"
)

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

// option finds one of names in a flag, which may be a cluster of letters, and returns the value attached to it.
func option(arg, names string) (value string, attached, ok bool) {
	if !isFlag(arg) {
		return "", false, false
	}
	if name, value, attached := strings.Cut(arg, "="); arg[1] == '-' || has(names, name) {
		return value, attached, has(names, name)
	}
	for i := 1; i < len(arg) && 'a' <= arg[i]|0x20 && arg[i]|0x20 <= 'z'; i++ {
		if has(names, "-"+arg[i:i+1]) {
			return arg[i+1:], i+1 < len(arg), true
		}
	}
	return "", false, false
}

func hasFlag(args []string, names string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		_, _, ok := option(arg, names)
		return ok
	})
}

func flagValues(args []string, names string) (values []string) {
	for i, arg := range args {
		if value, attached, ok := option(arg, names); ok && attached {
			values = append(values, value)
		} else if ok && i+1 < len(args) {
			values = append(values, args[i+1])
		}
	}
	return values
}

// skipFlags returns the arguments from the first operand on. The valued flags take a word.
func skipFlags(args []string, valued string) []string {
	for len(args) > 0 && isFlag(args[0]) {
		flag := args[0]
		if args = args[1:]; flag == "--" {
			break
		}
		if _, attached, ok := option(flag, valued); ok && !attached && len(args) > 0 {
			args = args[1:]
		}
	}
	return args
}
