package git

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
)

func FuzzCheckBranchName(f *testing.F) {
	for _, name := range []string{
		"main", "a/b", "修复", "a@b", "a./b", "a/-b", "a/HEAD", "\xff", "a.lock.b",
		"", "HEAD", "@", "-a", "a.", "a..b", "a@{b", "a b", "a\x7f", "a~", "a^", "a:", "a?", "a*", "a[", "a\\", "/a", "a/", "a//b", "a/.b", "a.lock/b",
	} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		// These are well-formed refs that git will not take for a branch, and what no argument can hold.
		want := name != "HEAD" && name != "@" && !strings.HasPrefix(name, "-") && !strings.Contains(name, "\x00")
		if want {
			err := exec.Command("git", "check-ref-format", "refs/heads/"+name).Run()
			if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) {
				t.Skip("git gave no verdict:", err)
			}
			want = err == nil
		}
		if err := CheckBranchName(name); (err == nil) != want {
			t.Errorf("%q: got %v, but git's verdict is %v", name, err, want)
		}
	})
}
