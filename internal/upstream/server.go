// Package upstream is the gateway's client for the MCP servers that the user names. It sends a
// call at most once, and says what is proven about its outcome.
//
// It takes its JSON-RPC messages from the MCP SDK, but not its client, which reports a request that
// may have arrived like one that never left, and rounds large integers in schemas and results.
package upstream

import (
	"net"
	"net/url"
	"strings"
	"time"

	"orch/internal/fault"
)

// DefaultTimeout is a Server's Timeout unless the user gives one.
const DefaultTimeout = 2 * time.Minute

// Server is how to reach an MCP server: by Command, or else by URL. Args, Env, URL and Headers
// hold ${NAME} in place of each secret.
type Server struct {
	Name    string
	Timeout time.Duration // for the caller to apply: Call has none

	Command string
	Args    []string
	Env     map[string]string
	Dir     string

	URL     string
	Headers map[string]string

	Secrets map[string]string // the path of each NAME's file

	Reads, Approve []string // tools, by their own names or their aliases
}

// CheckURL refuses an address to which a credential could not safely go. Its error never quotes the address.
func CheckURL(address string) *fault.Error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return fault.New(fault.InvalidConfig, "the `url` is not an HTTP address").Then("write it as https://host/path")
	case u.User != nil:
		return fault.New(fault.InvalidConfig, "the `url` holds a user name or password").Then("send it as `Authorization` under `headers`")
	case u.Scheme == "http" && !strings.EqualFold(u.Hostname(), "localhost") && !net.ParseIP(u.Hostname()).IsLoopback():
		return fault.New(fault.InvalidConfig, "the `url` is plain http to another machine").Then("use https; http is only for loopback")
	}
	return nil
}

// misconfigured is the error for a server that cannot work as it is written.
func (s Server) misconfigured(format string, args ...any) *fault.Error {
	return fault.New(fault.InvalidConfig, "server %q: "+format, append([]any{s.Name}, args...)...).
		Then("correct `tools.%s` in ~/.config/orch/config.yaml", s.Name)
}
