package git

import (
	"context"
	"strings"
)

// Gitlink is a place in the index that points at a commit of another repository.
type Gitlink struct{ Path, Commit string }

// Gitlinks lists the submodules in the index, less those in conflict.
func (r Repo) Gitlinks(ctx context.Context) ([]Gitlink, error) {
	entries, err := r.fields(ctx, "ls-files", "--stage", "-z")
	var links []Gitlink
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry, "160000 "); ok {
			if commit, path, ok := strings.Cut(rest, " 0\t"); ok {
				links = append(links, Gitlink{Path: path, Commit: commit})
			}
		}
	}
	return links, err
}

// SubmoduleNames reads .gitmodules, and returns the name of the submodule at each path.
func (r Repo) SubmoduleNames(ctx context.Context) (map[string]string, error) {
	entries, err := r.fields(ctx, "config", "--file=.gitmodules", "-z", "--get-regexp", `^submodule\..*\.path$`)
	names := map[string]string{}
	for _, entry := range entries {
		key, path, _ := strings.Cut(entry, "\n")
		names[path] = strings.TrimSuffix(strings.TrimPrefix(key, "submodule."), ".path")
	}
	_, err = answer(err)
	return names, err
}

// Unpublished reports whether a ref, stash or reflog holds a commit that no remote is known to have.
func (r Repo) Unpublished(ctx context.Context) (bool, error) {
	found, err := r.output(ctx, "rev-list", "-1", "--exclude=refs/tags/*", "--all", "--reflog", "--not", "--remotes", "--")
	return found != "", err
}
