package client

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"orch/internal/api"
	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/gate"
	"orch/internal/intake"
	"orch/internal/project"
	"orch/internal/work"
)

// DryRun says what each gate would decide of a request that starts workers. It creates nothing.
func (c *Client) DryRun(ctx context.Context, op *api.Info, req any) (result api.Decisions, err error) {
	var call api.Call
	if err := c.permit(op); err != nil {
		return result, err
	}
	if err := c.order(ctx, op, &call, req); err != nil {
		return result, err
	}
	user, err := config.ReadUser(c.Env)
	if err != nil {
		return result, err
	}
	result.Decisions = []gate.Decision{{Gate: "role", Outcome: gate.Pass, Detail: "the " + string(c.Role) + " may start workers"}}
	forced, _ := req.(interface{ Forced() bool })
	if err := c.decideLedger(ctx, call.Order.Policy, forced.Forced(), &result); err != nil {
		return result, err
	}
	granted, _ := req.(interface{ Granted() api.Grant })
	terms, err := c.decideMandate(ctx, granted.Granted(), user, call.Order, &result)
	if err != nil {
		return result, err
	}
	confined, _ := intake.Sandbox(user)
	result.Decisions = append(result.Decisions, gate.Decision{Gate: "sandbox", Outcome: gate.Pass, Detail: confined})

	launch := gate.Launch{Settings: user.Gates}
	launch.Narrow(terms.MaxUsage, "--max-usage")
	p, _ := c.Project()
	if home, ok := p.Home(); ok {
		launch.State = home.Shared()
	} else if launch.State, err = project.XDG(c.Env, "XDG_STATE_HOME", ".local/state"); err != nil {
		return result, err
	}
	var providers []string
	for _, t := range call.Order.Tasks {
		if a, _ := user.Agent(t.Agent); !slices.Contains(providers, a.Provider) {
			providers, launch.Provider = append(providers, a.Provider), a.Provider
			decisions := launch.Decide()
			if len(providers) > 1 { // the machine's own have been given
				decisions = decisions[2:]
			}
			result.Decisions = append(result.Decisions, decisions...)
		}
	}
	return result, nil
}

func (c *Client) decideLedger(ctx context.Context, policy work.Policy, forced bool, result *api.Decisions) error {
	d := gate.Decision{Gate: "ledger", Outcome: gate.Pass, Detail: "clarify_before_spawn is off"}
	if policy.Clarify {
		d.Detail = "no point is open"
	}
	p, _ := c.Project()
	if _, err := os.Stat(p.Dir()); err == nil && policy.Clarify {
		open, err := Call(ctx, c, api.ListPoints, "", api.LedgerRequest{Open: true})
		switch {
		case err != nil:
			return err
		case len(open.Points) > 0 && forced:
			d.Detail = "forced, although " + open.Unsettled()
		case len(open.Points) > 0:
			d.Outcome, d.Detail = gate.Refuse, open.Unsettled()
			result.Refusal = fault.New(fault.LedgerOpen, "no worker may start: %s", d.Detail).Then("settle each with `orch ledger resolve ID TEXT`, or pass --force")
		}
	}
	result.Decisions = append(result.Decisions, d)
	return nil
}

func (c *Client) decideMandate(ctx context.Context, grant api.Grant, user config.User, order *work.Order, result *api.Decisions) (work.Terms, error) {
	terms, err := grant.Terms(time.Now())
	if err != nil || grant == (api.Grant{}) {
		return terms, err
	}
	d, refusal := gate.Decision{Gate: "mandate", Outcome: gate.Pass, Detail: "it has room, and can meter each agent"}, (*fault.Error)(nil)
	if grant.Mandate != "" {
		m, err := Call(ctx, c, api.ShowMandate, "", api.ShowMandateRequest{ID: grant.Mandate})
		if terms, refusal = m.Terms, m.Hold; err != nil {
			return terms, err
		}
	}
	for _, t := range order.Tasks {
		refusal = cmp.Or(refusal, user.Unmetered(terms, work.Task{Key: t.Key, Agent: t.Agent}, t.Definition))
	}
	if refusal != nil {
		d.Outcome, d.Detail, result.Refusal = gate.Refuse, refusal.Message, cmp.Or(result.Refusal, refusal)
	}
	result.Decisions = append(result.Decisions, d)
	return terms, nil
}
