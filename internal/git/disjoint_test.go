package git

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The names sort differently as files and as folders, and the contents are few, so that git finds renames.
func drawFiles(t *rapid.T, from map[string]int, most int) map[string]int {
	files := maps.Clone(from)
	names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a.b", "a0", "é x"}), 1, 3)
	for range rapid.IntRange(1, most).Draw(t, "edits") {
		path, content := strings.Join(names.Draw(t, "path"), "/"), rapid.IntRange(0, 3).Draw(t, "content")
		maps.DeleteFunc(files, func(other string, _ int) bool {
			return strings.HasPrefix(other+"/", path+"/") || strings.HasPrefix(path, other+"/")
		})
		if content > 0 {
			files[path] = content
		}
	}
	return files
}

func TestDisjointMergesAgreeWithGit(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			ctx, merges := t.Context(), 0
			repo := outside(t).With("GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=C", "GIT_COMMITTER_EMAIL=c@example.com")
			if err := repo.Init(ctx, format); err != nil {
				t.Fatal(err)
			}
			rapid.Check(t, func(rt *rapid.T) {
				base := drawFiles(rt, map[string]int{}, 8)
				var script strings.Builder
				for i, files := range []map[string]int{base, drawFiles(rt, base, 3), drawFiles(rt, base, 3)} {
					fmt.Fprintf(&script, "commit refs/heads/b%d\nmark :%d\ncommitter C <c@example.com> %d +0000\ndata 0\n", i, i+1, i)
					if i > 0 {
						script.WriteString("from :1\ndeleteall\n")
					}
					for _, path := range slices.Sorted(maps.Keys(files)) {
						fmt.Fprintf(&script, "M 100644 inline %s\ndata 1\n%d\n", path, files[path])
					}
					fmt.Fprintf(&script, "\nget-mark :%d\n", i+1)
				}
				out, err := repo.feed(ctx, script.String(), "fast-import", "--quiet", "--force")
				if err != nil {
					rt.Fatal(err)
				}
				ids := strings.Fields(out)
				d, err := repo.NewDraft(ctx)
				if err != nil {
					rt.Fatal(err)
				}
				defer d.Close()
				tree, ok := d.MergeDisjoint(ids[0], ids[1], ids[2])
				if !ok {
					return
				}
				merges++
				commit := d.Commit(tree, ids[1:], strings.Repeat("Long\n", merges*merges))
				if err := d.Flush(ctx); err != nil {
					rt.Fatal(err)
				}
				if err := repo.run(ctx, "rev-list", "--objects", commit); err != nil {
					rt.Fatalf("it was not stored whole: %v", err)
				}
				if want, err := repo.MergeTree(ctx, ids[1], ids[2]); err != nil || !want.Clean || want.Tree != tree {
					rt.Fatalf("we made %s, and git %+v, %v", tree, want, err)
				}
			})
			if err := repo.run(ctx, "fsck", "--strict"); err != nil || merges < 10 {
				t.Errorf("after %d merges: %v", merges, err)
			}
		})
	}
}
