package cli

import (
	"context"
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/config"
	"orch/internal/keeper"
)

// place is what a launcher runs on another machine. See package launch.
func (a *app) place() *cobra.Command {
	group := &cobra.Command{Use: "place", Hidden: true}
	add := func(name string, run func(context.Context, keeper.Place) error) {
		group.AddCommand(&cobra.Command{Use: name + " ID", Hidden: true, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
			p, err := keeper.PlaceOf(a.env, args[0])
			if err != nil {
				return err
			}
			return run(cmd.Context(), p)
		}})
	}
	answer := json.NewEncoder(os.Stdout).Encode
	add("keep", func(ctx context.Context, p keeper.Place) error {
		ctx, stop := untilSignalled(ctx)
		defer stop()
		user, err := config.ReadUser(a.env)
		if err != nil {
			return err
		}
		return p.Keep(ctx, a.env, user.Sandbox)
	})
	add("relay", func(_ context.Context, p keeper.Place) error {
		return p.Relay(os.Stdin, os.Stdout, api.ThisVersion().Build)
	})
	add("start", func(ctx context.Context, p keeper.Place) error { return p.Start(ctx, a.env) })
	add("state", func(_ context.Context, p keeper.Place) error { return answer(p.State()) })
	add("remove", func(ctx context.Context, p keeper.Place) error { return p.Remove(ctx) })
	group.AddCommand(&cobra.Command{Use: "list PROJECT", Hidden: true, Args: cobra.ExactArgs(1), RunE: func(_ *cobra.Command, args []string) error {
		places, err := keeper.Places(a.env, args[0])
		if err != nil {
			return err
		}
		return answer(places)
	}})
	return group
}
