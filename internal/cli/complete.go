package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"orch/internal/api"
	"orch/internal/config"
	"orch/internal/console"
	"orch/internal/work"
)

// addCompletions teaches a command and all below it to complete each argument by the word that its usage has for it.
// It runs only when a shell asks, so no other call pays for it.
func (a *app) addCompletions(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.addCompletions(sub)
	}
	if cmd.HasSubCommands() {
		return
	}
	words := strings.Fields(cmd.Use)[1:]
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		at := len(args)
		if len(words) > 0 && strings.Contains(words[len(words)-1], "...") {
			at = min(at, len(words)-1)
		}
		if at >= len(words) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.complete(cmd, strings.Trim(words[at], "[]."), prefix)
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		word, _ := pflag.UnquoteUsage(f)
		if word = map[string]string{"mandate": "MANDATE", "name": "TEXT", "key": "TEXT"}[f.Name] + word; word != "" {
			_ = cmd.RegisterFlagCompletionFunc(f.Name, func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
				return a.complete(cmd, word, prefix)
			})
		}
	})
}

func (a *app) complete(cmd *cobra.Command, word, prefix string) (choices []string, _ cobra.ShellCompDirective) {
	kind := map[string]api.NameKind{"SESSION": api.SessionName, "KEY": api.TaskName, "KEYS": api.TaskName, "RUN": api.RunName, "MANDATEID": api.MandateName}[word]
	switch group := cmd.Parent().Name(); {
	case slices.Contains([]string{"PLAN", "FILE", "PATH", "DIR", "COMMAND", "--"}, word):
		return nil, cobra.ShellCompDirectiveDefault
	case strings.Contains(word, "|"):
		choices = strings.Split(word, "|")
	case word == "AGENT":
		user, _ := config.ReadUser(a.env)
		choices = user.Names()
	case group == "host": // its sessions are not workers
		kind = ""
	case word == "ID" && group == "mandate":
		kind = api.MandateName
	case word == "ID" && cmd.Name() == "reply":
		kind = api.QuestionName
	}
	if kind != "" && a.hasBeenUsed() {
		earlier := ""
		if word == "KEYS" { // as A,B
			earlier = prefix[:strings.LastIndex(prefix, ",")+1]
		}
		names, _ := call(cmd.Context(), a, api.ListNames, api.NamesRequest{Kind: kind, Prefix: prefix[len(earlier):]})
		for _, n := range names {
			choices = append(choices, cobra.CompletionWithDesc(earlier+n.Name, console.Plain(work.Headline(n.About, 60))))
		}
	}
	return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
