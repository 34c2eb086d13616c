package toolgate

import "strings"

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
