package taskcontrol

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// A Store keeps credentials under connection keys. It must be safe for concurrent use.
type Store interface {
	// Load returns the credentials under key. That there are none is not an error.
	Load(ctx context.Context, key string) (c Credentials, found bool, err error)
	// Swap atomically replaces the credentials under key with next, or deletes them if next is nil. It does nothing
	// unless they are the [Credentials.Same] as old.
	Swap(ctx context.Context, key string, old Credentials, next *Credentials) error
}

// MemoryStore is a [Store] that lasts as long as the process. The zero value is empty and ready.
type MemoryStore struct {
	mu    sync.Mutex
	byKey map[string]Credentials
}

// Load implements [Store].
func (s *MemoryStore) Load(_ context.Context, key string) (Credentials, bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, found := s.byKey[key]
	c.Workspaces = slices.Clone(c.Workspaces)
	return c, found, nil
}

// Save puts c under key, whatever was there.
func (s *MemoryStore) Save(_ context.Context, key string, c Credentials) error {
	return s.put(key, nil, &c)
}

// Delete removes what is under key, if anything is.
func (s *MemoryStore) Delete(_ context.Context, key string) error { return s.put(key, nil, nil) }

// Swap implements [Store].
func (s *MemoryStore) Swap(_ context.Context, key string, old Credentials, next *Credentials) error {
	return s.put(key, &old, next)
}

func (s *MemoryStore) put(key string, old, next *Credentials) error {
	if err := checkEntry(key, next); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if old != nil && !s.byKey[key].Same(*old) {
		return nil
	}
	if next == nil {
		delete(s.byKey, key)
		return nil
	}
	if s.byKey == nil {
		s.byKey = map[string]Credentials{}
	}
	c := *next
	c.Workspaces = slices.Clone(c.Workspaces)
	s.byKey[key] = c
	return nil
}

// checkEntry also keeps a key from naming a file outside a FileStore.
func checkEntry(key string, c *Credentials) error {
	if err := idField("key", key); err != nil {
		return err
	}
	return optional("credentials", c)
}

// FileStore is a [Store] with a file KEY.json for each connection, in the form that `orch host add --json` prints.
// Writes are atomic, durable and of mode 0600, under a lock that other processes share.
type FileStore struct {
	Dir string // made with mode 0700 on the first write
}

func (s FileStore) path(key string) string { return filepath.Join(s.Dir, key+".json") }

// Load implements [Store].
func (s FileStore) Load(_ context.Context, key string) (Credentials, bool, error) {
	if err := checkEntry(key, nil); err != nil {
		return Credentials{}, false, err
	}
	c, err := ReadCredentials(s.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return Credentials{}, false, nil
	}
	return c, err == nil, err
}

// Save puts c under key, whatever was there.
func (s FileStore) Save(ctx context.Context, key string, c Credentials) error {
	return s.put(ctx, key, nil, &c)
}

// Delete removes what is under key, if anything is.
func (s FileStore) Delete(ctx context.Context, key string) error { return s.put(ctx, key, nil, nil) }

// Swap implements [Store].
func (s FileStore) Swap(ctx context.Context, key string, old Credentials, next *Credentials) error {
	return s.put(ctx, key, &old, next)
}

func (s FileStore) put(ctx context.Context, key string, old, next *Credentials) error {
	if err := checkEntry(key, next); err != nil {
		return err
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.Dir, ".lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if old != nil {
		if current, _, err := s.Load(ctx, key); err != nil || !current.Same(*old) {
			return err
		}
	}
	if next != nil {
		if err := s.write(key, *next); err != nil {
			return err
		}
	} else if err := os.Remove(s.path(key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir, err := os.Open(s.Dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (s FileStore) write(key string, c Credentials) error {
	file, err := os.CreateTemp(s.Dir, ".new-*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(json.NewEncoder(file).Encode(c), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), s.path(key))
}
