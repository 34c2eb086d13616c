package agent

import (
	"slices"
	"strings"
)

// FlagValue finds the last value that args give to a flag.
func FlagValue(args []string, flag string) (value string, found bool) {
	for i, arg := range args {
		if rest, ok := strings.CutPrefix(arg, flag+"="); ok {
			value, found = rest, true
		} else if arg == flag && i+1 < len(args) {
			value, found = args[i+1], true
		}
	}
	return value, found
}

// WithoutFlags drops flags that take one value.
func WithoutFlags(args []string, flags ...string) (kept []string) {
	for i := 0; i < len(args); i++ {
		switch name, _, joined := strings.Cut(args[i], "="); {
		case !slices.Contains(flags, name):
			kept = append(kept, args[i])
		case !joined:
			i++
		}
	}
	return kept
}
