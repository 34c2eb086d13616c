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

func gitVerb(args []string) (verb string, rest []string) {
	if args = skipFlags(args, gitValued); len(args) == 0 {
		return "", nil
	}
	return args[0], args[1:]
}

// git judges aliases, and the subcommands that run other commands.
func (j *judge) git(c call) {
	verb, rest := gitVerb(c.args[1:])
	alias := func(body string, rest []string) {
		if !j.spend(len(rest)) {
			return
		}
		if text, ok := strings.CutPrefix(body, "!"); ok {
			j.child(text + " " + quote(rest))
		} else {
			j.child("git " + body + " " + quote(rest))
		}
	}
	options := c.args[1 : len(c.args)-len(rest)]
	for i, arg := range options {
		key, body, _ := strings.Cut(strings.TrimPrefix(arg, "--config-env="), "=")
		if !strings.HasPrefix(strings.ToLower(key), "alias.") {
			continue
		}
		// One alias may name another, which is refused for its own body if that pushes.
		if i == 0 || options[i-1] != "-c" {
			body = hole
		}
		alias(body, rest)
	}
	for i, arg := range rest {
		switch after := rest[i+1:]; {
		case verb == "config" && strings.HasPrefix(arg, "alias.") && len(after) > 0:
			alias(after[0], nil)
		case verb == "submodule" && arg == "foreach":
			if after = skipFlags(after, ""); len(after) == 1 {
				j.child(after[0])
			} else {
				j.inner(c, after)
			}
			return
		case verb == "bisect" && arg == "run":
			j.inner(c, after)
			return
		}
	}
	if verb == "rebase" {
		for _, text := range flagValues(rest, "-x --exec") {
			j.child(text)
		}
	}
}

func quote(words []string) string {
	var out strings.Builder
	for _, w := range words {
		out.WriteString(" '" + strings.ReplaceAll(w, "'", `'\''`) + "'")
	}
	return out.String()
}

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
