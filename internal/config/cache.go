package config

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"

	"orch/internal/proc"
	"orch/internal/project"
)

// Cache reads one user's configuration again and again, and parses it only when its bytes have changed.
type Cache struct {
	mu   sync.Mutex
	text []byte
	user User
}

// Read is ReadUser. env must be the same each time.
func (c *Cache) Read(env proc.Env) (User, error) {
	dir, _ := project.XDG(env, "XDG_CONFIG_HOME", ".config")
	read := func() []byte {
		text, _ := os.ReadFile(filepath.Join(dir, "config.yaml"))
		return text
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	text := read()
	if len(text) > 0 && bytes.Equal(text, c.text) {
		return c.user, nil
	}
	user, err := ReadUser(env)
	if err == nil && bytes.Equal(text, read()) { // it was not saved meanwhile
		c.text, c.user = text, user
	}
	return user, err
}
