package api

import (
	"fmt"
	"slices"
	"strings"

	"orch/internal/fault"
)

// Unseen are the caller's uncommitted files, which are in no tree. The client adds them to a result.
type Unseen struct {
	Count int      `json:"count"`
	Paths []string `json:"paths"` // the first of them
}

func (u Unseen) String() string {
	if more := u.Count - len(u.Paths); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(u.Paths, ", "), more)
	}
	return strings.Join(u.Paths, ", ")
}

// Failure returns what failed in a result that has parts, some of which may have succeeded.
func Failure(result any) *fault.Error {
	if r, ok := result.(interface{ failure() *fault.Error }); ok {
		return r.failure()
	}
	return nil
}

// Acted reports whether a result that has a Failure also holds something that was done.
func Acted(result any) bool {
	switch r := result.(type) {
	case Promotions:
		return slices.ContainsFunc(r.Promotions, func(p Promotion) bool { return p.Error == nil })
	case Prunings:
		return slices.ContainsFunc(r.Worktrees, func(p Pruning) bool { return p.Removed })
	}
	return true
}
