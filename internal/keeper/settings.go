package keeper

import (
	"crypto/sha256"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"orch/internal/work"
)

// settingsDigest stands for the content of an agent's settings and hooks, by file.
type settingsDigest struct {
	roots, skipped []string
	files          map[string][sha256.Size]byte
}

func readSettings(roots, skipped []string) settingsDigest {
	d := settingsDigest{roots, skipped, map[string][sha256.Size]byte{}}
	for _, root := range roots {
		_ = filepath.WalkDir(root+string(filepath.Separator)+".", d.add) // a folder, even through a symlink
		_ = d.add(root, nil, nil)
	}
	return d
}

func (d settingsDigest) add(path string, entry fs.DirEntry, _ error) error {
	if entry != nil && entry.IsDir() && (entry.Name() == ".git" || slices.Contains(d.skipped, path)) {
		return fs.SkipDir
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		hash := sha256.New()
		_, _ = io.Copy(hash, io.LimitReader(file, 1<<20))
		d.files[filepath.Clean(path)] = [sha256.Size]byte(hash.Sum(nil))
	}
	return nil
}

// checkSettings tells the user if the agent's settings are not as they were when it started, or was last looked at.
// They can lie among state that it has to write, where the OS cannot guard them.
func (k *keeper) checkSettings() {
	w := k.worker
	w.mu.Lock()
	before := w.settings
	w.settings = readSettings(before.roots, before.skipped)
	now := w.settings
	w.mu.Unlock()

	changed := maps.Clone(before.files)
	maps.Copy(changed, now.files)
	maps.DeleteFunc(changed, func(path string, _ [sha256.Size]byte) bool { return before.files[path] == now.files[path] })
	if len(changed) > 0 {
		k.notice(Notice{Urgent: true, Text: "your agent's settings changed while this worker ran; unless you changed them yourself, look at " + work.List(slices.Sorted(maps.Keys(changed)))})
	}
}
