// Package store keeps a project's state in SQLite. Only the hub opens it.
// A write is on disk before it returns, and appends its events in the same transaction.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"time"

	"orch/internal/fault"
	"orch/internal/work"
)

//go:embed migrations/*.sql
var migrations embed.FS

// readers is how many reads can run at once.
const readers = 3

// DB is an open store.
type DB struct {
	// OnMove, if set before the first write, runs in the transaction of each change of a task's state.
	OnMove func(tx *Tx, t work.Task, from work.State) error

	// OnUsed is the same for each rise in a worker's usage.
	OnUsed func(tx *Tx, t work.Task, more work.Usage) error
	// OnLost, if set before the first write, is called when the file is found moved or deleted. No write succeeds then.
	OnLost func()

	sql     *sql.DB
	file    os.FileInfo
	path    string
	envDir  string
	readers chan *Reader
	writes  chan write
	closing chan struct{}
	closed  chan struct{}
	topics  topics
}

// Open opens the store at path, creating or migrating it. Tasks' environments,
// which may hold secrets, stay out of it, in files under envDir.
func Open(path, envDir string) (*DB, error) {
	db, err := open(path, envDir)
	if err != nil && !fault.Is(err, fault.BadStore) {
		return nil, fault.New(fault.BadStore, "cannot open the store %s: %v", path, err).Then("free some space on its disk, or make it writable")
	}
	return db, err
}

func connect(path string, pragmas ...string) (*DB, error) {
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: url.Values{"_pragma": pragmas}.Encode()}
	handle, err := sql.Open("sqlite", dsn.String())
	return &DB{
		sql: handle, path: path, readers: make(chan *Reader, readers),
		writes: make(chan write), closing: make(chan struct{}), closed: make(chan struct{}),
		topics: topics{waiting: map[Topic]chan struct{}{}, attending: map[Topic]int{}, pulse: time.Now().UnixNano()},
	}, err
}

func open(path, envDir string) (*DB, error) {
	if err := create(path); err != nil {
		return nil, err
	}
	db, err := connect(path, "busy_timeout(10000)", "synchronous(FULL)", "foreign_keys(ON)")
	if err != nil {
		return nil, err
	}
	db.envDir = envDir
	db.file, _ = os.Stat(path)
	writer := db.newReader()
	version, err := One(writer, Value[int], "PRAGMA user_version")
	if err == nil && version == 0 {
		err = damaged(path, "it holds none of orch's tables")
	}
	if err == nil {
		err = migrate(writer, version)
	}
	if err == nil { // only now, since a file that is refused must stay as it is
		_, err = One(writer, Value[string], "PRAGMA journal_mode = WAL")
	}
	if err != nil {
		_ = errors.Join(writer.close(), db.sql.Close())
		return nil, db.explain(err)
	}
	for range readers {
		db.readers <- db.newReader()
	}
	go db.commitLoop(writer)
	return db, nil
}

func migrate(r *Reader, version int) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	if version > len(names) {
		return fault.New(fault.BadStore, "the store %s has format %d, and this orch knows only up to %d", r.db.path, version, len(names)).
			Then("upgrade orch")
	}
	for i := version; i < len(names); i++ {
		script, err := migrations.ReadFile(names[i])
		if err == nil {
			err = r.connect()
		}
		if err != nil {
			return err
		}
		step := fmt.Sprintf("BEGIN IMMEDIATE;\n%s\nPRAGMA user_version = %d;\nCOMMIT", script, i+1)
		if _, err := r.conn.ExecContext(context.Background(), step); err != nil {
			return fmt.Errorf("cannot apply %s: %w", names[i], err)
		}
	}
	return nil
}

// Close finishes the writes under way and closes the store.
func (db *DB) Close() error {
	close(db.closing)
	<-db.closed
	var err error
	for range readers {
		err = errors.Join(err, (<-db.readers).close())
	}
	return errors.Join(err, db.sql.Close())
}

var errClosed = errors.New("the store is closed")

// Read runs fn on one consistent view of the store.
func Read[T any](db *DB, fn func(*Reader) (T, error)) (result T, err error) {
	select {
	case r := <-db.readers:
		defer func() { db.readers <- r }()
		if _, err := r.exec("BEGIN"); err != nil {
			return result, db.explain(err)
		}
		result, err = fn(r)
		_, rollback := r.exec("ROLLBACK")
		if err == nil {
			err = rollback
		}
		return result, db.explain(err)
	case <-db.closing:
		return result, errClosed
	}
}
