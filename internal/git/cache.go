package git

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A cache is a bare repository of commits that came from another machine, each kept by a ref of its own name.

const cachedRefs = "refs/cached/"

// IsID reports whether text is the full id of an object, and so no option, range or second line.
func IsID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// InitBare makes r.Dir a bare repository, unless it is one.
func (r Repo) InitBare(ctx context.Context, objectFormat string) error {
	return r.run(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+objectFormat)
}

// Cached lists the newest commits that a cache keeps.
func (r Repo) Cached(ctx context.Context) ([]string, error) {
	out, err := r.output(ctx, "for-each-ref", "--format=%(objectname)", "--sort=-committerdate", "--count=256", cachedRefs)
	return strings.Fields(out), err
}

// Cache keeps the commits. It fails unless the cache has every object that they need.
func (r Repo) Cache(ctx context.Context, commits []string) error {
	if _, err := r.feed(ctx, strings.Join(commits, "\n"), "rev-list", "--quiet", "--objects", "--stdin", "--not", "--all"); err != nil {
		return err
	}
	var updates []RefUpdate
	for _, commit := range slices.Compact(slices.Sorted(slices.Values(commits))) {
		outwait(filepath.Join(r.Dir, cachedRefs+commit+".lock"))
		updates = append(updates, SetRef(cachedRefs+commit, commit))
	}
	return r.UpdateRefs("orch: cache", updates...)
}

// outwait removes a lock that does not go by itself. Only orch writes to a cache, and each ref there can have only one value.
func outwait(lock string) {
	before, err := os.Lstat(lock)
	if err != nil {
		return
	}
	time.Sleep(min(holdingTime, time.Until(before.ModTime().Add(holdingTime))))
	if now, err := os.Lstat(lock); err == nil && os.SameFile(before, now) && now.ModTime().Equal(before.ModTime()) {
		_ = os.Remove(lock)
	}
}

// IndexPack stores a pack, and computes each object's id from its content. Unlike Unpack it
// takes the malformed commits that old histories hold. It drops no object, since trees borrow them.
func (r Repo) IndexPack(ctx context.Context, pack io.Reader) error {
	if err := r.run(ctx, "-c", "gc.autoDetach=false", "-c", "gc.pruneExpire=never", "gc", "--auto", "--quiet"); err != nil {
		return err
	}
	return r.stream(ctx, pack, io.Discard, "index-pack", "--stdin")
}

// PackAll writes the objects that want needs, borrowed ones too, less the history of those in have that are known here.
func (r Repo) PackAll(ctx context.Context, w io.Writer, want, have []string) error {
	have = slices.DeleteFunc(slices.Clone(have), func(id string) bool { return !IsID(id) })
	revs := append(slices.Clone(want), "--not")
	if len(have) > 0 {
		known, err := r.With("GIT_NO_LAZY_FETCH=1").feed(ctx, strings.Join(have, "\n"), "cat-file", "--batch-check=%(objectname) %(objecttype)")
		if err != nil {
			return err
		}
		for line := range strings.SplitSeq(known, "\n") {
			if id, ok := strings.CutSuffix(line, " commit"); ok {
				revs = append(revs, id)
			}
		}
	}
	return r.stream(ctx, strings.NewReader(strings.Join(revs, "\n")+"\n"), w, "pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout")
}
