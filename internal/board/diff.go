package board

import (
	"cmp"
	"context"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/git"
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

// Line is one line of a diff. Its Mark is +, -, a space, or @ for one of git's own, as where lines are skipped.
type Line struct {
	Mark   string `json:"mark"`
	Number int64  `json:"number,omitempty"` // in the new file or, if it is removed, the old
	Text   string `json:"text"`
}

// ReadDiff returns a worker's changes for one of its tasks, as they are now.
func ReadDiff(ctx context.Context, c *client.Client, session string, task int64) (Diff, error) {
	patch, err := client.Call(ctx, c, api.Diff, "", api.DiffRequest{Session: session, Task: task, Limit: diffBytes})
	return parseDiff(patch), err
}

func parseDiff(patch git.Patch) Diff {
	d, text := Diff{Files: []File{}, Cut: patch.Next > 0}, patch.Text
	if d.Cut { // its last hunk is not whole
		text = text[:max(strings.LastIndex(text, "\n@@ "), strings.LastIndex(text, "\ndiff --git "))+1]
	}
	// One at a time, so that a file which the parser refuses, as it does a name that ends in a backslash, hides no other.
	for _, part := range strings.Split("\n"+strings.TrimSuffix(text, "\n"), "\ndiff --git ")[1:] {
		if files, _, err := gitdiff.Parse(strings.NewReader("diff --git " + part + "\n")); err == nil && len(files) == 1 {
			d.Files = append(d.Files, fileOf(files[0]))
		} else {
			d.Files = append(d.Files, unparsed(part))
		}
	}
	return d
}

func unparsed(part string) File {
	lines := strings.Split(part, "\n")
	file := File{Path: lines[0], Note: "as git gives it", Lines: []Line{}}
	for _, line := range lines[1:] {
		file.Lines = append(file.Lines, Line{Mark: "@", Text: line})
	}
	return file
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
