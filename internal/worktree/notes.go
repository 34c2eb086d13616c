package worktree

import (
	"bytes"
	"encoding/gob"
)

// notes are what orch remembers of a tree from one keeper to the next.
type notes struct {
	Base     string // the target's commit that the tree builds on
	Pristine bool   // nothing has run in it yet
	SetUp    bool   // the project's set-up has passed
	Stamp    string // under which it did
	Merging  string // while orch merges into it, the commit to go back to

	// The files before and after set-up, if it wrote any that git does not ignore.
	BeforeSetup, AfterSetup string

	// The paths that the last merge left to the worker, and those of them that have no markers to show it.
	Conflicts, Unmarked []string
}

const notesFile = "orch-notes"

// notes returns none if the worker has deleted them.
func (t Tree) notes() (n notes) {
	data, _ := t.read(gitFile(notesFile))
	_ = gob.NewDecoder(bytes.NewReader(data)).Decode(&n) // gob, because paths need not be UTF-8
	return n
}

func (t Tree) note(n notes) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(n); err != nil {
		return err
	}
	return t.write(gitFile(notesFile), data.Bytes())
}
