package board

import (
	"cmp"
	"context"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"orch/internal/api"
	"orch/internal/client"
)

// diffBytes is how much of a diff a board shows.
const diffBytes = 1 << 20

// Diff is a worker's changes, by file.
type Diff struct {
	Files []File `json:"files"`
	Cut   bool   `json:"cut,omitempty"` // `orch diff` has the rest
}

// File is the changes to one file.
type File struct {
	Path  string `json:"path"`
	Note  string `json:"note,omitempty"` // such as "new"
	Lines []Line `json:"lines"`
}

// Line is one line of a diff. Its Mark is +, -, a space, or @ where lines are skipped.
type Line struct {
	Mark   string `json:"mark"`
	Number int64  `json:"number,omitempty"` // in the new file or, if it is removed, the old
	Text   string `json:"text"`
}

// ReadDiff returns a worker's changes as they are now.
func ReadDiff(ctx context.Context, c *client.Client, session string) (Diff, error) {
	patch, err := client.Call(ctx, c, api.Diff, "", api.DiffRequest{Session: session, Limit: diffBytes})
	if err != nil {
		return Diff{}, err
	}
	d, text := Diff{Files: []File{}, Cut: patch.Next > 0}, patch.Text
	if d.Cut { // its last hunk is not whole
		text = text[:max(strings.LastIndex(text, "\n@@ "), strings.LastIndex(text, "\ndiff --git "))+1]
	}
	files, _, err := gitdiff.Parse(strings.NewReader(text))
	for _, f := range files {
		d.Files = append(d.Files, fileOf(f))
	}
	return d, err
}

func fileOf(f *gitdiff.File) File {
	file := File{Path: cmp.Or(f.NewName, f.OldName), Lines: []Line{}}
	switch {
	case f.IsBinary:
		file.Note = "binary"
	case f.IsNew:
		file.Note = "new"
	case f.IsDelete:
		file.Note = "deleted"
	case f.IsRename:
		file.Note = "was " + f.OldName
	case f.NewMode != 0 && f.NewMode != f.OldMode:
		file.Note = "mode changed"
	}
	for _, hunk := range f.TextFragments {
		if hunk.OldPosition > 1 {
			file.Lines = append(file.Lines, Line{Mark: "@", Text: hunk.Comment})
		}
		old, now := hunk.OldPosition, hunk.NewPosition
		for _, l := range hunk.Lines {
			line := Line{Mark: l.Op.String(), Number: now, Text: strings.TrimRight(l.Line, "\r\n")}
			if l.Op == gitdiff.OpDelete {
				line.Number = old
			} else {
				now++
			}
			if l.Old() {
				old++
			}
			file.Lines = append(file.Lines, line)
		}
	}
	return file
}
