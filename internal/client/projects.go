package client

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/proc"
	"orch/internal/project"
)

// ProjectDigest is one of the user's projects, or why it could not be asked.
type ProjectDigest struct {
	api.Digest
	Error *fault.Error `json:"error,omitempty"`
}

// Digests asks each of the user's projects that may have something to say, and counts those that have nothing. The neediest comes first.
func Digests(ctx context.Context, env proc.Env) (all []ProjectDigest, quiet int, err error) {
	enrolled, err := project.Enrolled(env)
	if err != nil {
		return nil, 0, err
	}
	all = make([]ProjectDigest, len(enrolled))
	var asking errgroup.Group
	asking.SetLimit(8)
	for i, e := range enrolled {
		asking.Go(func() error {
			if e.Quiet {
				return nil
			}
			d, err := Call(ctx, New(ctx, e.CommonDir, env, api.Operator), api.GetDigest, "", api.DigestRequest{})
			if all[i].Digest = d; err != nil {
				all[i].Path, all[i].Error = e.CommonDir, fault.From(err)
			}
			return nil
		})
	}
	_ = asking.Wait()
	all = slices.DeleteFunc(all, func(d ProjectDigest) bool { return d.Quiet() && d.Error == nil })
	slices.SortStableFunc(all, func(a, b ProjectDigest) int { return len(b.Needs) - len(a.Needs) })
	return all, len(enrolled) - len(all), nil
}
