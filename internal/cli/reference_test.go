package cli

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/shell"

	"orch/internal/api"
)

var update = flag.Bool("update", false, "write the reference again")

const referenceFile = "../../docs/commands.md"

func TestReferenceIsCurrent(t *testing.T) {
	want := reference()
	if *update {
		if err := os.WriteFile(referenceFile, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(referenceFile); string(got) != want {
		t.Errorf("%s is out of date: run `go test ./internal/cli -update`", referenceFile)
	}
}

func reference() string {
	var b strings.Builder
	root := newApp().root()
	b.WriteString("# Commands\n\n<!-- Written by `go test ./internal/cli -update`. -->\n\nEvery command takes:\n\n")
	fmt.Fprintf(&b, "```\n%s```\n", root.PersistentFlags().FlagUsages())
	describe(&b, root)

	b.WriteString("\n## MCP tools\n\n| Tool | For | Description |\n|---|---|---|\n")
	for _, tool := range slices.Concat(api.Tools(api.Chair, true, true), api.Tools(api.Worker, true, true), api.Tools(api.Root, true, true)) {
		fmt.Fprintf(&b, "| `%s` | %s | %s |\n", tool.Name, tool.For, tool.Text)
	}
	return b.String()
}

func describe(b *strings.Builder, parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		switch {
		case cmd.Hidden:
		case cmd.HasSubCommands():
			describe(b, cmd)
		default:
			fmt.Fprintf(b, "\n## %s %s\n\n%s.\n\n```\n%s\n", parent.CommandPath(), cmd.Use, cmd.Short, strings.TrimSpace(cmd.Example))
			if flags := cmd.LocalFlags().FlagUsages(); flags != "" {
				b.WriteString("\n" + flags)
			}
			b.WriteString("```\n")
		}
	}
}

// firstCall finds the first orch command of an example, or nothing.
var firstCall = regexp.MustCompile(`(?:^|-- )\s*(orch .*?)(?: > | && |\n)|$`)

func TestEveryHelpHasAnExampleThatParses(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Hidden {
			return
		}
		words, err := shell.Fields(firstCall.FindStringSubmatch(cmd.Example + "\n")[1], func(string) string { return "x" })
		if err != nil || len(words) == 0 {
			t.Errorf("%s has the example %q: %v", cmd.CommandPath(), cmd.Example, err)
			return
		}
		found, rest, err := Commands().Find(words[1:])
		if err == nil {
			err = found.ParseFlags(rest)
		}
		if err == nil {
			err = errors.Join(found.ValidateArgs(found.Flags().Args()), found.ValidateRequiredFlags())
		}
		if err != nil || !strings.HasPrefix(found.CommandPath(), cmd.CommandPath()) {
			t.Errorf("the example of %s runs %s: %v", cmd.CommandPath(), found.CommandPath(), err)
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(Commands())
}
