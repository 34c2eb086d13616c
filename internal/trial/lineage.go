package trial

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/agent"
	"orch/internal/api"
	"orch/internal/transcript"
	"orch/internal/work"
)

// Unused is the state of a planned child that never started.
const Unused = "unused"

// Lane is what one agent did in a sample.
type Lane struct {
	Name string `json:"name"`
	work.Identity
	Reported     string     `json:"reported_model,omitempty"`
	Conversation string     `json:"conversation,omitempty"`
	Brief        string     `json:"brief,omitempty"`
	State        string     `json:"state"`
	Start        float64    `json:"start"` // in seconds from the root's prompt
	End          float64    `json:"end"`
	Calls        int        `json:"tool_calls"`
	Usage        work.Usage `json:"usage"`
	Files        []string   `json:"files,omitempty"`
	Merged       bool       `json:"merged,omitempty"`
}

func (l Lane) ran() bool { return l.State != Unused }

// lineage is who ran in a sample, by the agents' own protocols and the hub's record.
type lineage struct {
	Evidence
	team       bool
	start      time.Time
	lanes      []Lane
	refusals   []Refusal
	delegation *Delegation
	breaks     []string // what the evidence shows to be against the rules
	gaps       []string // what it fails to show, which a fault of the machine can explain
}

func (l *lineage) broken(format string, args ...any) {
	l.breaks = append(l.breaks, fmt.Sprintf(format, args...))
}

func (l *lineage) entries(key string) (entries []transcript.Entry) {
	for line := range bytes.Lines(l.transcripts[key]) {
		if e := (transcript.Entry{}); json.Unmarshal(line, &e) == nil {
			entries = append(entries, e)
		}
	}
	return entries
}

func trace(rules work.Trial, root work.Identity, e Evidence) *lineage {
	l := &lineage{Evidence: e, team: rules.Team}
	if began := e.Steps.Of(work.Began); len(began) != 1 || work.Hash(began[0].Trial) != work.Hash(rules) {
		l.broken("it was not run under this campaign's rules for this sample")
	}
	for _, s := range e.Steps.Of(work.Refused) {
		l.refusals = append(l.refusals, Refusal{s.By, s.Breach, s.Detail})
	}
	rootEntries := l.entries(work.Root)
	if i := slices.IndexFunc(rootEntries, func(e transcript.Entry) bool { return e.Kind == agent.Prompt }); i >= 0 {
		l.start = rootEntries[i].At
	}
	l.follow(Lane{Name: work.Root, Identity: root}, e.Tasks[0], "")

	planned := []string{work.Root}
	for i, frozen := range e.Steps.Of(work.Selected) {
		if i > 0 || !rules.Team || frozen.Selection == nil || rules.RefuseSelection(nil, *frozen.Selection) != nil || len(frozen.Commitments) != len(frozen.Selection.Children) {
			l.broken("it has a selection that the rules do not allow")
			continue
		}
		for i, child := range frozen.Selection.Children {
			commitment := frozen.Commitments[i]
			if planned = append(planned, child.Name); commitment.Name != child.Name || commitment.PlanHash != rules.PlanHash(*frozen.Selection, i) {
				l.broken("the plan hash of %s is not that of the frozen selection", child.Name)
			}
			l.followChild(child, commitment, rootEntries)
		}
	}
	for _, t := range e.Tasks {
		if !slices.Contains(planned, t.Key) {
			l.broken("%s is in no frozen selection", t.Key)
		}
	}
	return l
}

// followChild closes one chain: the root's call, the hub's dispatch, and the child's start and output.
func (l *lineage) followChild(child work.Child, commitment work.Commitment, root []transcript.Entry) {
	lane := Lane{Name: child.Name, Identity: child.Identity, Brief: work.Clip(child.Brief, 2000), State: Unused}
	i := slices.IndexFunc(l.Tasks, func(t Task) bool { return t.Key == child.Name })
	dispatches := slices.DeleteFunc(l.Steps.Of(work.Dispatched), func(s work.Step) bool { return s.Child != child.Name })
	switch {
	case i < 0:
		l.broken("the hub has no record of %s", child.Name)
		return
	case len(dispatches) == 0 && l.Tasks[i].Attempts == 0 && len(l.entries(child.Name)) == 0:
		l.lanes = append(l.lanes, lane)
		return
	case len(dispatches) != 1 || dispatches[0].By != work.Root:
		l.broken("%s was not dispatched once, by the root", child.Name)
	}
	calls := slices.DeleteFunc(slices.Clone(root), func(e transcript.Entry) bool { return e.Kind != agent.Tool })
	call := slices.IndexFunc(calls, func(e transcript.Entry) bool {
		var req api.ChildRequest
		arguments, ok := strings.CutPrefix(e.Text, "mcp__"+agent.ServerName+"__"+api.DispatchChild.Name+": ")
		return ok && json.Unmarshal([]byte(arguments), &req) == nil && req == api.ChildRequest{Name: child.Name, Receipt: commitment.Receipt}
	})
	if call < 0 {
		l.broken("the root's own protocol shows no call that dispatched %s", child.Name)
	} else if l.delegation == nil {
		l.delegation = &Delegation{since(l.start, calls[call].At), call}
	}
	if t := l.Tasks[i]; t.Definition.Spec != child.Brief {
		l.broken("%s was not given its frozen brief", child.Name)
	}
	l.follow(lane, l.Tasks[i], commitment.Stamp())
}

