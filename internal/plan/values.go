package plan

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"orch/internal/git"
	"orch/internal/userfile"
	"orch/internal/work"
)

func (r rules) text(s *string, name string) error {
	if !utf8.ValidString(*s) || strings.ContainsRune(*s, 0) {
		return r.Errorf(r.Line(s), "%s holds a NUL or bytes that are not UTF-8", name).Then("give it as UTF-8 text")
	}
	return nil
}

func (r rules) texts(list []string, name string) error {
	for i := range list {
		if err := r.text(&list[i], name); err != nil {
			return err
		}
	}
	return nil
}

func (r rules) shell(s *string, line int, name string) error {
	switch trimmed := strings.TrimSpace(*s); {
	case trimmed == "":
		return r.Errorf(line, "%s is blank", name).Then("give a line of shell, or remove it")
	case len(*s) > MaxShellBytes:
		return r.Errorf(line, "%s is longer than %s", name, userfile.Size(MaxShellBytes)).Then("move it into a script, and run that")
	case trimmed[0] == '-': // what is left of `checks: [ -f x ]`, which YAML reads as a list
		return r.Errorf(line, "%s starts with an option, not a program: %s", name, userfile.Quote(*s)).
			Then("for a shell test, put the whole value in quotes, as in '[ -f x ]'")
	}
	return r.text(s, name)
}

func (r rules) branch(s *string, name string) error {
	if *s == "" {
		return nil
	}
	err := git.CheckBranchName(*s)
	for _, c := range *s {
		if err == nil && (unicode.IsSpace(c) || unicode.In(c, unicode.Cc, unicode.Bidi_Control)) {
			err = fmt.Errorf("it holds %q", c)
		}
	}
	if err != nil {
		return r.Errorf(r.Line(s), "%s %s cannot name a git branch: %v", name, userfile.Quote(*s), err).
			Then("use letters, digits and dashes, as in fix-login")
	}
	return r.text(s, name)
}

func (r rules) mode(m *work.Mode) error {
	if *m != "" && *m != work.Auto && *m != work.Manual {
		return r.Errorf(r.Line(m), "promote cannot be %s", userfile.Quote(string(*m))).Then("write %s or %s", work.Auto, work.Manual)
	}
	return nil
}
