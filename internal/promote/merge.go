package promote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/fault"
	"orch/internal/git"
	"orch/internal/store"
	"orch/internal/work"
)

const (
	// rounds is how often a merge is rebuilt because someone committed to the target meanwhile.
	rounds = 5
	// signPatience is how long a signer may take. It has no terminal to ask on.
	signPatience = 30 * time.Second
)

// land merges, checks and lands a task, and returns the target's new commit.
func (p *Promoter) land(ctx context.Context, job work.Job) (string, error) {
	if job.Env == nil {
		return "", errors.New("the task's environment was lost in a restart")
	}
	for range rounds {
		l, err := p.build(ctx, job)
		if err != nil {
			return "", err
		}
		if err := p.move(ctx, job, l); !errors.Is(err, errTargetMoved) {
			return l.new, err
		}
	}
	return "", fmt.Errorf("%s kept moving while the merge was checked", job.Task.Target)
}

// build makes the commit that the target should move to, and checks it. It touches no ref or checkout.
func (p *Promoter) build(ctx context.Context, job work.Job) (l landing, err error) {
	task := job.Task
	repo := p.project.In(job.Policy.Checkout, job.Env) // for its attributes and identity
	l.task = task.ID
	if l.old, err = repo.Resolve(ctx, git.BranchRef(task.Target)); err != nil {
		return l, err
	}
	tip := l.old
	if tip == "" { // a new target starts where the task was created
		tip = job.Policy.Head
	}
	if merged, err := repo.IsAncestor(ctx, task.Commit, tip); err != nil || merged {
		l.new = tip
		return l, err
	}

	merged, err := repo.MergeTree(ctx, tip, task.Commit)
	if err != nil {
		return l, err
	}
	if !merged.Clean {
		return l, &behind{
			cause:    fault.New(fault.Conflict, "it conflicts with %s in %s", task.Target, work.List(merged.Conflicts)),
			feedback: fmt.Sprintf("Your work was accepted, but it conflicts with what has landed on %s since.\n", task.Target),
		}
	}
	commit := git.NewCommit{Tree: merged.Tree, Parents: []string{tip, task.Commit}, Message: message(job)}
	if l.new, err = repo.CommitTree(ctx, commit); err != nil {
		return l, err
	}
	if err := p.check(ctx, job, l.new, tip); err != nil {
		return l, err
	}

	config, err := repo.Config(ctx)
	if err != nil || !config.Bool("commit.gpgsign") {
		return l, err
	}
	// A squash of the same tree, so that none of the worker's unsigned commits lands.
	commit.Parents, commit.Sign = commit.Parents[:1], true
	limited, cancel := context.WithTimeout(ctx, signPatience)
	defer cancel()
	if l.new, err = repo.CommitTree(limited, commit); err != nil {
		return l, fault.New(fault.Failed, "the landing commit could not be signed: %v", err).Then("unlock your signing key")
	}
	return l, nil
}

func (p *Promoter) check(ctx context.Context, job work.Job, commit, tip string) error {
	results, err := p.verifier.Run(ctx, job, commit, tip)
	failure := work.Failure(results)
	if err != nil || failure == nil {
		return err
	}
	cause := fault.New(fault.Failed, "merged with %s, %s", job.Task.Target, failure)
	if failure.Outcome == work.CouldNotRun {
		return cause.Then("install what it needs")
	}
	return &behind{
		cause:    cause,
		feedback: fmt.Sprintf("Your work passed by itself, but fails when merged with what has landed on %s since.\n%s", job.Task.Target, work.Outputs(results)),
	}
}

// message says in git what was proved of the task, and what was only claimed.
func message(job work.Job) string {
	var body []string
	for _, f := range job.Task.Criteria {
		body = append(body, fmt.Sprintf("%s: %s", f.State, work.Headline(f.Text, 200)))
	}
	for _, c := range job.Checks() {
		body = append(body, "passed: "+work.Headline(c.Run, 200))
	}
	if !job.Task.Checked {
		body = slices.Insert(body, 0, "No check ran.")
	}
	return job.Task.CommitMessage(fmt.Sprintf("Promote %s: %s", job.Task.Key, job.Task.Title), strings.Join(body, "\n"))
}

// landing is the intent to move a task's target from old, which is "" if it does not exist, to new.
type landing struct {
	task     int64
	old, new string
}

var errTargetMoved = errors.New("the target moved")

// move records the intent, moves the files and the ref, and records the result.
// From the first of those on it is not cancelled, and the task cannot be.
func (p *Promoter) move(ctx context.Context, job work.Job, l landing) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := p.db.Write(func(tx *store.Tx) error {
		t, err := tx.TaskIn(l.task, work.Accepted)
		if err != nil {
			return err
		}
		if t.Commit != job.Task.Commit {
			return store.ErrMoved
		}
		t.Target = job.Task.Target
		if err := tx.SaveTask(&t); err != nil {
			return err
		}
		return tx.Exec(`INSERT OR REPLACE INTO landing (task, old, new) VALUES (?, ?, ?)`, l.task, l.old, l.new)
	})
	if err != nil {
		return err
	}
	return p.finish(context.WithoutCancel(ctx), job, l)
}

func (p *Promoter) finish(ctx context.Context, job work.Job, l landing) error {
	failure := advance(ctx, p.project, job, l)
	err := p.db.Write(func(tx *store.Tx) error {
		if err := tx.Exec(`DELETE FROM landing WHERE task = ?`, l.task); err != nil || failure != nil {
			return err
		}
		t, err := tx.TaskIn(l.task, work.Accepted)
		if err != nil {
			return err
		}
		t.Landed, t.Behind, t.Feedback = l.new, false, ""
		return tx.Move(&t, work.Promoted, "")
	})
	return errors.Join(failure, err)
}

// Recover finishes the landing that a dead hub had begun, if there is one. Call it before serving anyone.
func (p *Promoter) Recover(ctx context.Context) error {
	open, err := store.Read(p.db, func(r *store.Reader) ([]landing, error) {
		return store.All(r, func(l *landing) []any { return []any{&l.task, &l.old, &l.new} }, `SELECT task, old, new FROM landing`)
	})
	for _, l := range open {
		job, err := store.Read(p.db, func(r *store.Reader) (work.Job, error) { return r.Job(l.task) })
		if err != nil {
			return err
		}
		if err := p.finish(ctx, job, l); err != nil && !errors.Is(err, errTargetMoved) {
			if _, err := p.turnAway(l.task, err); err != nil {
				return err
			}
		}
	}
	return err
}
