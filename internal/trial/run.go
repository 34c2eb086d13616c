package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/fault"
	"orch/internal/intake"
	"orch/internal/plan"
	"orch/internal/project"
	"orch/internal/work"
)

// Progress hears how a trial goes.
type Progress func(sample, text string)

// Run freezes a trial and runs each sample that has no outcome yet, one at a time so that none slows another.
// A sample is run again only if the machine was at fault, so running a trial twice cannot improve its result.
func (l Lab) Run(ctx context.Context, f File, progress Progress) (Report, error) {
	c, err := l.freeze(ctx, f)
	if err != nil {
		return Report{}, err
	}
	dossier, err := l.open(c.ID())
	if fault.Is(err, fault.NotFound) {
		dossier, err = l.begin(ctx, c, progress)
	}
	if err != nil {
		return Report{}, err
	}
	lock, err := project.Lock(dossier.dir+".lock").Take(ctx, 100*time.Millisecond)
	if err != nil {
		return Report{}, fault.New(fault.WrongState, "trial %s is running: %v", c.ID(), err).Then("orch trial report %s", c.ID())
	}
	defer lock.Release()
	if dossier, err = l.open(c.ID()); err != nil { // as it is now that nobody else can add to it
		return Report{}, err
	}
	progress("", fmt.Sprintf("trial %s is frozen: %s, each with up to %s", c.ID(), work.Count(len(c.slots()), "sample"), c.Budget))
	err = l.onBench(c.ID()+".verifier", func(b bench) error { return b.runSlots(ctx, dossier, progress) })
	return dossier.report(), errors.Join(err, dossier.publish(nil))
}

func (b Budget) String() string {
	var parts []string
	if b.MaxTokens != "" {
		parts = append(parts, b.MaxTokens+" tokens")
	}
	if terms, _ := b.terms(); terms.MaxCost != nil {
		parts = append(parts, work.Dollars(*terms.MaxCost))
	}
	return strings.Join(parts, ", ") + " and " + b.Timeout
}

