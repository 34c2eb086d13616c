package cli

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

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
