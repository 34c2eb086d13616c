package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"orch/internal/work"
)

// Explain looks in a program's output for something that the sandbox denied it, and says
// which setting would allow that. The OS gives only an error number, so it is "" unless the program names the path.
func (b *Box) Explain(output string) string {
	for line := range strings.Lines(output) {
		if !strings.Contains(line, "ermission denied") && !strings.Contains(line, "EACCES") && !strings.Contains(line, "peration not permitted") {
			continue
		}
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n'\"`‘’()[]:,=", r) }) {
			// A program that complains begins with its own path.
			isSpeaker := strings.HasPrefix(line, word+":") && strings.Count(line, ":") > 1
			if path := filepath.Clean(word); filepath.IsAbs(path) && !isSpeaker && !inAny(path, []string{"/dev", "/proc", "/sys"}) && !b.Writable(path) {
				return b.advise(resolve(path))
			}
		}
	}
	return ""
}

func (b *Box) advise(path string) string {
	p := b.policy
	short := func(path string) string {
		if home := resolve(p.Home); p.Home != "" && home != "/" && work.Under(path, home) {
			return "~" + strings.TrimPrefix(path, home)
		}
		return path
	}
	switch secret := slices.IndexFunc(p.Secret, func(s string) bool { return work.Under(path, s) }); {
	case b.cameLate(path):
		advice := fmt.Sprintf("the sandbox cannot read %s, which appeared or was replaced beside something hidden after this started; try again", short(path))
		if i := slices.IndexFunc(p.Foreign, func(store string) bool { return work.Under(path, filepath.Dir(filepath.Dir(store))) }); i >= 0 {
			advice += fmt.Sprintf(", or the user can stop hiding that project's tasks with `sandbox: {read: [%q]}` in %s", short(p.Foreign[i]), configFile)
		}
		return advice
	case inAny(path, slices.Concat(p.Private, p.Locked, p.Sealed)):
		return fmt.Sprintf("the sandbox keeps %s from every worker, and no setting opens it; work in the worktree", short(path))
	case secret >= 0 && !b.Readable(path):
		return fmt.Sprintf("the sandbox hides %s; the user can allow it with `sandbox: {read: [%q]}` in %s", short(path), short(p.Secret[secret]), configFile)
	}
	// A rule can name only what exists, and none can let a file be made beside something sealed.
	folder := path
	for _, err := os.Stat(folder); err != nil && folder != "/" && !holdsAny(filepath.Dir(folder), p.unwritable()); _, err = os.Stat(folder) {
		folder = filepath.Dir(folder)
	}
	return fmt.Sprintf("the sandbox denies writing %s; use $TMPDIR, or the user can allow it with `sandbox: {write: [%q]}` in %s", short(path), short(folder), configFile)
}

// cameLate reports whether a file may be read, but is too new for Landlock's rules, which name each file in a folder that holds something hidden.
func (b *Box) cameLate(path string) bool {
	info, err := os.Stat(path)
	return runtime.GOOS == "linux" && err == nil && info.Mode().IsRegular() && info.ModTime().After(b.made) &&
		b.Readable(path) && holdsAny(filepath.Dir(path), b.policy.unreadable())
}
