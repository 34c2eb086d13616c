package upstream

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/work"
)

// The bounds of one server's catalogue.
const (
	maxTools     = 1000
	maxCatalogue = 8 << 20
)

// Tool is one of a server's tools, as the operator has classed it.
type Tool struct {
	Name        string // matches ^[A-Za-z_][A-Za-z0-9_]{0,63}$: an alias, if the server's own name does not
	Description string
	Schema      json.RawMessage // of "type":"object"

	ReadOnly, Approval bool

	// Contract is a digest of the server's target, the tool's own name, its schema and its class.
	Contract string
}

// Conn is a connection, with the catalogue as it was at Open. It is safe for concurrent use.
type Conn struct {
	server   string
	session  *session
	tools    []Tool
	byName   map[string]knownTool
	revision string
}

type knownTool struct {
	Tool
	own string // the server's name for it
}

// Tools lists the tools by name.
func (c *Conn) Tools() []Tool { return slices.Clone(c.tools) }

// Tool finds a tool by its Name.
func (c *Conn) Tool(name string) (Tool, bool) {
	known, ok := c.byName[name]
	return known.Tool, ok
}

// Revision is a digest of the catalogue.
func (c *Conn) Revision() string { return c.revision }

type listedTool struct {
	Name, Description string
	InputSchema       json.RawMessage
}

func (s *session) listTools(ctx context.Context) (all []listedTool, err error) {
	s.stale.Store(false) // first, so that a change during the listing is not lost
	var params struct {
		Cursor string `json:"cursor,omitempty"`
	}
	for size, pages := 0, 1; ; pages++ {
		var page struct {
			Tools      []listedTool
			NextCursor string
		}
		if err := s.ask(ctx, "tools/list", params, &page); err != nil {
			return nil, err
		}
		for _, tool := range page.Tools {
			size += len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
		}
		if all = append(all, page.Tools...); len(all) > maxTools || pages > maxTools || size > maxCatalogue {
			return nil, errors.New("its list of tools is over the limit of 1000 tools, 1000 pages or 8 MiB")
		}
		if params.Cursor = page.NextCursor; params.Cursor == "" {
			return all, nil
		}
	}
}

func newConn(s Server, session *session, listed []listedTool) (*Conn, error) {
	c := &Conn{server: s.Name, session: session, byName: map[string]knownTool{}}
	show := func(name string) string { return clip(session.secrets.mask(name), 1000) }
	for _, l := range listed {
		tool := Tool{Name: alias(l.Name), Description: l.Description}
		if other, taken := c.byName[tool.Name]; taken {
			return nil, s.misconfigured("its tools %q and %q would have the same name", show(other.own), show(l.Name)).
				Then("have the server rename or leave out one of them")
		}
		var ok bool
		if tool.Schema, ok = objectSchema(l.InputSchema); !ok {
			return nil, s.misconfigured("the input of its tool %q is not an object, as MCP requires", show(l.Name)).
				Then("have the server correct or leave out that tool")
		}
		in := func(names []string) bool { return slices.Contains(names, l.Name) || slices.Contains(names, tool.Name) }
		tool.ReadOnly, tool.Approval = in(s.Reads), in(s.Approve)
		tool.Contract = digest(s.Command, append([]string{}, s.Args...), s.Dir, s.URL, l.Name, tool.Schema, tool.ReadOnly, tool.Approval)
		c.tools, c.byName[tool.Name] = append(c.tools, tool), knownTool{tool, l.Name}
	}
	slices.SortFunc(c.tools, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
	for _, name := range slices.Concat(s.Reads, s.Approve) {
		if known, ok := c.byName[alias(name)]; !ok || name != known.own && name != known.Name {
			var names []string
			for _, tool := range c.tools {
				names = append(names, c.byName[tool.Name].own)
			}
			return nil, s.misconfigured("`reads` or `approve` names %q, but its tools are %s", name, show(fmt.Sprintf("%q", names)))
		}
	}
	c.revision = digest(c.tools)
	return c, nil
}

var notInName = work.Pattern(`[^A-Za-z0-9_]`)

// alias rests on the name alone, so that no other tool's coming or going changes it.
func alias(own string) string {
	name := notInName().ReplaceAllString(own, "_")
	if name == "" || name[0] >= '0' && name[0] <= '9' {
		name = "_" + name
	}
	if len(name) > 64 {
		name = name[:55] + "_" + digest(own)[:8]
	}
	return name
}

// objectSchema sorts a schema's keys, so that their order changes no digest, and fills in a missing type.
func objectSchema(raw json.RawMessage) (json.RawMessage, bool) {
	schema := map[string]any{"type": "object"}
	if len(raw) > 0 && string(raw) != "null" {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if decoder.Decode(&schema) != nil || schema["type"] != "object" {
			return nil, false
		}
	}
	sorted, err := json.Marshal(schema)
	return sorted, err == nil
}

func digest(parts ...any) string {
	data, _ := json.Marshal(parts) // they are text, flags and JSON that was already parsed
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
