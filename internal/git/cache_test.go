package git

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestCacheOutlivesAKilledGitsLock(t *testing.T) {
	ctx, cache := t.Context(), Repo{Dir: t.TempDir(), Env: os.Environ()}.With(
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com")
	initErr := cache.InitBare(ctx, "sha1")
	tree, treeErr := cache.output(ctx, "mktree")
	commit, err := cache.CommitTree(ctx, NewCommit{Tree: tree, Message: "Start"})
	lock := filepath.Join(cache.Dir, cachedRefs+commit+".lock")
	if err := errors.Join(initErr, treeErr, err, os.MkdirAll(filepath.Dir(lock), 0o700), os.WriteFile(lock, nil, 0o600), cache.Cache(ctx, []string{commit})); err != nil {
		t.Fatal(err)
	}
	if kept, err := cache.Cached(ctx); err != nil || !slices.Equal(kept, []string{commit}) {
		t.Errorf("the cache keeps %v (%v), not %s", kept, err, commit)
	}
}
