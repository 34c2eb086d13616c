package promote

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"orch/internal/awake"
	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/work"
)

// signPatience is how long a signer may take. It has no terminal to ask on.
const signPatience = 30 * time.Second

// merger builds commits on a target's tip. It touches no ref or checkout.
type merger struct {
	repo   git.Repo
	draft  *git.Draft
	old    string // the target's commit, or "" if it does not exist
	tip    string // the same, or where a new target starts
	beyond git.Ancestry
}

// newMerger reads how a job's target stands against some commits. The caller closes the merger's draft.
func (p *Promoter) newMerger(ctx context.Context, job work.Job, commits []string) (m *merger, err error) {
	m = &merger{repo: p.project.In(job.Policy.Checkout, job.Env).Durable()} // for its attributes and identity
	if m.draft, err = m.repo.NewDraft(ctx); err != nil {
		return nil, err
	}
	m.old, err = m.draft.Branch(job.Task.Target)
	m.tip = cmp.Or(m.old, job.Policy.Head) // a new target starts where the task was created
	if err == nil && len(commits) > 0 {
		m.beyond, err = m.repo.Beyond(ctx, m.tip, commits)
	}
	if err != nil {
		m.draft.Close()
	}
	return m, err
}

// chain gives each entry a commit on the one before, and returns those that got one. The others get a failure.
func (m *merger) chain(ctx context.Context, entries []*entry) (chain []*entry, err error) {
	head, beyond := m.tip, maps.Clone(m.beyond)
	for _, e := range entries {
		own, forks := beyond.Walk(e.job.Task.Commit)
		e.parent, e.commit, e.failure = head, head, nil
		if len(own) > 0 { // if not, the target has it already
			if e.failure = m.merge(ctx, e, forks); halts(ctx, e.failure) {
				return nil, e.failure
			} else if e.failure != nil {
				continue
			}
			e.commit = m.draft.Commit(e.tree, e.parents(), e.message(nil))
		}
		if !e.alone {
			for _, commit := range own {
				delete(beyond, commit)
			}
		}
		head, chain = e.commit, append(chain, e)
	}
	return chain, nil
}

// merge makes the tree of an entry's work on its parent. forks are where the two histories part.
func (m *merger) merge(ctx context.Context, e *entry, forks []string) (err error) {
	task, base := e.job.Task, e.worker.Base
	// A signed landing is a squash, so that none of the worker's unsigned commits lands.
	e.alone = e.job.Definition.Squash || m.draft.Signs
	grown := slices.Equal(forks, []string{base})
	if grown && e.inherited == "" {
		var ok bool
		if e.tree, ok = m.draft.MergeDisjoint(base, e.parent, task.Commit); ok {
			return nil
		}
	}
	if err = m.draft.Flush(ctx); err == nil && !grown {
		grown, err = m.repo.IsAncestor(ctx, base, e.parent)
	}
	// The merge base cannot be told to git 2.38, so the target gets a stand-in whose parents imply it.
	var implied []string
	switch {
	case !grown: // the user has rewritten the target, and a merge would bring back what they dropped
		implied, e.alone = []string{base}, true
		if e.inherited != "" {
			implied = append(implied, e.inherited)
		}
	case e.inherited != "": // it may have landed as a squash
		implied = []string{e.parent, e.inherited}
	}
	ours := e.parent
	if err == nil && implied != nil {
		ours, err = m.standIn(ctx, ours, implied...)
	}
	if err != nil {
		return err
	}
	merged, err := m.repo.MergeTree(ctx, ours, task.Commit)
	if e.tree = merged.Tree; err != nil || merged.Clean {
		return err
	}
	return &behind{
		cause:     fault.New(fault.Conflict, "it conflicts with %s in %s", task.Target, work.List(merged.Conflicts)),
		feedback:  fmt.Sprintf("Your work was accepted, but it conflicts with what has landed on %s since.\n", task.Target),
		conflicts: merged.Conflicts,
	}
}

// standIn makes a commit with another's files.
func (m *merger) standIn(ctx context.Context, of string, parents ...string) (string, error) {
	return m.repo.CommitTree(ctx, git.NewCommit{Tree: of + "^{tree}", Parents: parents, Message: "A stand-in"})
}

// conclude makes the commits that land, which have the checked trees and say how the checks went.
func (m *merger) conclude(ctx context.Context, chain []*entry) (head string, err error) {
	head = m.tip
	for _, e := range chain {
		adds := e.adds()
		if e.parent = head; adds {
			if head, err = m.commit(ctx, e.tree, e.parents(), e.message(e.checks)); err != nil {
				return "", err
			}
		}
		e.commit = head
	}
	return head, m.draft.Flush(ctx)
}

// commit makes a commit that is fit to land once the draft is flushed.
func (m *merger) commit(ctx context.Context, tree string, parents []string, message string) (string, error) {
	if !m.draft.Signs {
		return m.draft.Commit(tree, parents, message), nil
	}
	if err := m.draft.Flush(ctx); err != nil {
		return "", err
	}
	limited, cancel := awake.WithTimeout(ctx, signPatience)
	defer cancel()
	commit, err := m.repo.CommitTree(limited, git.NewCommit{Tree: tree, Parents: parents, Message: message, Sign: true})
	if err == nil {
		return commit, nil
	}
	if awake.Expired(limited) {
		err = fmt.Errorf("the signer did not answer within %s", signPatience)
	}
	return "", fault.New(fault.Failed, "the landing commit could not be signed: %v", err).Then("unlock your signing key")
}
