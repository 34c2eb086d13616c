package toolgate

import (
	"fmt"
	"slices"
	"strings"

	"orch/internal/work"
)

type verdict int

const (
	no verdict = iota
	yes
	unsure // a hole stands where the deciding word would
)

func (j *judge) applyRules(name string, c call) {
	args := c.args[1:]
	if name == "git" { // its options are known exactly, so none need be guessed at
		args = skipFlags(args, gitValued)
	}
	for _, r := range rules {
		if !has(r.programs, name) {
			continue
		}
		v := r.match(args)
		if v == no || c.allowed.found() && (r.kind != installs || !c.allowed.smuggles()) {
			continue
		}
		switch line := show(c.args...); {
		case v == unsure:
			j.refuse(unknownWord(c.args))
		case r.kind == pushes:
			j.refuse(fmt.Sprintf("`%s` would push or publish, which is the user's decision. Leave your work in the worktree and report it.", line))
		case r.kind == launches:
			j.refuse(show(name) + " " + work.AnotherAgent + ", which you may not launch. Do the work yourself, or ask for help through orch.")
		default:
			j.refuse(fmt.Sprintf("This would install or change things outside the project, so use a dependency of the project or a copy in your temp folder instead. "+
				"The user can allow it with `gates: {allow: [%q]}` in ~/.config/orch/config.yaml.", line))
		}
	}
}

func (r rule) match(args []string) verdict {
	if slices.ContainsFunc(args, func(a string) bool { return has(r.unless, a) }) {
		return no
	}
	rest, v := afterVerbs(args, r.verbs)
	switch {
	case v == no:
		return no
	case r.versioned:
		if slices.ContainsFunc(rest, func(a string) bool { return !isFlag(a) && strings.Contains(a, "@") }) {
			return v
		}
		if n := len(rest); n > 0 && !known(rest[n-1]) && !strings.HasPrefix(rest[n-1], ".") {
			return unsure
		}
		return no
	case r.flags == "":
		return v
	}
	for _, location := range flagValues(args, "--location") {
		if mayBe(location, "global") {
			return v
		}
	}
	for _, arg := range args {
		if value, _, ok := option(arg, r.flags); ok && value != "false" {
			return v
		}
		if name, _, _ := strings.Cut(arg, "="); isFlag(name) && !known(name) {
			return unsure
		}
	}
	return no
}

// afterVerbs looks for subcommands, as in "pr create|merge", and returns the arguments after them.
func afterVerbs(args []string, verbs string) ([]string, verdict) {
	for choices := range strings.FieldsSeq(verbs) {
		flag := "" // the one before this word, whose value the word may be
		for matched := false; !matched; args = args[1:] {
			if len(args) == 0 {
				return nil, no
			}
			arg := args[0]
			if isFlag(arg) || strings.HasPrefix(arg, "+") { // as in "cargo +nightly"
				if flag = arg; arg[0] == '+' || strings.Contains(arg, "=") {
					flag = ""
				}
				continue
			}
			for verb := range strings.SplitSeq(choices, "|") {
				matched = matched || mayBe(arg, verb)
			}
			switch {
			case has(commonValued, flag):
				matched = false
			case matched && !known(arg):
				return nil, unsure
			case !matched && (flag == "" || has(commonVerbs, arg)):
				return nil, no
			}
			flag = ""
		}
	}
	return args, yes
}

// smuggles reports whether the prefix names what to install, and the words after it could name more.
func (p prefix) smuggles() bool {
	named := false
	for i, word := range p.words {
		switch {
		case i == 0 || isFlag(word):
		case has(installVerbs, word):
			named = false
		default:
			named = i > 1 || !has(elevators, p.words[0])
		}
	}
	return named && slices.ContainsFunc(p.rest, func(arg string) bool {
		bare := isFlag(arg) && known(arg) && !strings.Contains(arg, "=")
		return !bare || arg[1] != '-' && len(arg) > 2
	})
}

func unknownWord(args []string) string {
	return fmt.Sprintf("What `%s` does depends on a word that the line itself does not tell. Write its subcommand and options out.", show(args...))
}

func (j *judge) unlisted(c call) string {
	return fmt.Sprintf("This task may run only these commands: %s. Use one of them, or say in your report why you need `%s`.",
		strings.Join(j.Only, ", "), show(c.args...))
}
