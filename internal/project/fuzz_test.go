package project

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzRewrite(f *testing.F) {
	f.Add("old", "new", "/old/.git/objects\n\tpath = \"/old/.git/config\"\n/older\n")
	f.Add("a", "a/b", "/a/.git\n/a/b/.git\n")
	f.Add("a/b", "a", "/a/b/.git\n\"/a/b\"")
	f.Add("a.*", "$1", "/a.*/x\n/ab/x")
	f.Add("caf\xe9", "café", "/caf\xe9/.git")
	f.Fuzz(func(t *testing.T, from, to, text string) {
		from, to = filepath.Join("/", from), filepath.Join("/", to)
		if from == "/" || to == "/" || strings.ContainsAny(from+to, "\n\"") || strings.Contains(from+to, ".git") { // no checkout's path is written like that
			return
		}
		m := Move{From: from + "/.git", To: to + "/.git"}
		if got := m.Rewrite(m.From + "/objects\n"); got != m.To+"/objects\n" {
			t.Errorf("the git directory became %q", got)
		}
		once := m.Rewrite(text)
		// After a move from /a/b to /a, nothing can tell the old /a/b/b from the old /a/b.
		ambiguous := strings.HasPrefix(from, to+"/") && strings.Contains(text, from+from[len(to):])
		if twice := m.Rewrite(once); twice != once && !ambiguous {
			t.Errorf("%q became %q, and then %q", text, once, twice)
		}
		if !strings.Contains(text, from) && once != text {
			t.Errorf("%q has no old path, and became %q", text, once)
		}
	})
}
