package git

import (
	"context"
	"slices"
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

// Bundle writes refs to a file, without the history of the commits in have.
func (r Repo) Bundle(ctx context.Context, file string, refs, have []string) error {
	revs := slices.Clone(refs)
	for _, commit := range have {
		revs = append(revs, "^"+commit)
	}
	_, err := r.feed(ctx, strings.Join(revs, "\n")+"\n", "bundle", "create", "--quiet", file, "--stdin")
	return err
}
