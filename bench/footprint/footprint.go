// Package footprint measures orch's share of a model's context, for the benchmarks and for the test of its budget.
// A script takes the agent's place, so what is counted is what the binary hands over.
package footprint

import (
	"bytes"
	_ "embed" // for the script
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"orch/internal/proc"
)

// The budgets, in tokens.
const (
	chairBudget  = 2500
	workerBudget = 800
)

//go:embed claude.sh
var standIn []byte

// Footprint is what orch adds to every request that one kind of agent makes of its model.
type Footprint struct {
	Who           string
	Tools         int
	ToolBytes     int // of the JSON in tools/list
	BriefingBytes int // with the MCP server's instructions
	Budget        int
}

// Tokens estimates one for every four bytes.
func (f Footprint) Tokens() int { return (f.ToolBytes + f.BriefingBytes + 3) / 4 }

// Measure starts each kind of agent. The commands that orch makes must run in a new repository.
func Measure(orch func(args ...string) *exec.Cmd, scratch string) ([]Footprint, error) {
	if out, err := orch("task", "add", "seated", "--prompt", "Wait", "--command", "true").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("orch task add: %w\n%s", err, out)
	}
	unseated := orch()
	unseated.Path, unseated.Args = "/bin/sh", []string{"sh", filepath.Join(scratch, "claude")}

	var all []Footprint
	for _, kind := range []struct {
		who       string
		budget    int
		cmd       *exec.Cmd
		installed []string // the agents whose place the script takes, from then on
	}{
		{"Worker in a seat", workerBudget, orch("claude", "--task", "seated"), []string{"claude"}},
		{"Worker", workerBudget, orch("dispatch", "--wait", "--agent", "claude", "--attempts", "1", "--prompt", "Wait"), nil},
		{"Chair in a seat", chairBudget, orch("claude"), nil},
		{"Chair that added `orch mcp`", chairBudget, unseated, nil},
		{"Chair in a seat, with a terminal-managed agent", chairBudget, orch("claude"), []string{"zcode"}},
		{"The same, as `orch qwen`", chairBudget, orch("qwen"), []string{"qwen"}},
	} {
		for _, name := range kind.installed {
			if err := os.WriteFile(filepath.Join(scratch, name), standIn, 0o700); err != nil {
				return nil, err
			}
		}
		dir, err := os.MkdirTemp(scratch, "")
		if err != nil {
			return nil, err
		}
		env := proc.Env(kind.cmd.Env)
		kind.cmd.Env = env.With("PATH="+scratch+":"+env.Path(), "FOOTPRINT="+dir)
		out, ended := kind.cmd.CombinedOutput() // the script does no task, so a dispatch fails
		f := Footprint{Who: kind.who, Budget: kind.budget}
		if err := f.read(dir); err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", kind.who, errors.Join(err, ended), out)
		}
		all = append(all, f)
	}
	return all, nil
}

// read counts what the script wrote down.
func (f *Footprint) read(dir string) error {
	briefing, err1 := os.ReadFile(filepath.Join(dir, "briefing"))
	control, err2 := os.ReadFile(filepath.Join(dir, "control"))
	answers, err3 := os.ReadFile(filepath.Join(dir, "mcp"))
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	// Each line fills in the fields that it has.
	var got struct {
		Request struct{ AppendSystemPrompt string }
		Result  struct {
			Instructions string
			Tools        []json.RawMessage
		}
	}
	for line := range bytes.Lines(append(control, answers...)) {
		if err := json.Unmarshal(line, &got); err != nil {
			return err
		}
	}
	f.Tools, f.BriefingBytes = len(got.Result.Tools), len(briefing)+len(got.Request.AppendSystemPrompt)+len(got.Result.Instructions)
	for _, tool := range got.Result.Tools {
		f.ToolBytes += len(tool)
	}
	if f.Tools == 0 || f.BriefingBytes == 0 {
		return fmt.Errorf("the agent got %d tools and a briefing of %d bytes", f.Tools, f.BriefingBytes)
	}
	return nil
}
