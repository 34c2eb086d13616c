package radar

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"orch/internal/git"
	"orch/internal/work"
)

// A clash is between two sides or, with no b, between one and its target.
type clash struct {
	a, b    *side
	files   work.Paths
	untried bool
}

func (c clash) sides() []*side {
	if c.b == nil {
		return []*side{c.a}
	}
	return []*side{c.a, c.b}
}

// views is the clash as each of its sides sees it.
func (c clash) views() []work.Conflict {
	mine := work.Conflict{Session: c.a.worker.Session, With: c.a.job.Task.Target, Target: true, Files: c.files, Untried: c.untried}
	if c.b == nil {
		return []work.Conflict{mine}
	}
	mine.With, mine.Target = c.b.worker.Session, false
	theirs := mine
	theirs.Session, theirs.With = mine.With, mine.Session
	return []work.Conflict{mine, theirs}
}

func (c clash) String() string {
	if c.b == nil {
		return fmt.Sprintf("%s has moved, and %s will conflict with it in %s", c.a.job.Task.Target, c.a.worker.Session, c.where())
	}
	return fmt.Sprintf("%s and %s will conflict in %s", c.a.worker.Session, c.b.worker.Session, c.where())
}

func (c clash) toldTo(s *side) string {
	other := c.a
	switch {
	case c.b == nil:
		return fmt.Sprintf("%s has moved, and your work will conflict with it in %s", s.job.Task.Target, c.where())
	case s == c.a:
		other = c.b
	}
	return fmt.Sprintf("Your work will conflict with that of %s (%q) in %s", other.worker.Session, work.Headline(other.job.Task.Title, 80), c.where())
}

// where quotes the names, since a worker chose them and the notice is in orch's voice.
func (c clash) where() string {
	quoted := make([]string, len(c.files))
	for i, name := range c.files {
		quoted[i] = strconv.Quote(work.Clip(name, 200))
	}
	return work.List(quoted)
}

// A footprint is the paths that some work changes. Work whose footprints do not meet cannot conflict.
type footprint struct {
	files   map[string]bool
	folders map[string]bool // above any of the files
	grown   map[string]bool // above one that may be new
	emptied map[string]bool // above one that was deleted, which may be how git sees a renamed folder
}

func newFootprint(changes []git.Change) footprint {
	f := footprint{map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for _, c := range changes {
		name := strings.TrimSuffix(c.Path, "/")
		f.files[name] = true
		for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			if f.folders[dir] = true; c.Added {
				f.grown[dir] = true
			} else if c.Deleted {
				f.emptied[dir] = true
			}
		}
	}
	return f
}

// meets lists the paths at which two footprints meet: the same file, a file and a folder of one name,
// or a folder that one adds to and the other may have renamed.
func (f footprint) meets(g footprint) (at []string) {
	if len(f.files) > len(g.files) {
		f, g = g, f
	}
	for name := range f.files {
		if g.files[name] || g.folders[name] {
			at = append(at, name)
		}
	}
	for dir := range f.folders {
		if g.files[dir] || f.grown[dir] && g.emptied[dir] || f.emptied[dir] && g.grown[dir] {
			at = append(at, dir)
		}
	}
	slices.Sort(at)
	return slices.Compact(at)
}
