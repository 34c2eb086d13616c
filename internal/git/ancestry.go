package git

import (
	"context"
	"slices"
	"strings"
)

// Ancestry is the parents of each commit that some tip lacks.
type Ancestry map[string][]string

// Beyond returns the history that the commits have and tip lacks.
func (r Repo) Beyond(ctx context.Context, tip string, commits []string) (Ancestry, error) {
	out, err := r.feed(ctx, strings.Join(commits, "\n")+"\n^"+tip+"\n", "rev-list", "--parents", "--stdin")
	a := Ancestry{}
	for line := range strings.Lines(out) {
		ids := strings.Fields(line)
		a[ids[0]] = ids[1:]
	}
	return a, err
}

// Walk lists the part of a commit's history that the tip lacks, and the tip's commits at which that part ends.
func (a Ancestry) Walk(commit string) (own, forks []string) {
	seen := map[string]bool{}
	for next := []string{commit}; len(next) > 0; next = next[1:] {
		id := next[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		if parents, ok := a[id]; ok {
			own, next = append(own, id), append(next, parents...)
		} else {
			forks = append(forks, id)
		}
	}
	return own, forks
}

// Mainline lists the latest first-parent commits of tip that none of known has, the newest first.
// Given paths, it lists only those that change one.
func (r Repo) Mainline(ctx context.Context, tip string, known, paths []string) ([]string, error) {
	args := slices.Concat([]string{"rev-list", "--first-parent", "--max-count=200", tip, "--not"}, known, []string{"--"}, paths)
	out, err := r.With("GIT_LITERAL_PATHSPECS=1").output(ctx, args...)
	return strings.Fields(out), err
}

// RemotesWith lists the remote-tracking branches whose history holds a commit.
func (r Repo) RemotesWith(ctx context.Context, commit string) ([]string, error) {
	out, err := r.output(ctx, "for-each-ref", "--format=%(refname:short)", "--contains", commit, "refs/remotes")
	return strings.Fields(out), err
}

// MarkedBy lists the files in which a commit, which has merged another, holds the marker that ends a conflict with it.
func (r Repo) MarkedBy(ctx context.Context, merged, commit string) ([]string, error) {
	changes, err := r.changes(ctx, "diff-tree", "-r", "-G^>{7,} "+merged, merged, commit)
	return Paths(changes), err
}
