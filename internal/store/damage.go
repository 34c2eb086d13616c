package store

import (
	"errors"
	"os"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"orch/internal/fault"
)

// explain turns a failure of the disk or the file into one that a user can act on.
func (db *DB) explain(err error) error {
	cause, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	switch cause.Code() & 0xff {
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return damaged(db.path, cause.Error())
	case codes.SQLITE_FULL, codes.SQLITE_READONLY, codes.SQLITE_CANTOPEN, codes.SQLITE_IOERR, codes.SQLITE_PERM:
		return fault.New(fault.BadStore, "cannot write to the store %s: %v", db.path, cause).Then("free some space on its disk, or make it writable")
	}
	return err
}

// inPlace keeps a write from being confirmed to a file that nobody will open again, or for a repository that is elsewhere.
func (db *DB) inPlace() error {
	if now, err := os.Stat(db.path); err == nil && os.SameFile(now, db.file) {
		return nil
	}
	if db.OnLost != nil {
		db.OnLost()
	}
	return fault.New(fault.BadStore, "the store %s has been moved or deleted", db.path).Then("run the command again, where the repository is now")
}

func damaged(path, how string) error {
	return fault.New(fault.BadStore, "the store %s is damaged: %s", path, how).
		Then("run `orch hub stop`, then put back a copy of it or move orch.db* aside to start afresh; branches and worktrees are not in it, and `orch doctor` lists them")
}

// create makes a new store under another name, so that one with no tables can only be a damaged one.
// SQLite would take an empty file for a new store, and delete its log.
func create(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.Size() < 512 {
		return damaged(path, "it has been cut short")
	}
	if !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if info, err := os.Stat(path + "-wal"); err == nil && info.Size() > 0 {
		return damaged(path, "it is gone, and only its log is left")
	}
	draft := path + ".new"
	_ = os.Remove(draft)
	db, err := connect(draft, "journal_mode(OFF)", "synchronous(OFF)")
	if err != nil {
		return err
	}
	r := db.newReader()
	if err := errors.Join(migrate(r, 0), r.close(), db.sql.Close()); err != nil {
		return err
	}
	file, err := os.Open(draft)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// Check reads the whole store, and returns an error if any of it is damaged.
func (r *Reader) Check() error {
	verdict, err := One(r, Value[string], `PRAGMA quick_check(1)`)
	if err == nil && verdict != "ok" {
		return damaged(r.db.path, verdict)
	}
	return err
}
