package git

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// kinds are what a path can hold, as fast-import takes it. The first is nothing.
var kinds = []string{"", "100644 1", "100644 2", "100644 3", "100755 1", "120000 1", "160000 1", "160000 2"}

// The names sort differently as files and as folders, or differ only in case. The contents are few, so that git finds renames.
func drawFiles(t *rapid.T, from map[string]int, most int) map[string]int {
	files := maps.Clone(from)
	names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "A", "a.b", "a0", "é x"}), 1, 3)
	for range rapid.IntRange(1, most).Draw(t, "edits") {
		path, content := strings.Join(names.Draw(t, "path"), "/"), rapid.IntRange(0, len(kinds)-1).Draw(t, "content")
		put := map[string]int{path: content}
		if rapid.IntRange(0, 3).Draw(t, "rename") == 0 { // a file or a whole folder moves to the path
			old := rapid.SampledFrom(slices.Concat(slices.Sorted(maps.Keys(files)), []string{"a"})).Draw(t, "old")
			old, _, _ = strings.Cut(old, "/")
			clear(put)
			for other, content := range files {
				if strings.HasPrefix(other+"/", old+"/") {
					put[path+other[len(old):]] = content
					delete(files, other)
				}
			}
		}
		maps.DeleteFunc(files, func(other string, _ int) bool {
			return strings.HasPrefix(other+"/", path+"/") || strings.HasPrefix(path, other+"/")
		})
		maps.Copy(files, put)
		maps.DeleteFunc(files, func(_ string, content int) bool { return content == 0 })
	}
	return files
}

func TestDisjointMergesAgreeWithGit(t *testing.T) {
	for format, idLength := range map[string]int{"sha1": 40, "sha256": 64} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			ctx, merges := t.Context(), 0
			repo := outside(t).With("GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=C", "GIT_COMMITTER_EMAIL=c@example.com")
			if err := repo.Init(ctx, format); err != nil {
				t.Fatal(err)
			}
			// With a driver that refuses everything, git disagrees if it would merge any file's content.
			repo = repo.With("GIT_CONFIG_COUNT=3", "GIT_CONFIG_KEY_0=merge.default", "GIT_CONFIG_VALUE_0=never",
				"GIT_CONFIG_KEY_1=merge.never.driver", "GIT_CONFIG_VALUE_1=false", "GIT_CONFIG_KEY_2=core.ignorecase", "GIT_CONFIG_VALUE_2=false")
			rapid.Check(t, func(rt *rapid.T) {
				base := drawFiles(rt, map[string]int{}, 8)
				var script strings.Builder
				for i, files := range []map[string]int{base, drawFiles(rt, base, 3), drawFiles(rt, base, 3)} {
					fmt.Fprintf(&script, "commit refs/heads/b%d\nmark :%d\ncommitter C <c@example.com> %d +0000\ndata 0\n", i, i+1, i)
					if i > 0 {
						script.WriteString("from :1\ndeleteall\n")
					}
					for _, path := range slices.Sorted(maps.Keys(files)) {
						if mode, content, _ := strings.Cut(kinds[files[path]], " "); mode == "160000" {
							fmt.Fprintf(&script, "M %s %s %s\n", mode, strings.Repeat(content, idLength), path)
						} else {
							fmt.Fprintf(&script, "M %s inline %s\ndata 1\n%s\n", mode, path, content)
						}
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

func TestDraftNamesTheAuthorAsGitDoes(t *testing.T) {
	ctx := t.Context()
	repo := outside(t).With("GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=User", "GIT_CONFIG_KEY_1=user.email", "GIT_CONFIG_VALUE_1=u@example.com")
	if err := repo.Init(ctx, "sha1"); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ env, want string }{
		{"", "User"},
		{"GIT_AUTHOR_NAME=Author", "Author"},
		{"GIT_COMMITTER_NAME=Committer", "User"},
		{"GIT_CONFIG_COUNT=3 GIT_CONFIG_KEY_2=author.name GIT_CONFIG_VALUE_2=Author", "Author"},
		{"GIT_CONFIG_COUNT=3 GIT_CONFIG_KEY_2=committer.name GIT_CONFIG_VALUE_2=Committer", "User"},
	} {
		d, err := repo.With(strings.Fields(c.env)...).NewDraft(ctx)
		if err != nil {
			t.Fatal(err)
		}
		if d.Close(); !strings.HasPrefix(d.author, c.want+" <u@example.com>") {
			t.Errorf("with %q the author is %s, want %s", c.env, d.author, c.want)
		}
	}
}
