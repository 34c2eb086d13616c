package git

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Setting is one value of git's configuration. Section and name are in lower case.
type Setting struct {
	Key   string
	Value string
}

// Config is a list of settings, in which later ones win.
type Config []Setting

// Config returns the configuration in force, from all of its files.
func (r Repo) Config(ctx context.Context) (Config, error) {
	r.Hooks = true // none runs, and turning them off would show in the list
	f, err := r.fields(ctx, "config", "--list", "-z")
	config := make(Config, len(f))
	for i, field := range f {
		key, value, hasValue := strings.Cut(field, "\n")
		if !hasValue {
			value = "true"
		}
		config[i] = Setting{Key: key, Value: value}
	}
	return config, err
}

// Get returns the value of a key, or "".
func (c Config) Get(key string) string {
	for _, s := range slices.Backward(c) {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

// Bool reports whether a key is set to anything but one of git's words for false.
func (c Config) Bool(key string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(c.Get(key)))
}

// File renders the settings in the syntax of git-config(1).
func (c Config) File() string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var b strings.Builder
	for _, s := range c {
		dot := strings.LastIndexByte(s.Key, '.')
		if section, sub, ok := strings.Cut(s.Key[:dot], "."); ok {
			fmt.Fprintf(&b, "[%s \"%s\"]\n", section, escape(sub))
		} else {
			fmt.Fprintf(&b, "[%s]\n", section)
		}
		fmt.Fprintf(&b, "\t%s = \"%s\"\n", s.Key[dot+1:], escape(s.Value))
	}
	return b.String()
}

// CheckIdentity fails if git would not know whom to name on a commit.
func (r Repo) CheckIdentity(ctx context.Context) error {
	return r.run(ctx, "var", "GIT_COMMITTER_IDENT")
}
