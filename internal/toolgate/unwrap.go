package toolgate

import (
	"path/filepath"
	"slices"
	"strings"
)

const findActions = "-exec -execdir -ok -okdir"

// unwrap judges whatever c would run in turn. It reports whether that accounts for c's arguments.
func (j *judge) unwrap(name string, c call) bool {
	args := c.args[1:]
	switch name {
	case "sh", "bash", "zsh", "dash", "ksh", "ash", "fish":
		return j.shell(c)
	case "source", ".":
		if len(args) > 0 && isStream(args[0]) {
			j.shellInput(c, args[0])
		}
		return false
	case "eval":
		text := strings.Join(skipFlags(args, ""), " ")
		if !known(text) {
			j.refuse("What eval would run cannot be told from the line itself. Write the commands out, without eval.")
		}
		j.script(text)
	case "trap":
		if args = skipFlags(args, ""); len(args) > 1 {
			j.child(args[0])
		}
	case "cd", "pushd", "popd":
		j.changeDir(name, args)
	case "read", "mapfile", "readarray", "getopts", "unset", "printf":
		if name != "printf" || slices.Contains(args, "-v") {
			for _, arg := range args {
				j.set(arg, hole)
			}
		}
	case "find":
		j.find(c)
		return false
	case "git":
		j.git(c)
		return false
	default:
		return j.wrapper(name, c)
	}
	return true
}

func (j *judge) changeDir(name string, args []string) {
	to := j.Tree // the best guess for a folder that the line does not tell
	switch args = skipFlags(args, ""); {
	case name == "popd" || len(args) > 0 && args[0] == "-":
		to = j.oldDir
	case len(args) == 0:
		to = j.Home
	case known(args[0]) && len(j.dir) < maxPath:
		to = filepath.Clean(join(j.dir, args[0]))
	}
	if to != "" {
		j.dir, j.oldDir = to, j.dir
	}
}

func (j *judge) shell(c call) bool {
	args := c.args[1:]
	var inline, stdin bool
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], "+")) {
		flag := args[0]
		args = args[1:]
		short := !strings.HasPrefix(flag, "--")
		switch {
		case !known(flag):
			j.refuse(unknownWord(c.args))
		case has("--version --help -n", flag):
			return true
		case len(args) > 0 && (short && strings.ContainsAny(flag, "oO") || has("--rcfile --init-file", flag)):
			args = args[1:]
		}
		inline = inline || short && strings.Contains(flag, "c")
		stdin = stdin || short && strings.Contains(flag, "s")
	}
	switch {
	case inline && len(args) > 0:
		j.child(args[0])
		j.guardArguments("sh", args[1:])
	case inline: // the shell will complain of the missing script
	case stdin || len(args) == 0:
		j.shellInput(c, "-")
	case isStream(args[0]):
		j.shellInput(c, args[0])
	default:
		return false
	}
	return true
}

func (j *judge) shellInput(c call, from string) {
	if !c.hasInput || !has("- /dev/stdin /dev/fd/0", from) {
		j.refuse("A script that a shell reads from a pipe cannot be checked. Write its commands out in the line, or in a here-document given to the shell.")
	}
	j.child(c.input)
}

func (j *judge) find(c call) {
	for args := c.args; ; {
		start := slices.IndexFunc(args, func(a string) bool { return has(findActions, a) })
		if start < 0 {
			return
		}
		args = args[start+1:]
		end := 0
		for end < len(args) && args[end] != ";" && (args[end] != "+" || end == 0 || args[end-1] != "{}") {
			end++
		}
		j.run(call{args: fill(args[:end], "{}")})
		args = args[end:]
	}
}

// fill puts a hole wherever a placeholder stands.
func fill(args []string, placeholder string) []string {
	filled := make([]string, len(args))
	for i, arg := range args {
		filled[i] = strings.ReplaceAll(arg, placeholder, hole)
	}
	return filled
}

func quote(words []string) string {
	var out strings.Builder
	for _, w := range words {
		out.WriteString(" '" + strings.ReplaceAll(w, "'", `'\''`) + "'")
	}
	return out.String()
}
