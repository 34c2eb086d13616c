package keeper

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
)

// journal is a worker's turns, on disk. If its keeper is killed, the next one learns from it
// which prompt must not be sent again, and how the turn ended if it had.
type journal struct{ file *os.File }

type journalEntry struct {
	Attempt int64
	Number  int
	Status  Status
	End     *TurnEnd
}

// openJournal returns the last whole entry too.
func openJournal(records string) (j journal, last journalEntry, err error) {
	path := filepath.Join(records, journalFile)
	data, _ := os.ReadFile(path)
	for line := range bytes.Lines(data) {
		if e := (journalEntry{}); json.Unmarshal(line, &e) == nil {
			last = e
		}
	}
	j.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return j, last, err
}

// add needs no sync: after a reboot no attempt goes on.
func (j journal) add(e journalEntry) error {
	line, err := json.Marshal(e)
	if err == nil {
		_, err = j.file.Write(append([]byte("\n"), line...)) // so that half a line spoils no other
	}
	return err
}
