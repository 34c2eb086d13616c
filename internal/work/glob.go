package work

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Conflict is a prediction that a task's work will not merge with another's, or with its target.
type Conflict struct {
	Session string `json:"session"`
	With    string `json:"with"` // a session or, if Target is set, a branch
	Target  bool   `json:"target,omitempty"`
	Files   Paths  `json:"files"`
	Untried bool   `json:"untried,omitempty"` // both change these files, and no merge was tried
}

func (c Conflict) String() string {
	if c.Untried {
		return c.Session + " may conflict with " + c.With + ": both change " + List(c.Files)
	}
	return c.Session + " will conflict with " + c.With + " in " + List(c.Files)
}

// ScopesOverlap reports whether some path might be within both scopes. An empty scope says nothing, and overlaps none.
func ScopesOverlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(x string) bool {
		return slices.ContainsFunc(b, func(y string) bool { return globsOverlap(cleanGlob(x), cleanGlob(y)) })
	})
}

func cleanGlob(glob string) string { return strings.Trim(strings.TrimPrefix(glob, "./"), "/") }

// globsOverlap compares two globs a folder at a time. One that ends takes in all below it.
func globsOverlap(a, b string) bool {
	open := func(name string) bool { // it may stand for several folders
		return name == "" || name == "." || name == "**" || strings.Count(name, "{") != strings.Count(name, "}")
	}
	for {
		var x, y string
		x, a, _ = strings.Cut(a, "/")
		y, b, _ = strings.Cut(b, "/")
		if open(x) || open(y) {
			return true
		}
		if !namesOverlap(x, y) {
			return false
		}
	}
}

func namesOverlap(x, y string) bool {
	const special = `*?[]{}\`
	i, j := strings.IndexAny(x, special), strings.IndexAny(y, special)
	switch {
	case i < 0:
		return doublestar.MatchUnvalidated(y, x)
	case j < 0:
		return doublestar.MatchUnvalidated(x, y)
	}
	endX, endY := x[strings.LastIndexAny(x, special)+1:], y[strings.LastIndexAny(y, special)+1:]
	return (strings.HasPrefix(x[:i], y[:j]) || strings.HasPrefix(y[:j], x[:i])) && (strings.HasSuffix(endX, endY) || strings.HasSuffix(endY, endX))
}

// Matches reports whether a glob matches the path or a folder that holds it.
func Matches(globs []string, path string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		glob = cleanGlob(glob)
		return glob == "." || doublestar.MatchUnvalidated(glob, path) || doublestar.MatchUnvalidated(glob+"/**", path)
	})
}

// EscapeGlob returns the glob that matches just the path.
var EscapeGlob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`, `!`, `\!`).Replace
