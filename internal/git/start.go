package git

import (
	"context"
	"io"
	"strings"
)

// MergeBase returns the best common ancestor of two commits, or "" if they have none.
func (r Repo) MergeBase(ctx context.Context, a, b string) (string, error) {
	id, err := r.output(ctx, "merge-base", a, b)
	_, err = answer(err)
	return id, err
}

// Staged lists the index's entries, each as its mode, object and stage, a tab, and its path.
func (r Repo) Staged(ctx context.Context) ([]string, error) {
	return r.fields(ctx, "ls-files", "-z", "--stage")
}

// Uncommitted lists the files at or below the paths that are not tracked, whether or not they are ignored.
func (r Repo) Uncommitted(ctx context.Context, paths []string) ([]string, error) {
	return r.fields(ctx, append([]string{"ls-files", "-z", "--others", "--"}, paths...)...)
}

// CleanExcept deletes everything that is not tracked, ignored or not, but for what the patterns match.
func (r Repo) CleanExcept(ctx context.Context, patterns []string) error {
	args := []string{"clean", "-ffdxq"}
	for _, p := range patterns {
		args = append(args, "--exclude="+p)
	}
	return r.run(ctx, args...)
}

// Unpushed reports whether any of the refs has a commit that no remote is known to have.
func (r Repo) Unpushed(ctx context.Context, refs []string) (bool, error) {
	commit, err := r.feed(ctx, strings.Join(refs, "\n"), "rev-list", "--max-count=1", "--stdin", "--not", "--remotes")
	return len(commit) > 0, err
}

// Bundle writes refs with all of their history that a fresh clone would lack.
func (r Repo) Bundle(ctx context.Context, to io.Writer, refs []string) error {
	return r.stream(ctx, strings.NewReader(strings.Join(refs, "\n")), to, "bundle", "create", "--quiet", "-", "--stdin", "--not", "--remotes")
}
