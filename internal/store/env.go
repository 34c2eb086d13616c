package store

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
)

// AddEnv keeps a request's environment in a private file, and returns its name.
// The file goes once no open task names it, nor one whose worker is still on another machine: ssh and kubectl need it to stop that.
func (tx *Tx) AddEnv(env []string) (string, error) {
	name := rand.Text()
	tx.envsFreed = true // it may replace another
	if err := os.MkdirAll(tx.db.envDir, 0o700); err != nil {
		return "", err
	}
	return name, os.WriteFile(filepath.Join(tx.db.envDir, name), []byte(strings.Join(env, "\x00")), 0o600)
}

func (db *DB) readEnv(name string) []string {
	data, err := os.ReadFile(filepath.Join(db.envDir, name))
	if err != nil || len(data) == 0 { // a reboot can leave the name and lose the content
		return nil
	}
	return strings.Split(string(data), "\x00")
}

func (tx *Tx) removeUnusedEnvs() {
	files, _ := os.ReadDir(tx.db.envDir)
	for _, f := range files {
		used, err := One(tx.Reader, Value[bool], `SELECT EXISTS (SELECT 1 FROM task
			WHERE env = ?1 AND `+Unended+`)
			OR EXISTS (SELECT 1 FROM worker INDEXED BY worker_placed CROSS JOIN task ON task.id = worker.task
			WHERE site != '' AND worker.state != 'stopped' AND task.env = ?1)`, f.Name())
		if err == nil && !used {
			_ = os.Remove(filepath.Join(tx.db.envDir, f.Name()))
		}
	}
}
