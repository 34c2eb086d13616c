package userfile

import (
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"orch/internal/fault"
)

// Count refuses a number outside 1 to most. Zero means unset, unless the file wrote it.
func (f *File) Count(n *int, name string, most int) error {
	if *n < 0 || *n > most || *n == 0 && f.Line(n) > 0 {
		return f.Errorf(f.Line(n), "%s must be from 1 to %d, not %d", name, most, *n).Then("change it, or leave it out for the default")
	}
	return nil
}

// Globs refuses a pattern that could match no path of a repository.
func (f *File) Globs(globs []string, name string) error {
	for i, glob := range globs {
		refuse := func(why string) *fault.Error { return f.Errorf(f.Line(&globs[i]), "%s %s %s", name, Quote(glob), why) }
		switch {
		case strings.TrimSpace(glob) == "" || !doublestar.ValidatePattern(glob):
			return refuse("is not a valid pattern").Then("write one such as 'src/**', and close every [ and {")
		case strings.HasPrefix(glob, "/") || strings.HasPrefix(glob, "~/") || slices.Contains(strings.Split(glob, "/"), ".."):
			return refuse("is not inside the repository").Then("write it from the repository's root, such as 'src/**'")
		case strings.Contains(glob, ", ") || strings.Contains(glob, "\n") || glob != strings.TrimSpace(glob):
			return refuse("would be read as one path, spaces included").Then("list each pattern by itself, as in ['src/**', 'docs/**']")
		case strings.HasPrefix(glob, "!"):
			return refuse("cannot exclude paths").Then("list only the paths to include")
		}
	}
	return nil
}

// Duration refuses a text that is neither empty nor a length of time.
func (f *File) Duration(s *string, name string) error {
	if *s != "" && DurationOr(*s, 0) == 0 {
		return f.Errorf(f.Line(s), "%s %s is not a positive duration with a unit", name, Quote(*s)).Then("write it as 90s, 10m or 1h30m")
	}
	return nil
}

// DurationOr reads a positive length of time, or returns fallback.
func DurationOr(text string, fallback time.Duration) time.Duration {
	if d, err := time.ParseDuration(strings.TrimSpace(text)); err == nil && d > 0 {
		return d
	}
	return fallback
}
