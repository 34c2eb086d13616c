package git

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"orch/internal/proc"
)

// Change is one path that differs between two trees. A rename is two changes.
type Change struct {
	Path      string
	Object    string // the new side's
	Added     bool
	Deleted   bool
	Symlink   bool // the new side is one
	Submodule bool // the new side points at a commit of another repository
}

// Diff lists what differs between two commits or trees.
func (r Repo) Diff(ctx context.Context, from, to string) ([]Change, error) {
	return r.changes(ctx, "diff-tree", "-r", from, to)
}

// DiffSinceFork lists what a commit changed since its history left base.
func (r Repo) DiffSinceFork(ctx context.Context, base, commit string) ([]Change, error) {
	return r.changes(ctx, "diff-tree", "-r", "--merge-base", base, commit)
}

// DiffIndex lists what differs between a commit or tree and the index.
func (r Repo) DiffIndex(ctx context.Context, from string) ([]Change, error) {
	return r.changes(ctx, "diff-index", "--cached", from)
}

func (r Repo) changes(ctx context.Context, verb string, args ...string) ([]Change, error) {
	f, err := r.fields(ctx, slices.Concat([]string{verb, "-z", "--raw", "--no-renames", "--ignore-submodules=none"}, args, []string{"--"})...)
	var changes []Change
	for ; len(f) >= 2; f = f[2:] {
		raw := strings.Fields(f[0]) // :old-mode new-mode old-id new-id status
		changes = append(changes, Change{Path: f[1], Object: raw[3], Added: raw[4] == "A", Deleted: raw[4] == "D",
			Symlink: raw[1] == "120000", Submodule: raw[1] == "160000"})
	}
	return changes, err
}

// Paths lists the paths of changes.
func Paths(changes []Change) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths
}

// IsAncestor reports whether commit is in the history of tip.
func (r Repo) IsAncestor(ctx context.Context, commit, tip string) (bool, error) {
	return answer(r.run(ctx, "merge-base", "--is-ancestor", commit, tip))
}

// Touches reports whether any commit after base, up to commit, changes one of the paths.
func (r Repo) Touches(ctx context.Context, base, commit string, paths []string) (bool, error) {
	// There may be too many for a command line, but the input has no way to quote the end of a line.
	input, args := base+".."+commit+"\n--\n", []string{"rev-list", "-1", "--full-history", "--stdin", "--"}
	for _, path := range paths {
		if strings.ContainsAny(path, "\r\n") {
			args = append(args, path)
		} else {
			input += path + "\n"
		}
	}
	found, err := r.With("GIT_LITERAL_PATHSPECS=1").feed(ctx, input, args...)
	return found != "", err
}

// Distance counts the commits that only commit has, and those that only other has.
func (r Repo) Distance(ctx context.Context, commit, other string) (ahead, behind int, err error) {
	if commit == other {
		return 0, 0, nil
	}
	out, err := r.output(ctx, "rev-list", "--count", "--left-right", commit+"..."+other, "--")
	if err == nil {
		_, err = fmt.Sscan(out, &ahead, &behind)
	}
	return ahead, behind, err
}

// Blob returns the content of a small file.
func (r Repo) Blob(ctx context.Context, object string) (string, error) {
	var content proc.Excerpt
	err := r.stream(ctx, nil, &content, "cat-file", "blob", object)
	return content.String(), err
}

// Parents lists a commit's parents.
func (r Repo) Parents(ctx context.Context, commit string) ([]string, error) {
	out, err := r.output(ctx, "rev-parse", commit+"^@")
	return strings.Fields(out), err
}

// Graph draws the history of HEAD.
func (r Repo) Graph(ctx context.Context) (string, error) {
	return r.output(ctx, "log", "--graph", "--format=%h %s")
}

// StrayTips returns the tips of the history that refs, stashes and reflogs hold and known does not.
func (r Repo) StrayTips(ctx context.Context, known ...string) ([]string, error) {
	out, err := r.output(ctx, slices.Concat([]string{"rev-list", "--topo-order", "--parents", "--all", "--reflog", "--not"}, known, []string{"--"})...)
	var tips []string
	isParent := map[string]bool{}
	for line := range strings.Lines(out) {
		ids := strings.Fields(line)
		if !isParent[ids[0]] {
			tips = append(tips, ids[0])
		}
		for _, parent := range ids[1:] {
			isParent[parent] = true
		}
	}
	return tips, err
}

// Merged is the outcome of a merge made without a checkout.
type Merged struct {
	Tree      string
	Clean     bool
	Conflicts []string
}

// MergeTree merges two commits, given by their ids. It touches no ref, index or file.
func (r Repo) MergeTree(ctx context.Context, ours, theirs string) (Merged, error) {
	f, failure := r.fields(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
	clean, err := answer(failure)
	if err != nil || len(f) == 0 {
		return Merged{}, failure
	}
	conflicts := f[1:]
	for i, path := range conflicts { // a file that meets a folder or a link is put aside under its side's name, which nobody has
		conflicts[i] = strings.TrimSuffix(strings.TrimSuffix(path, "~"+ours), "~"+theirs)
	}
	slices.Sort(conflicts)
	return Merged{Tree: f[0], Clean: clean, Conflicts: slices.Compact(conflicts)}, nil
}

// NewCommit describes a commit to be made from a tree.
type NewCommit struct {
	Tree    string
	Parents []string
	Message string
	Sign    bool
}

// CommitTree makes a commit. It moves no ref and runs no hook.
func (r Repo) CommitTree(ctx context.Context, c NewCommit) (string, error) {
	args := []string{"commit-tree", c.Tree}
	for _, parent := range c.Parents {
		args = append(args, "-p", parent)
	}
	if c.Sign {
		args = append(args, "-S")
	}
	return r.feed(ctx, c.Message, args...)
}

// Pack writes the objects that want needs and have lacks, leaving out borrowed ones.
func (r Repo) Pack(ctx context.Context, w io.Writer, want, have []string) error {
	revs := strings.Join(slices.Concat(want, []string{"--not"}, have), "\n") + "\n"
	return r.stream(ctx, strings.NewReader(revs), w, "pack-objects", "--quiet", "--revs", "--local", "--stdout")
}

// Unpack stores a pack's objects. It refuses malformed ones and broken links, and
// syncs to disk, which git does not do for loose objects by default.
func (r Repo) Unpack(ctx context.Context, pack io.Reader) error {
	return r.stream(ctx, pack, nil, "-c", "core.fsync=loose-object", "-c", "core.fsyncMethod=batch", "unpack-objects", "-q", "--strict")
}
