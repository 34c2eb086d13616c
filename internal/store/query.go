package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
)

// ErrNoRow means that a query for one row found none.
var ErrNoRow = errors.New("no such record")

// Reader runs queries on one connection, and keeps them prepared.
// They take no context: each is short, and half of one is of no use.
type Reader struct {
	db       *DB
	conn     *sql.Conn // opened by the first query
	prepared map[string]*sql.Stmt
}

func (db *DB) newReader() *Reader { return &Reader{db: db, prepared: map[string]*sql.Stmt{}} }

func (r *Reader) connect() (err error) {
	if r.conn == nil {
		r.conn, err = r.db.sql.Conn(context.Background())
	}
	return err
}

func (r *Reader) prepare(query string) (stmt *sql.Stmt, err error) {
	if stmt, ok := r.prepared[query]; ok {
		return stmt, nil
	}
	if err := r.connect(); err != nil {
		return nil, err
	}
	if stmt, err = r.conn.PrepareContext(context.Background(), query); err == nil {
		r.prepared[query] = stmt
	}
	return stmt, err
}

func (r *Reader) exec(query string, args ...any) (sql.Result, error) {
	stmt, err := r.prepare(query)
	if err != nil {
		return nil, err
	}
	return stmt.Exec(args...)
}

func (r *Reader) close() (err error) {
	if r.conn == nil {
		return nil
	}
	for _, stmt := range r.prepared {
		err = errors.Join(err, stmt.Close())
	}
	return errors.Join(err, r.conn.Close())
}

// All returns a query's rows. fields gives the place in a T of each column.
func All[T any](r *Reader, fields func(*T) []any, query string, args ...any) ([]T, error) {
	stmt, err := r.prepare(query)
	if err != nil {
		return nil, err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// One returns a query's first row, or ErrNoRow.
func One[T any](r *Reader, fields func(*T) []any, query string, args ...any) (row T, err error) {
	all, err := All(r, fields, query, args...)
	if err != nil {
		return row, err
	}
	if len(all) == 0 {
		return row, ErrNoRow
	}
	return all[0], nil
}

// Value is the fields of a row that has one column.
func Value[T any](v *T) []any { return []any{v} }

// document is the fields of a row whose one column is JSON.
func document[T any](v *T) []any { return []any{JSON(v)} }

// JSON reads and writes the value behind a pointer as a column of JSON.
func JSON(pointer any) any { return asJSON{pointer} }

type asJSON struct{ pointer any }

func (j asJSON) Value() (driver.Value, error) {
	data, err := json.Marshal(j.pointer)
	return string(data), err
}

func (j asJSON) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return fmt.Errorf("a column of JSON holds a %T", column)
	}
	return json.Unmarshal([]byte(text), j.pointer)
}
