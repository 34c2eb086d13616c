package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/host"
	"orch/internal/project"
	"orch/internal/upstream"
	"orch/internal/work"
	"orch/taskcontrol"
)

func (a *app) hosts() *cobra.Command {
	return group("host", "Let other programs call outside tools under a Mandate, over HTTP",
		a.hostAdd(), a.hostList(), a.hostEdit(), a.hostRevoke(), a.hostRenew(), a.hostServe())
}

func memberFlag(req *api.MandateRequest, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringArrayVar(&req.Typed, "member", nil, "make a host a `MEMBER`, as "+host.MemberSyntax+"; repeatable")
	return cmd
}

func identityFlags(cmd *cobra.Command, id *api.HostIdentity) *cobra.Command {
	cmd.Flags().StringSliceVar(&id.Workspaces, "workspace", nil, "the `NAME` of a tool server that it may use; repeatable")
	cmd.Flags().StringVar(&id.OnBehalfOf, "on-behalf-of", "", "`WHO` it acts for")
	cmd.Flags().StringVar(&id.Label, "label", "", "a `TEXT` to tell it from others")
	return cmd
}

func (a *app) hostAdd() *cobra.Command {
	var req api.AddHostRequest
	const example = "orch host add --app shop-assistant --workspace shop --json > ~/.config/orch/shop.json"
	cmd := issuing(a, api.AddHost, "add --app SLUG --workspace NAME", example, cobra.NoArgs, func([]string) api.AddHostRequest { return req })
	cmd.Flags().StringVar(&req.App, "app", "", "the `SLUG` that names the program")
	cmd.Flags().StringVar((*string)(&req.AccessTTL), "access-ttl", "", "how long each access token lasts, as a `DURATION` (default 15m)")
	return identityFlags(cmd, &req.HostIdentity)
}

func (a *app) hostRenew() *cobra.Command {
	return issuing(a, api.RenewHost, "renew SESSION", "orch host renew 0b7e41d2 --json > ~/.config/orch/shop.json", cobra.ExactArgs(1),
		func(args []string) api.HostRef { return api.HostRef{Session: args[0]} })
}

// issuing makes a command that prints a session's new tokens.
func issuing[Req any](a *app, op api.Op[Req, api.HostTokens], use, example string, args cobra.PositionalArgs, request func([]string) Req) *cobra.Command {
	var url string
	cmd := a.command(op.Info, use, example, args, func(ctx context.Context, args []string) error {
		if url != "" && (upstream.CheckURL(url) != nil || strings.ContainsAny(url, "?#")) {
			return fault.New(fault.Usage, "--url must be http on loopback, or https, with no user or query").Then("pass the one that `orch host serve` prints")
		}
		t, err := call(ctx, a, op, request(args))
		if err != nil {
			return err
		}
		if t.Access == "" {
			return fault.New(fault.RequestReused, "this request has already given session %s its tokens, and orch keeps no copy", t.ID).
				Then("if they are lost, run `orch host renew %s`", work.ShortID(t.ID))
		}
		c := taskcontrol.Credentials{
			HubURL: cmp.Or(url, "http://"+a.home().HostAddress()), ClientAppID: t.App, SessionID: t.ID, Workspaces: t.Workspaces,
			AccessToken: t.Access, RefreshToken: t.Refresh, AccessExpiresAt: taskcontrol.NewTime(t.AccessExpiresAt), RefreshExpiresAt: taskcontrol.NewTime(t.ExpiresAt),
		}
		return a.finish(c, nil, func() {
			a.printHost(t.Host)
			a.facts(console.Row{"url", c.HubURL}, console.Row{"access token", t.Access}, console.Row{"refresh token", t.Refresh})
			a.out.Printf("The tokens are shown only now. With --json, this prints a file for the SDK.\nNext: orch mandate create --member %s/%s/CONVERSATION\n",
				work.ShortID(t.ID), t.Workspaces[0])
		})
	})
	cmd.Flags().StringVar(&url, "url", "", "the `URL` at which the host will find orch, if that is served with --listen")
	return cmd
}

// home is the project's, once a hub has answered.
func (a *app) home() project.Home {
	p, _ := a.client().Project()
	home, _ := p.Home()
	return home
}

func paintHost(h api.Host) console.Painted {
	switch {
	case h.Revoked:
		return console.Red.Paint("revoked")
	case !h.ExpiresAt.After(time.Now()):
		return console.Red.Paint("expired")
	}
	return console.Green.Paint("valid")
}