// begin makes a new trial's dossier, once it is known that its samples can count.
func (l Lab) begin(ctx context.Context, c Campaign, progress Progress) (*dossier, error) {
	agents, err := c.checkAgents(l.Env)
	if err != nil {
		return nil, err
	}
	for _, a := range agents {
		if err := intake.CheckAgent(ctx, a, l.Env); err != nil {
			return nil, err
		}
	}
	err = l.onBench(c.ID()+".proof", func(b bench) error {
		for _, p := range c.Problems {
			progress(p.Key, "checking that its verifier fails before and passes after")
			if err := (examiner{b, p, c.Hidden[p.Key]}).prove(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return l.create(c)
}

func (b bench) runSlots(ctx context.Context, d *dossier, progress Progress) error {
	closed := map[Arm]bool{}
	for _, s := range d.campaign.slots() {
		tries := d.judge(s)
		last := tries[len(tries)-1]
		if try := last.Try; !closed[s.arm] && (last.Outcome == Pending || last.Outcome == Fault) {
			if last.Outcome == Fault {
				try++
			}
			if err := b.runSample(ctx, d, s, try, progress); err != nil {
				return err
			}
			tries = d.judge(s)
			last = tries[len(tries)-1]
			if progress(last.Name, fmt.Sprintf("%s: %s", last.Outcome, last.Reason)); last.Outcome == Fault {
				return ctx.Err() // the next would most likely meet the same
			}
		}
		closed[s.arm] = closed[s.arm] || last.Outcome == Invalid || last.Outcome == Unknown
	}
	return nil
}

// runSample sees one sample to its end, and seals its evidence. It takes up one that a killed run left going.
func (b bench) runSample(ctx context.Context, d *dossier, s slot, try int, progress Progress) error {
	c, name := d.campaign, s.name(try)
	stage, err := b.stageSample(ctx, c, s.problem, name)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	steady, rules := context.WithoutCancel(ctx), c.rules(s, try)
	begun, err := client.Call(steady, stage.client, api.BeginSample, "sample", api.SampleRequest{
		Granting: c.Budget.grant(1 + rules.MaxChildren), Trial: rules,
		Root: plan.Task{
			Key: work.Root, Spec: s.problem.Task, Context: briefing(rules), Agent: c.Root.Agent, Model: c.Root.Model,
			Attempts: 1, Timeout: c.Budget.Timeout, Promote: work.Manual, AllowEmpty: true,
		},
	})
	if err != nil {
		if fault.From(err).Code.Exit() < 4 { // it was refused, so no agent is at work there
			err = errors.Join(err, stage.clear(steady))
		}
		return err
	}
	if err := stage.follow(ctx, begun, func(text string) { progress(name, text) }); err != nil {
		return err
	}
	e, err := stage.collect(steady, begun.Run)
	if err != nil {
		return err
	}
	if e.Final != "" {
		progress(name, "running the verifier")
		if err := (examiner{b, s.problem, c.Hidden[s.problem.Key]}).assess(ctx, stage.Repo, &e); err != nil {
			return err // the stage is kept, and the next run verifies it
		}
	}
	if err := d.seal(name, e); err != nil {
		return err
	}
	return stage.clear(steady)
}

func (l Lab) stageSample(ctx context.Context, c Campaign, p Problem, name string) (*stage, error) {
	_, refusal := c.checkAgents(l.Env)
	folder, err := l.scratch(c.ID() + "." + name)
	if err := cmp.Or(refusal, err); err != nil {
		return nil, err
	}
	s, err := l.staged(ctx, folder)
	if err != nil || s.isSet() {
		return s, err
	}
	tree, err := s.fill(ctx, l.repo(), p.Base)
	if err != nil {
		return nil, err
	}
	return s, s.set(ctx, tree, p, p.Checks)
}

// follow returns when the sample has come to rest. If ctx ends first, it stops the agents.
func (s *stage) follow(ctx context.Context, begun api.Begun, say func(string)) error {
	req := api.FollowRequest{Selection: api.Selection{InRun: api.InRun{Run: begun.Run}}, After: begun.After}
	for {
		p, err := client.Call(ctx, s.client, api.Follow, "", req)
		if ctx.Err() != nil {
			_, err := client.Call(context.WithoutCancel(ctx), s.client, api.Pause, "", req.Selection)
			return err
		}
		for _, e := range p.Events {
			if e.Kind == work.TaskEvent {
				say(strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", e.Task, e.State, work.Headline(e.Text, 100)), ": "))
			}
		}
		if req.After = p.Next; err != nil || p.Settled {
			return err
		}
	}
}

// briefing is all that tells the arms' prompts apart.
func briefing(rules work.Trial) string {
	const once = "You have one turn. Nobody will remind you or send the work back, so report before you end it."
	if !rules.Team {
		return "Work alone, with no helper of any kind. " + once
	}
	var allowed []string
	for _, id := range rules.Children {
		allowed = append(allowed, fmt.Sprintf("agent %q with model %q", id.Agent, id.Model))
	}
	return fmt.Sprintf(`You lead a team, whose children orch starts for you. %s

1. Select. Call team_select once, with up to %d children or with none and a concrete reason. Each is %s. That choice is final.
2. Dispatch them in that order with team_dispatch. They work at once, each in its own tree, from the commit that you started on, and see only their briefs. None is retried or replaced, and they share your budget. You may work meanwhile.
3. Call team_wait. Commit your own changes, then "git merge --no-ff" each accepted child's commit and resolve any conflict. To drop a child's work, merge it with "-s ours". If such a commit is not in your history, as after a squash or a rebase, your work does not count.
4. After your last edit call team_verify, and then verify_report. Your work counts only if team_verify passed on the files that you report, with no children too.`, once, rules.MaxChildren, strings.Join(allowed, ", or "))
}
