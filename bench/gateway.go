package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"orch/internal/api"
)

// gatewayLimit is what the gateway may add to a call, beyond its two syncs.
const gatewayLimit = 2 * time.Millisecond

func gateway(m *machine) table {
	t := table{
		title: "The gateway", header: []string{"What", "Samples", "orch (ms)", "Floor (ms)", "Added (ms)", "Target", "Met"},
		note: "A write to a stdio server that answers at once, from an MCP client through a Chair's `orch mcp`. " +
			"The floor is the same client's call straight to that server, and two syncs: one for the permit and one for the outcome.",
	}
	defer m.addServers()()
	r := m.smallRepo()
	mandate := decode[api.MandateView](r.orch("mandate", "create", "--tool", "shop", "--max-write-calls", "1000000", "--rate", "1000000/h", "--json")).ID
	diskSync, done := r.syncer()
	defer done()
	r.connect([]string{"fake"}, func(direct chair) {
		r.connect([]string{"orch", "seat", "--mandate", mandate, "--", "orch", "mcp"}, func(governed chair) {
			write := func(c chair, tool string, size int) side {
				return func() time.Duration {
					id := m.name("w")
					return c.call(tool, json.RawMessage(fmt.Sprintf(`{"id":%q,"text":%q}`, id, strings.Repeat("x", size)))).saying("wrote " + id)
				}
			}
			row := func(what string, size int) {
				bare := write(direct, "write", size)
				got := m.compare(m.pick(501, 21), nil, write(governed, "shop__write", size), func() time.Duration { return bare() + diskSync() + diskSync() })
				added := got.orch - got.floor
				t.add(what, fmt.Sprint(got.samples), millis(got.orch), millis(got.floor), millis(added), "at most "+millis(gatewayLimit), met(added <= gatewayLimit))
			}
			row("A small call", 10)
			row("With 16 KiB of arguments", 16<<10)
			earlier := m.pick(20_000, 100)
			for i := 0; i < earlier && m.ok(); i++ {
				write(governed, "shop__write", 10)()
			}
			row(fmt.Sprintf("A small call, after %d more", earlier), 10)
		})
	})
	return t
}

// tui is a terminal-managed agent that adds a file for each line that it is given.
const tui = `while printf '> '; read -r line; do echo "$line" >>"$ORCH_TASK"; echo noted; done`

// addServers gives the user an outside tool server, whose echo needs approval, and a terminal-managed agent.
func (m *machine) addServers() (remove func()) {
	fake, config := filepath.Join(m.bin(), "fake"), filepath.Join(m.root, ".config", "orch", "config.yaml")
	out, err := exec.CommandContext(m.ctx, "go", "build", "-o", fake, "orch/e2e/upstreams/fake").CombinedOutput()
	m.expect(err == nil, "cannot build the server: %s", out)
	before, err := os.ReadFile(config)
	m.check(errors.Join(err, os.WriteFile(filepath.Join(m.bin(), "tui"), []byte("#!/bin/sh\n"+tui), 0o700), os.WriteFile(config,
		fmt.Appendf(before, "tools: {shop: {command: %s, approve: [echo]}}\nagents: {tui: {driver: terminal, command: tui, ready: '^>$', idle_after: 200ms}}\n", fake), 0o600)))
	return func() { m.check(os.WriteFile(config, before, 0o600)) }
}
