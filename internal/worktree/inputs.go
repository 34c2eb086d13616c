package worktree

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"orch/internal/work"
)

// Stamp stands for all that set-up rests on: what the caller knows of, and the tracked and included files that inputs match.
func (t Tree) Stamp(ctx context.Context, s Source, known string, inputs []string) (string, error) {
	stamp := sha256.New()
	fmt.Fprintf(stamp, "%q", known)
	if len(inputs) > 0 {
		entries, err := t.repo.Staged(ctx)
		if err != nil {
			return "", err
		}
		for _, entry := range entries {
			if _, path, _ := strings.Cut(entry, "\t"); work.Matches(inputs, path) {
				fmt.Fprintf(stamp, "%q", entry)
			}
		}
	}
	for _, path := range s.Includes {
		if work.Matches(inputs, path) {
			content, _ := t.read(path)
			fmt.Fprintf(stamp, "%q%q", path, content)
		}
	}
	return fmt.Sprintf("%x", stamp.Sum(nil)), nil
}

// IsSetUp reports whether set-up has passed in the tree under the stamp.
func (t Tree) IsSetUp(stamp string) bool {
	n := t.notes()
	return n.SetUp && n.Stamp == stamp
}

// MarkSetUp records that set-up has passed under the stamp or, with none, that it must run again.
func (t Tree) MarkSetUp(stamp string) error {
	n := t.notes()
	n.SetUp, n.Stamp = stamp != "", stamp
	return t.note(n)
}
