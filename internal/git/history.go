package git

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Message returns a commit's whole message.
func (r Repo) Message(ctx context.Context, commit string) (string, error) {
	return r.output(ctx, "log", "-1", "--no-show-signature", "--format=%B", commit, "--")
}

// Messages returns those of the commits after base, up to commit, the oldest first. It leaves out merges.
func (r Repo) Messages(ctx context.Context, base, commit string) ([]string, error) {
	return r.fields(ctx, "log", "-z", "--reverse", "--no-merges", "--no-show-signature", "--format=%B", commit, "^"+base, "--")
}

// WriteBlob stores a file's content as it is, and returns its id.
func (r Repo) WriteBlob(ctx context.Context, content string) (string, error) {
	id, err := r.feed(ctx, content, "hash-object", "-w", "--stdin")
	return strings.TrimSpace(id), err
}

// Merges lists the parents of each merge commit after base, up to commit, the oldest first.
func (r Repo) Merges(ctx context.Context, base, commit string) (merges [][]string, err error) {
	out, err := r.output(ctx, "rev-list", "--merges", "--parents", "--reverse", commit, "^"+base, "--")
	for line := range strings.Lines(out) {
		merges = append(merges, strings.Fields(line)[1:])
	}
	return merges, err
}

// Entry is one file of a tree. With no Object, the tree has no such file.
type Entry struct {
	Path   string `json:"path"`
	Mode   string `json:"mode,omitempty"`
	Object string `json:"object,omitempty"`
}

// Entries lists a tree's files.
func (r Repo) Entries(ctx context.Context, tree string) (entries []Entry, err error) {
	lines, err := r.fields(ctx, "ls-tree", "-r", "-z", "--full-tree", tree)
	for _, line := range lines {
		about, path, _ := strings.Cut(line, "\t")
		words := strings.Fields(about)
		entries = append(entries, Entry{Path: path, Mode: words[0], Object: words[2]})
	}
	return entries, err
}

// Overlay returns the tree that has the entries in place of another's own. It uses an index of its own.
func (r Repo) Overlay(ctx context.Context, tree string, entries []Entry) (string, error) {
	dir, err := os.MkdirTemp("", "orch-index-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	r = r.With("GIT_INDEX_FILE=" + filepath.Join(dir, "index"))
	var list strings.Builder
	for _, e := range entries {
		if e.Object == "" {
			e.Mode, e.Object = "0", strings.Repeat("0", len(tree))
		}
		list.WriteString(e.Mode + " " + e.Object + "\t" + e.Path + "\x00")
	}
	if err := r.ReadIndex(ctx, tree); err != nil {
		return "", err
	}
	if _, err := r.feed(ctx, list.String(), "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return r.WriteTree(ctx)
}

// Copy gives another repository the objects that want needs, as one pack. Unlike Pack, it takes borrowed ones too.
func (r Repo) Copy(ctx context.Context, to Repo, want []string) error {
	pack, into := io.Pipe()
	defer pack.Close()
	go func() {
		into.CloseWithError(r.stream(ctx, strings.NewReader(strings.Join(want, "\n")+"\n"), into, "pack-objects", "--quiet", "--revs", "--stdout"))
	}()
	return to.stream(ctx, pack, io.Discard, "index-pack", "--stdin")
}
