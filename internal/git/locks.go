package git

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A git that is killed leaves its lock files, which say nothing of their owner. So before git
// locks a ref of the project, orch notes what it may lock, and afterwards removes only a lock that fits the note.

const (
	notePattern = "locks-*.json"
	// lockingTime is how long after its start a git can still be taking locks.
	lockingTime = 10 * time.Second
	// holdingTime is longer than a live git keeps a ref locked.
	holdingTime = time.Second
)

// noteLocks records the locks that the updates need, each with what git writes in it.
// git is to inherit the file, whose flock then lasts as long as it does.
func (r Repo) noteLocks(updates []RefUpdate) (*os.File, error) {
	if r.Journal == "" {
		return nil, nil
	}
	locks := map[string]string{
		"HEAD.lock":                 "",                              // its reflog follows its branch
		"reftable/tables.list.lock": "0x", "reftable/*.ref.lock": "", // git may compact the tables after any update
	}
	for _, u := range updates {
		if locks[u.ref+".lock"] = u.commit; u.verb == "delete" {
			locks["packed-refs.lock"], locks["packed-refs.new"] = "", "# pack-refs"
		}
	}
	note, err := os.CreateTemp(r.Journal, notePattern)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(json.NewEncoder(note).Encode(locks), syscall.Flock(int(note.Fd()), syscall.LOCK_EX)); err != nil {
		return nil, errors.Join(err, note.Close(), os.Remove(note.Name()))
	}
	return note, nil
}

// ClearLocks waits for each git that a dead hub had updating refs, and removes the locks of those that were killed.
func (r Repo) ClearLocks() {
	files, _ := os.ReadDir(r.Journal)
	for _, file := range files {
		if ours, _ := filepath.Match(notePattern, file.Name()); !ours {
			continue
		}
		if note, err := os.Open(filepath.Join(r.Journal, file.Name())); err == nil {
			_ = syscall.Flock(int(note.Fd()), syscall.LOCK_EX)
			clearNoted(note.Name())
			_ = errors.Join(os.Remove(note.Name()), note.Close())
		}
	}
}

// clearNoted removes each noted lock that was made while its git ran, holds nothing but
// what that git would write, and does not go by itself. The journal lies in the git directory.
func clearNoted(note string) {
	var locks map[string]string
	data, _ := os.ReadFile(note)
	noted, err := os.Stat(note)
	if err != nil || json.Unmarshal(data, &locks) != nil {
		return // it was cut short, so git had not started
	}
	gitDir := filepath.Dir(filepath.Dir(note))
	left := map[string]os.FileInfo{}
	for pattern, ours := range locks {
		names, _ := fs.Glob(os.DirFS(gitDir), pattern) // a ref's name holds no wildcard
		for _, name := range names {
			path := filepath.Join(gitDir, name)
			info, err := os.Lstat(path)
			content, _ := os.ReadFile(path)
			if err == nil && !info.ModTime().Before(noted.ModTime()) && info.ModTime().Sub(noted.ModTime()) < lockingTime &&
				(len(content) == 0 || ours != "" && strings.HasPrefix(string(content), ours)) {
				left[path] = info
			}
		}
	}
	if len(left) == 0 {
		return
	}
	time.Sleep(holdingTime)
	for path, before := range left {
		if now, err := os.Lstat(path); err == nil && os.SameFile(before, now) && now.ModTime().Equal(before.ModTime()) {
			_ = os.Remove(path)
		}
	}
}

// Locks lists the lock files in a git directory.
func Locks(gitDir string) (locks []string) {
	_ = filepath.WalkDir(gitDir, func(path string, d os.DirEntry, _ error) error {
		switch {
		case d == nil:
		case d.IsDir() && filepath.Dir(path) == filepath.Clean(gitDir) && !slices.Contains([]string{"refs", "reftable", "worktrees"}, d.Name()):
			return filepath.SkipDir
		case strings.HasSuffix(path, ".lock") && !d.IsDir():
			locks = append(locks, path)
		}
		return nil
	})
	return locks
}
