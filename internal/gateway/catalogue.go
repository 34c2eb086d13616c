package gateway

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/upstream"
	"orch/internal/work"
)

// target is where a call goes.
type target struct {
	conn    *upstream.Conn
	tool    upstream.Tool
	timeout time.Duration
}

// Open connects to a server as the user's configuration names it now, so that a change takes hold at the next call.
func (g *Gateway) Open(ctx context.Context, name string) (*upstream.Conn, upstream.Server, error) {
	user, err := g.config.Read(g.Pool.Env)
	server, known := user.Tools[name]
	if err == nil && !known {
		err = fault.New(fault.NoServer, "no tool server is named %.80q", name).Then("name it under `tools` in ~/.config/orch/config.yaml")
	}
	if err != nil {
		return nil, server, err
	}
	conn, err := g.Pool.Open(ctx, server)
	return conn, server, err
}

// find returns a tool, provided that its server's catalogue is at the revision, if one is given.
func (g *Gateway) find(ctx context.Context, name, tool, revision string) (to target, err error) {
	var server upstream.Server
	if to.conn, server, err = g.Open(ctx, name); err != nil {
		return to, err
	}
	if revision != "" && revision != to.conn.Revision() {
		return to, fault.New(fault.ToolChanged, "the tools of %s have changed", name).Then("list them again")
	}
	known := false
	if to.tool, known = to.conn.Tool(tool); !known {
		return to, noTool(name, tool)
	}
	to.timeout = server.Timeout
	return to, nil
}

func noTool(server, tool string) error {
	return fault.New(fault.NoTool, "the server %s has no tool %.80q", server, tool).Then("see its tools with `orch tool list`")
}

// offers returns the tools that names pick, each of which is SERVER.TOOL or a whole SERVER.
func (g *Gateway) offers(ctx context.Context, names []string) ([]work.Offer, error) {
	picked := map[string]work.Offer{}
	for _, name := range names {
		server, only, single := strings.Cut(strings.TrimSuffix(name, ".*"), ".")
		server = strings.ToLower(server)
		conn, _, err := g.Open(ctx, server)
		if err != nil {
			return nil, err
		}
		if _, known := conn.Tool(only); single && !known {
			return nil, noTool(server, only)
		}
		for _, t := range conn.Tools() {
			if name := server + "." + t.Name; !single || t.Name == only {
				picked[name] = work.Offer{Name: name, Description: t.Description, Schema: t.Schema, ReadOnly: t.ReadOnly, Approval: t.Approval}
			}
		}
	}
	offers := []work.Offer{}
	for _, name := range slices.Sorted(maps.Keys(picked)) {
		offers = append(offers, picked[name])
	}
	return offers, nil
}

// Draft returns the Mandate that a grant's limits call for, or nil. A whole server stands for the tools that it has now.
func (g *Gateway) Draft(ctx context.Context, grant api.Grant) (*api.Draft, error) {
	terms, err := grant.Terms(time.Now())
	if err != nil || grant.Limits == nil {
		return nil, err
	}
	d := &api.Draft{Terms: terms}
	if d.Offers, err = g.offers(ctx, terms.Tools); err != nil || terms.Tools == nil {
		return d, err
	}
	if len(d.Offers) > work.MaxTools {
		return nil, fault.New(fault.Usage, "that is %d tools, and a Mandate has at most %d", len(d.Offers), work.MaxTools).Then("name them singly, as --tool SERVER.TOOL")
	}
	d.Terms.Tools = []string{}
	for _, offer := range d.Offers {
		d.Terms.Tools = append(d.Terms.Tools, offer.Name)
	}
	return d, nil
}
