package catalogue

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"orch/internal/agent"
	"orch/internal/agent/acp"
)

// In OpenCode the last rule that matches decides, and a later file's key takes the place of an earlier one's. So a plain "ask"
// would undo the user's "deny", and their "allow" would pass the gate by. orch reads their rules, and ends them with a copy
// that asks wherever they do not deny. The copy's keys have a wildcard, which makes them new, and so the last.

// rules is a JSON object in its order: by tool, or within a tool by pattern.
type rules []rule

type rule struct {
	key    string
	action string // or "" if it has patterns
	within rules
}

// UnmarshalJSON takes a lone action for one that covers everything.
func (r *rules) UnmarshalJSON(data []byte) error {
	var action string
	if json.Unmarshal(data, &action) == nil {
		*r = rules{{key: "*", action: action}}
		return nil
	}
	d := json.NewDecoder(bytes.NewReader(data))
	if _, err := d.Token(); err != nil {
		return err
	}
	for d.More() {
		key, err := d.Token()
		var value json.RawMessage
		if err == nil {
			err = d.Decode(&value)
		}
		next := rule{key: fmt.Sprint(key)}
		if err == nil && json.Unmarshal(value, &next.action) != nil {
			err = json.Unmarshal(value, &next.within)
		}
		if err != nil {
			return err
		}
		*r = append(*r, next)
	}
	return nil
}

func (r rules) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(r))
	for i, one := range r {
		var value any = one.action
		if one.action == "" {
			value = one.within
		}
		member, err := json.Marshal(map[string]any{one.key: value})
		if err != nil {
			return nil, err
		}
		members[i] = member[1 : len(member)-1]
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// asking copies the rules for one tool, so that it asks for all that they do not deny.
func (r rules) asking(tool string) rules {
	copied := rules{{key: "*", action: "ask"}}
	for _, outer := range r {
		wildcard := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(outer.key))
		if covers, _ := regexp.MatchString("^"+wildcard+"$", tool); !covers {
			continue
		}
		if outer.action != "" {
			outer.within = rules{{key: "*", action: outer.action}}
		}
		for _, inner := range outer.within {
			action := "deny" // also for one that OpenCode masks, since its pattern ends like the name of a secret
			if inner.action == "allow" || inner.action == "ask" {
				action = "ask"
			}
			copied = slices.DeleteFunc(copied, func(earlier rule) bool { return earlier.key == inner.key })
			copied = append(copied, rule{key: inner.key, action: action})
		}
	}
	return copied
}

// forWorker returns the rules that must follow these.
func (r rules) forWorker() rules {
	return rules{
		{key: "ba?h", within: r.asking("bash")}, {key: "ed?t", within: r.asking("edit")},
		{key: "ta?k", action: "deny"}, {key: "quest?on", action: "deny"}, allowOrchTools,
	}
}

var allowOrchTools = rule{key: agent.ServerName + "_*", action: "allow"}

// openCodeWorker has OpenCode say what its rules come to in the tree, and returns those that end them.
func openCodeWorker(s *acp.Setup) openCodeRuling {
	var theirs openCodeRuling
	env := s.Env
	if env.Get(openCodeContent) == "" {
		env = env.With(openCodeContent + "={}") // or it would write a file of settings for a user who has none
	}
	program := s.Agent
	program.Args = agent.WithoutFlags(program.Args, "--port", "--hostname", "--cors", "--cwd") // which only `acp` takes
	s.Ask(program.Argv("debug", "config"), env, &theirs)

	ours := openCodeRuling{
		Permission: theirs.Permission.forWorker(),
		Agent:      map[string]openCodeAgent{"title": {Disable: true}}, // a model call of its own
	}
	for name, a := range theirs.Agent { // whose rules follow the general ones
		if len(a.Permission) > 0 && name != "title" {
			ours.Agent[name] = openCodeAgent{Permission: slices.Concat(theirs.Permission, a.Permission).forWorker()}
		}
	}
	return ours
}