// subagents are the tools with which an agent starts others by itself.
var subagents = []string{"Agent", "Task", "Workflow"}

// follow reads one agent's transcript. stamp must be in its one prompt.
func (l *lineage) follow(lane Lane, t Task, stamp string) {
	lane.State, lane.Usage, lane.Files, lane.Merged = string(t.State), t.Usage, t.Files, t.Merged && t.Key != work.Root
	prompts := 0
	// The hub has recorded each team call that reached it. The agent itself turns away others.
	onRecord := len(slices.DeleteFunc(l.Steps.Of(work.Refused), func(s work.Step) bool { return s.By != t.Key || s.Breach != work.Descendant }))
	for _, e := range l.entries(t.Key) {
		switch tool, _, _ := strings.Cut(e.Text, ": "); {
		case e.Kind == agent.Prompt:
			if prompts++; !strings.Contains(e.Text, stamp) {
				l.broken("a prompt of %s lacks its own plan hash and receipt", t.Key)
			}
			lane.Start = since(l.start, e.At)
		case e.Kind == agent.Identified:
			l.identify(&lane, e.Text)
		case e.Kind == agent.Tool:
			leads := strings.HasPrefix(tool, "mcp__"+agent.ServerName+"__team_") && (t.Key != work.Root || !l.team)
			if lane.Calls++; leads && onRecord > 0 {
				onRecord--
			} else if leads || slices.Contains(subagents, tool) {
				l.refusals = append(l.refusals, Refusal{t.Key, work.Descendant, "it called " + tool})
			}
		case e.Kind == agent.Failure && strings.Contains(e.Text, work.OnlyChairSpawns), e.Kind == agent.Note && strings.Contains(e.Text, work.AnotherAgent):
			l.refusals = append(l.refusals, Refusal{t.Key, work.Descendant, work.Headline(work.LastLine(e.Text), 200)})
		}
		if e.Kind != agent.Note && e.Kind != agent.Output {
			lane.End = since(l.start, e.At)
		}
	}
	for _, e := range l.Events { // an agent that hangs says nothing until it is ended
		if e.Task == t.Key && e.Kind == work.TaskEvent && e.State != work.Running && e.State != work.Ready && prompts > 0 {
			lane.End = max(lane.Start, since(l.start, e.At))
			break
		}
	}
	switch {
	case prompts > 1 || len(t.History) > 1:
		l.broken("%s had more than one turn", t.Key)
	case prompts == 0 && t.Attempts == 0:
		lane.State = Unused
	case prompts == 0:
		l.gaps = append(l.gaps, "nothing shows that "+t.Key+" was given its prompt")
	case lane.Reported == "" && (lane.Calls > 0 || t.output() != ""):
		l.gaps = append(l.gaps, "the agent of "+t.Key+" never said which model it was")
	}
	if lane.Conversation != "" && slices.ContainsFunc(l.lanes, func(other Lane) bool { return other.Conversation == lane.Conversation }) {
		l.broken("%s shares another agent's conversation", t.Key)
	}
	l.lanes = append(l.lanes, lane)
}

func (l *lineage) identify(lane *Lane, entry string) {
	var id agent.Identity
	agent.Decode([]byte(entry), &id)
	switch {
	case id.Parent != "":
		l.broken("%s ran a subagent", lane.Name)
	case id.Model != lane.Model && !strings.HasPrefix(id.Model, lane.Model+"-20"): // a provider may add the snapshot's date
		l.broken("%s was to be %s, and its agent reported %q", lane.Name, lane.Model, id.Model)
	case id.Conversation == "" || lane.Conversation != "" && lane.Conversation != id.Conversation:
		l.broken("%s did not keep to one conversation", lane.Name)
	}
	if id.Parent == "" {
		lane.Reported, lane.Conversation = id.Model, id.Conversation
	}
}
