package git

import (
	"context"
	"fmt"
	"strings"
)

// BranchRef is the full name of a branch.
func BranchRef(branch string) string { return "refs/heads/" + branch }

// Ref is a reference and the commit that it names.
type Ref struct {
	Name     string
	Commit   string
	Checkout string // the worktree that has it checked out, if any
}

// Refs lists the refs that match the globs. One with no wildcard also matches what is below it.
func (r Repo) Refs(ctx context.Context, patterns ...string) ([]Ref, error) {
	args := []string{"for-each-ref", "--format=%(refname)%00%(objectname)%00%(worktreepath)%00", "--"}
	f, err := r.fields(ctx, append(args, patterns...)...)
	var refs []Ref
	for ; len(f) >= 3; f = f[3:] {
		refs = append(refs, Ref{Name: strings.TrimPrefix(f[0], "\n"), Commit: f[1], Checkout: f[2]})
	}
	return refs, err
}

// Branch returns a branch. Its Commit is "" if there is none of that name.
func (r Repo) Branch(ctx context.Context, name string) (Ref, error) {
	refs, err := r.Refs(ctx, BranchRef(name))
	if len(refs) == 0 || refs[0].Name != BranchRef(name) {
		return Ref{Name: BranchRef(name)}, err
	}
	return refs[0], err
}

// Exist reports, for each of the full names, whether there is such a ref.
func (r Repo) Exist(ctx context.Context, refs []string) (found []bool, err error) {
	out, err := r.feed(ctx, strings.Join(refs, "\n")+"\n", "-c", "core.warnAmbiguousRefs=false", "cat-file", "--batch-check=")
	for line := range strings.SplitSeq(out, "\n") {
		found = append(found, !strings.HasSuffix(line, " missing"))
	}
	return found, err
}

// Short abbreviates an object's id for a message.
func Short(id string) string { return id[:min(len(id), 9)] }

// Resolve returns the object that rev names, or "" if there is none.
func (r Repo) Resolve(ctx context.Context, rev string) (string, error) {
	id, err := r.output(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", rev)
	_, err = answer(err)
	return id, err
}

// Head returns the commit that is checked out.
func (r Repo) Head(ctx context.Context) (string, error) {
	return r.output(ctx, "rev-parse", "--verify", "HEAD")
}

// CurrentBranch returns the branch that is checked out, or "" on a detached HEAD.
func (r Repo) CurrentBranch(ctx context.Context) (string, error) {
	ref, err := r.output(ctx, "symbolic-ref", "--quiet", "HEAD")
	_, err = answer(err)
	return strings.TrimPrefix(ref, BranchRef("")), err
}

// CheckBranchName says why git would refuse a branch name, by the rules of
// git-check-ref-format(1). A plan can hold too many names to start git for each.
func CheckBranchName(name string) error {
	switch {
	case name == "" || name == "HEAD" || name == "@":
		return fmt.Errorf("it cannot be %q", name)
	case strings.HasPrefix(name, "-"):
		return fmt.Errorf("it starts with %q", "-")
	case strings.HasSuffix(name, "."):
		return fmt.Errorf("it ends with %q", ".")
	}
	for _, r := range name {
		if r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) {
			return fmt.Errorf("it holds %q", r)
		}
	}
	for _, bad := range []string{"..", "@{"} {
		if strings.Contains(name, bad) {
			return fmt.Errorf("it holds %q", bad)
		}
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || strings.HasPrefix(part, ".") || strings.HasSuffix(part, ".lock") {
			return fmt.Errorf("a part of it is empty, starts with %q or ends with %q", ".", ".lock")
		}
	}
	return nil
}
