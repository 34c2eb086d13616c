package git

import (
	"bytes"
	"context"
	"slices"
)

// PatchRequest asks for a stretch of a diff.
type PatchRequest struct {
	From, To      string
	Stat          bool // only the files, and how many lines of each
	Paths         []string
	Cursor, Limit int // in bytes
}

// Patch is a stretch of a diff.
type Patch struct {
	Text string `json:"text"`
	Next int    `json:"next,omitempty"` // the cursor of the rest, if there is more
}

// Patch returns a stretch of a diff, in whole lines. It runs no program that the repository names.
func (r Repo) Patch(ctx context.Context, req PatchRequest) (Patch, error) {
	format := "--patch"
	if req.Stat {
		format = "--stat=120"
	}
	w := window{skip: req.Cursor, room: req.Limit}
	args := []string{"-c", "core.quotepath=false", "diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", format, req.From, req.To, "--"}
	err := r.stream(ctx, nil, &w, slices.Concat(args, req.Paths)...)
	if !w.overflowed {
		return Patch{Text: string(w.kept)}, err
	}
	if end := bytes.LastIndexByte(w.kept, '\n'); end >= 0 {
		w.kept = w.kept[:end+1]
	}
	return Patch{Text: string(w.kept), Next: req.Cursor + len(w.kept)}, err
}

// window keeps one stretch of what is written to it.
type window struct {
	skip, room int
	kept       []byte
	overflowed bool
}

func (w *window) Write(p []byte) (int, error) {
	skipped := min(w.skip, len(p))
	taken := min(w.room, len(p)-skipped)
	w.kept = append(w.kept, p[skipped:skipped+taken]...)
	w.skip, w.room = w.skip-skipped, w.room-taken
	w.overflowed = w.overflowed || skipped+taken < len(p)
	return len(p), nil
}
