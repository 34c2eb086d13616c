package proc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Env is a process environment, as NAME=value pairs.
type Env []string

// Get returns the value of a variable, or "".
func (e Env) Get(name string) string {
	for _, pair := range slices.Backward(e) {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value
		}
	}
	return ""
}

// With returns a copy in which the given NAME=value pairs win.
func (e Env) With(pairs ...string) Env { return slices.Concat(e, pairs) }

// Without returns a copy that lacks the variables whose names drop picks.
func (e Env) Without(drop func(name string) bool) Env {
	return slices.DeleteFunc(slices.Clone(e), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return drop(name)
	})
}

// Path is the search path for programs, with the same default as execvp.
func (e Env) Path() string { return cmp.Or(e.Get("PATH"), "/usr/bin:/bin") }

// LookPath finds a program on this environment's PATH, which need not be the process's own.
func (e Env) LookPath(program string) (string, error) {
	if strings.Contains(program, "/") {
		return exec.LookPath(program)
	}
	for _, dir := range filepath.SplitList(e.Path()) {
		if !filepath.IsAbs(dir) {
			continue // it would name a folder of whichever tree the process starts in
		}
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %w", program, exec.ErrNotFound)
}

// MarshalJSON sends the variables as bytes, since their values need not be UTF-8.
func (e Env) MarshalJSON() ([]byte, error) { return json.Marshal([]byte(strings.Join(e, "\x00"))) }

// UnmarshalJSON is the reverse of MarshalJSON.
func (e *Env) UnmarshalJSON(data []byte) error {
	var joined []byte
	err := json.Unmarshal(data, &joined)
	*e = strings.FieldsFunc(string(joined), func(r rune) bool { return r == 0 })
	return err
}
