package api

import (
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/work"
	"orch/internal/worktree"
)

// Operations on workers' trees.
var (
	Diff = define[DiffRequest, git.Patch](Info{
		Name: "diff", Roles: leaders, Effect: Inspects,
		Summary: "Show a worker's changes, uncommitted ones too; once accepted, those that would land",
		Tools:   chair("Show a worker's changes. If there is a next, pass it as cursor for more.", "limit", "task"),
	})
	Check = define[CheckRequest, Checked](Info{
		Name: "check", Roles: leaders, Effect: Inspects, Ordered: true,
		Summary: "Run set-up and the checks as a verdict will: on your HEAD, or on a worker's work as it stands",
	})
	Locate = define[SessionRef, keeper.Spec](Info{
		Name: "worker_locate", Roles: leaders, Effect: Inspects,
		Summary: "Run a command in a worker's tree, with its variables and its sandbox",
	})
	SurveyTrees = define[None, Trees](Info{
		Name: "worktree_status", Roles: leaders, Effect: Inspects,
		Summary: "Show how each worker's tree stands against its target",
	})
	Promote = define[PromoteRequest, Promotions](Info{
		Name: "worktree_promote", Roles: leaders, Effect: Changes, Stepwise: true,
		Summary: "Land accepted work on its target, if the merged tree passes its checks",
		Tools:   chair("Land accepted work on its target branch, if the merged tree passes the checks. Never pushes."),
	})
	Prune = define[PruneRequest, Prunings](Info{
		Name: "worktree_prune", Roles: leaders, Effect: Changes, Stepwise: true,
		Summary: "Remove the trees and branches whose work has landed",
	})
	Restore = define[SessionRef, Restored](Info{
		Name: "worktree_restore", Roles: leaders, Effect: Changes, Stepwise: true,
		Summary: "Bring back a worker's branch and tree, with its uncommitted files",
	})
)

// DiffRequest asks for a stretch of a worker's changes.
type DiffRequest struct {
	Session string   `json:"session"`
	Task    int64    `json:"task,omitempty"` // an earlier task of a worker that was reused
	Stat    bool     `json:"stat,omitempty" jsonschema:"Only the files' names and sizes"`
	Paths   []string `json:"paths,omitempty"`
	Cursor  int      `json:"cursor,omitempty"`
	Limit   int      `json:"limit,omitempty"`
}

// CheckRequest asks for the checks to be run: a worker's, or with no session the project's.
type CheckRequest struct {
	Session string `json:"session,omitempty"`
}

// PromoteRequest lands workers' accepted work, in the order given.
type PromoteRequest struct {
	Sessions []string `json:"sessions"`
	Target   string   `json:"target,omitempty" jsonschema:"Only for work dispatched from a detached HEAD"`
}

// PruneRequest removes the named workers' trees or, with no names, all that can go.
type PruneRequest struct {
	Sessions []string `json:"sessions,omitempty"`
	Force    bool     `json:"force,omitempty"`
	DryRun   bool     `json:"dry_run,omitempty"`
}

// Checked is how the checks went on a commit.
type Checked struct {
	Commit  string        `json:"commit"`
	Results []work.Result `json:"checks"`
	Unseen  Unseen        `json:"unseen,omitzero"`
}

func (c Checked) failure() *fault.Error {
	if failure := work.Failure(c.Results); failure != nil {
		return fault.New(fault.Failed, "the %s", failure).Then("mend it; a check tree holds only the commit, the files of .worktreeinclude, and what `setup` makes")
	}
	return nil
}

// Trees is a list of workers' trees.
type Trees struct {
	Worktrees []Tree  `json:"worktrees"`
	Spares    []Spare `json:"spares"`
}

// Spare is a tree that is ready for the next worker.
type Spare struct {
	Path   string `json:"path"`
	Commit string `json:"commit"`
	SetUp  bool   `json:"set_up"`
	Bytes  int64  `json:"bytes"`
}

// Tree is how one worker's tree stands. If that is unknown, Problem says why and the counts are absent.
type Tree struct {
	Session string     `json:"session"`
	Branch  string     `json:"branch"`
	Path    string     `json:"path"` // "" on another machine
	On      string     `json:"on,omitempty"`
	Target  string     `json:"target"`
	State   work.State `json:"state"` // its task's
	Checked bool       `json:"checked"`
	Verdict string     `json:"verdict"` // the last, in a line; "" if there is none
	Bytes   int64      `json:"bytes"`   // of all its files, ignored ones too
	*worktree.Survey
	Conflicts []work.Conflict `json:"conflicts"`
	Problem   string          `json:"problem,omitempty"`
}

// Promotions is the outcome of a promote, for each session.
type Promotions struct {
	Promotions []Promotion `json:"promotions"`
}

func (p Promotions) failure() (first *fault.Error) {
	for _, one := range p.Promotions {
		if one.Error == nil {
			continue
		}
		line := one.Session + " was not promoted: " + one.Error.Message
		if first == nil {
			first = &fault.Error{Code: one.Error.Code, Message: line, Next: one.Error.Next}
		} else {
			first.Message += "\n" + line
		}
	}
	return first
}

// Promotion is the outcome of promoting one worker.
type Promotion struct {
	Session string       `json:"session"`
	Target  string       `json:"target"`
	Commit  string       `json:"commit,omitempty"` // the target's commit that holds the work
	Note    string       `json:"note,omitempty"`
	Error   *fault.Error `json:"error,omitempty"`
}

// Prunings is the outcome of a prune, for each tree.
type Prunings struct {
	Spares    []Spare      `json:"spares,omitempty"`  // they go too
	Places    int          `json:"places,omitempty"`  // unused ones, that were removed from other machines
	Unswept   string       `json:"unswept,omitempty"` // why some may be left
	Worktrees []Pruning    `json:"worktrees"`
	Refusal   *fault.Error `json:"error,omitempty"` // if one that was asked for by name is kept
}

func (p Prunings) failure() *fault.Error { return p.Refusal }

// Pruning says whether one tree went, or in a dry run would go, and why.
type Pruning struct {
	Session string `json:"session"`
	Removed bool   `json:"removed"`
	Reason  string `json:"reason"`
	Bytes   int64  `json:"bytes"`
	Saved   string `json:"saved,omitempty"` // the ref that holds work which had not landed
}

// Restored is a worker's tree that is there again.
type Restored struct {
	Session string `json:"session"`
	Branch  string `json:"branch"`
	Path    string `json:"path"`
	Made    bool   `json:"made"` // if not, it was there already, and is as it was
}