func (a *app) printHost(h api.Host) {
	a.out.Printf("%s\n", console.Bold.Paint("Session "+h.ID))
	a.facts(console.Row{"state", paintHost(h)}, console.Row{"app", h.App}, console.Row{"workspaces", strings.Join(h.Workspaces, ", ")}, console.Row{"on behalf of", h.OnBehalfOf}, console.Row{"label", h.Label})
}

func (a *app) printHostChange(c api.HostChange) {
	a.printHost(c.Host)
	for _, id := range c.Blocked {
		a.out.Printf("Mandate %s is blocked until its members are repaired, and it is paused and resumed.\n", work.ShortID(id))
	}
}

func (a *app) hostList() *cobra.Command {
	return a.command(api.ListHosts.Info, "list", "orch host list", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListHosts, api.None{}, func(list api.Hosts) {
			rows := []console.Row{console.Header("SESSION", "STATE", "APP", "WORKSPACES", "ON BEHALF OF", "LABEL")}
			for _, h := range list.Hosts {
				rows = append(rows, console.Row{work.ShortID(h.ID), paintHost(h), h.App, strings.Join(h.Workspaces, ","), h.OnBehalfOf, h.Label})
			}
			a.out.Table("", rows)
		})
	})
}

func (a *app) hostEdit() *cobra.Command {
	var req api.EditHostRequest
	return identityFlags(a.command(api.EditHost.Info, "edit SESSION", "orch host edit 0b7e41d2 --on-behalf-of mei", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		req.Session = args[0]
		return show(ctx, a, api.EditHost, req, a.printHostChange)
	}), &req.HostIdentity)
}

func (a *app) hostRevoke() *cobra.Command {
	return a.command(api.RevokeHost.Info, "revoke SESSION", "orch host revoke 0b7e41d2", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		return show(ctx, a, api.RevokeHost, api.HostRef{Session: args[0]}, a.printHostChange)
	})
}

func (a *app) hostServe() *cobra.Command {
	var address string
	cmd := a.command(api.ServeHosts.Info, "serve", "orch host serve", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		ctx, stop := untilSignalled(ctx)
		defer stop()
		listener, err := a.listenForHosts(ctx, address)
		if err != nil {
			return err
		}
		defer listener.Close()
		return a.serveHosts(ctx, listener)
	})
	cmd.Flags().StringVar(&address, "listen", "", "the loopback `ADDRESS` and port; by default, one that stays the same for this project")
	return cmd
}

func (a *app) listenForHosts(ctx context.Context, address string) (*net.TCPListener, error) {
	at, err := host.Loopback(address)
	if err != nil && address != "" {
		return nil, err
	}
	if _, err := call(ctx, a, api.ListHosts, api.None{}); err != nil { // the hub has the last word on the role, and makes the home
		return nil, err
	}
	if address == "" {
		at, _ = host.Loopback(a.home().HostAddress())
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
	if err != nil {
		return nil, fault.New(fault.Usage, "%v", err).Then("end what has that port, or pass another to --listen here and to --url in `orch host add`")
	}
	return listener, nil
}

// serveHosts has one hub after another answer the listener's connections, until ctx ends.
func (a *app) serveHosts(ctx context.Context, listener *net.TCPListener) error {
	token, hash := host.NewToken("admin")
	req := api.ServeHostsRequest{Socket: strings.ToLower(rand.Text()[:8]), AdminHash: hash}
	socket := a.home().HostSocket(req.Socket)
	defer os.Remove(socket)

	serving, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		for serving.Err() == nil {
			_, err := call(serving, a, api.ServeHosts, req)
			if fault.Is(err, fault.Unknown) { // a call outlasts only so many hubs, so ask again if there can be another
				_, err = call(serving, a, api.ListHosts, api.None{})
			}
			if err != nil {
				end(err)
			}
		}
	}()
	if conn, err := host.Reach(serving, socket); err == nil {
		conn.Close()
		go host.Forward(serving, listener, socket)
		shown := struct {
			URL   string `json:"url"`
			Token string `json:"admin_token"`
		}{"http://" + listener.Addr().String(), token}
		if err := a.finish(shown, nil, func() {
			a.facts(console.Row{"url", shown.URL}, console.Row{"admin token", token})
			a.out.Printf("The token is stored nowhere, and ends with this command. Ctrl-C stops it.\n")
		}); err != nil {
			return err
		}
	}
	if <-serving.Done(); ctx.Err() != nil {
		return nil
	}
	return context.Cause(serving)
}
