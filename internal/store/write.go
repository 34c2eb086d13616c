package store

import (
	"cmp"
	"errors"

	"orch/internal/failpoint"
)

// ErrMoved means that a record is no longer in the state that a write expected.
var ErrMoved = errors.New("it changed meanwhile")

// Tx is a write in progress. It sees its own changes.
type Tx struct {
	*Reader
	notify    []Topic
	envsFreed bool
}

type write struct {
	fn   func(*Tx) error
	done chan error
}

// Write runs fn as one transaction. All writes run on one goroutine, so fn must not wait for anything.
func (db *DB) Write(fn func(*Tx) error) error {
	w := write{fn: fn, done: make(chan error, 1)}
	select {
	case db.writes <- w:
		return db.explain(<-w.done)
	case <-db.closing:
		return errClosed
	}
}

// commitLoop gives all the writes that are waiting one commit, and so one sync.
func (db *DB) commitLoop(conn *Reader) {
	defer close(db.closed)
	defer func() { _ = conn.close() }()
	for {
		var group []write
		select {
		case w := <-db.writes:
			group = append(group, w)
		case <-db.closing:
			return
		}
		for more := true; more; {
			select {
			case w := <-db.writes:
				group = append(group, w)
			default:
				more = false
			}
		}

		tx, refusals := &Tx{Reader: conn}, make([]error, len(group))
		err := tx.commit(group, refusals)
		if err != nil {
			_ = tx.Exec("ROLLBACK")
		} else if tx.envsFreed {
			tx.removeUnusedEnvs()
		}
		db.Notify(tx.notify...)
		for i, w := range group {
			w.done <- cmp.Or(refusals[i], err)
		}
	}
}

// commit runs each write under a savepoint, so that one's failure leaves the others be.
func (tx *Tx) commit(group []write, refusals []error) error {
	if err := tx.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	for i, w := range group {
		if err := tx.Exec("SAVEPOINT w"); err != nil {
			return err
		}
		before := len(tx.notify)
		if refusals[i] = w.fn(tx); refusals[i] != nil {
			tx.notify = tx.notify[:before]
			if err := tx.Exec("ROLLBACK TO w"); err != nil {
				return err
			}
		}
		if err := tx.Exec("RELEASE w"); err != nil {
			return err
		}
	}
	if err := tx.db.inPlace(); err != nil {
		return err
	}
	failpoint.BeforeCommit.Pass()
	defer failpoint.AfterCommit.Pass()
	return tx.Exec("COMMIT")
}

// Exec runs a statement.
func (tx *Tx) Exec(query string, args ...any) error {
	_, err := tx.exec(query, args...)
	return err
}

// guarded runs an UPDATE whose WHERE names the state that it expects.
func (tx *Tx) guarded(query string, args ...any) error {
	result, err := tx.exec(query, args...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n == 0 {
		return cmp.Or(err, ErrMoved)
	}
	return nil
}

// Insert runs an INSERT, and returns the new row's id.
func (tx *Tx) Insert(query string, args ...any) (id int64, err error) {
	result, err := tx.exec(query, args...)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}
