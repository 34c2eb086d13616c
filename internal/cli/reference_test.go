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
	"github.com/spf13/pflag"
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
	a := newApp()
	root := a.root("")
	b.WriteString("# Commands\n\n<!-- Written by `go test ./internal/cli -update`. -->\n\n`orch COMMAND --help` prints the same. Every command takes:\n\n")
	fmt.Fprintf(&b, "```\n%s```\n\nEach one that changes a project's state also takes [`--request-id ID`](scripting.md#request-ids).\n", root.PersistentFlags().FlagUsages())

	// Flags that many commands have are listed once, at the end.
	budget := limitFlags(&cobra.Command{}, &api.Granting{})
	shared := []flagSet{{"Task flags", new(taskFlags).bind(&cobra.Command{})}, {"Seat flags", a.seatFlags(&cobra.Command{}, &api.SeatRequest{})}, {"Budget flags", budget}}
	for _, group := range append(root.Groups(), &cobra.Group{Title: "Plumbing"}) {
		fmt.Fprintf(&b, "\n## %s\n", strings.TrimSuffix(group.Title, ":"))
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				describe(&b, cmd, shared)
			}
		}
	}
	for _, set := range shared {
		flags, also := ownFlags(set.holder, shared[len(shared)-1:])
		if set.holder == budget {
			flags, also = budget.Flags().FlagUsages(), ""
		}
		fmt.Fprintf(&b, "\n## %s\n\n```\n%s```\n%s", set.title, flags, also)
	}

	b.WriteString("\n## MCP tools\n\n| Tool | For | Description |\n|---|---|---|\n")
	for _, tool := range slices.Concat(api.Tools(api.Chair, true, true), api.Tools(api.Worker, true, true), api.Tools(api.Root, true, true)) {
		fmt.Fprintf(&b, "| `%s` | %s | %s |\n", tool.Name, tool.For, tool.Text)
	}
	return b.String()
}

type flagSet struct {
	title  string
	holder *cobra.Command
}

// ownFlags lists a command's flags, less the shared sets that it has whole, to which also links.
func ownFlags(cmd *cobra.Command, shared []flagSet) (flags, also string) {
	listed := map[string]bool{"request-id": true}
	var links []string
	for _, set := range shared {
		var names []string
		whole := true
		set.holder.Flags().VisitAll(func(f *pflag.Flag) {
			own := cmd.Flags().Lookup(f.Name)
			names, whole = append(names, f.Name), whole && own != nil && own.Usage == f.Usage
		})
		if whole {
			title := strings.ToLower(set.title)
			links = append(links, fmt.Sprintf("the [%s](#%s)", title, strings.ReplaceAll(title, " ", "-")))
			for _, name := range names {
				listed[name] = true
			}
		}
	}
	rest := pflag.NewFlagSet("", pflag.ContinueOnError)
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if !listed[f.Name] {
			rest.AddFlag(f)
		}
	})
	if len(links) > 0 {
		also = "\nAlso " + strings.Join(links, " and ") + ".\n"
	}
	return rest.FlagUsages(), also
}

func describe(b *strings.Builder, cmd *cobra.Command, shared []flagSet) {
	if cmd.Hidden {
		return
	}
	for _, sub := range cmd.Commands() {
		describe(b, sub, shared)
	}
	if cmd.HasSubCommands() {
		return
	}
	flags, also := ownFlags(cmd, shared)
	if flags != "" {
		flags = "\n" + flags
	}
	example := strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n")
	fmt.Fprintf(b, "\n### %s %s\n\n%s.\n\n```\n%s\n%s```\n%s", cmd.Parent().CommandPath(), cmd.Use, cmd.Short, example, flags, also)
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
