package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"orch/internal/fault"
	"orch/internal/userfile"
)

// explainUsage words the parser's complaint about a command line as a cause and a next step.
func explainUsage(cmd *cobra.Command, line []string, err error) *fault.Error {
	if words, depth := plainWords(cmd.Root(), line), strings.Count(cmd.CommandPath(), " "); cmd.HasSubCommands() && len(words) > depth {
		return unknownCommand(cmd, words[depth])
	}
	if e, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return unknownFlag(cmd, e)
	}
	if e, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		word, usage := pflag.UnquoteUsage(e.GetFlag())
		return fault.New(fault.Usage, "--%s needs a value", e.GetFlag().Name).Then("write --%s %s: %s", e.GetFlag().Name, word, usage)
	}
	if e, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return badValue(cmd, e)
	}
	if _, ok := errors.AsType[*pflag.InvalidSyntaxError](err); !ok && cmd.ValidateArgs(cmd.Flags().Args()) != nil {
		return badArguments(cmd, cmd.Flags().Args())
	}
	return fault.New(fault.Usage, "%v", err).Then("%s", seeHelp(cmd))
}

func seeHelp(cmd *cobra.Command) string { return fmt.Sprintf("see `%s --help`", cmd.CommandPath()) }

// plainWords returns the words of a command line that are neither flags nor their values.
func plainWords(root *cobra.Command, line []string) []string {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	flags.AddFlagSet(root.PersistentFlags())
	_ = flags.Parse(line)
	return flags.Args()
}

// unknownCommand looks for the word in the whole tree, since people leave out the group, as in `orch promote`.
func unknownCommand(parent *cobra.Command, word string) *fault.Error {
	var meant, names []string
	var find func(*cobra.Command)
	find = func(group *cobra.Command) {
		for _, cmd := range group.Commands() {
			if cmd.Hidden {
				continue
			}
			if cmd.Name() == word || slices.Contains(cmd.SuggestFor, word) {
				meant = append(meant, "`"+cmd.CommandPath()+"`")
			}
			if find(cmd); group == parent {
				names = append(names, cmd.Name())
			}
		}
	}
	find(parent.Root())
	if near := userfile.Nearest(word, names); word == "version" {
		meant = []string{"`orch --version`"}
	} else if len(meant) == 0 && near != "" {
		meant = []string{"`" + parent.CommandPath() + " " + near + "`"}
	}
	failure := fault.New(fault.Usage, "unknown command %s for `%s`", userfile.Quote(word), parent.CommandPath())
	if len(meant) == 0 {
		return failure.Then("%s", seeHelp(parent))
	}
	return failure.Then("did you mean %s?", strings.Join(meant, " or "))
}

func unknownFlag(cmd *cobra.Command, e *pflag.NotExistError) *fault.Error {
	typed, name := "--"+e.GetSpecifiedName(), e.GetSpecifiedName()
	if short := e.GetSpecifiedShortnames(); short != "" {
		typed, name = "-"+short, short
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			names = append(names, f.Name)
		}
	})
	failure := fault.New(fault.Usage, "`%s` has no flag %s", cmd.CommandPath(), userfile.Quote(typed))
	switch near := userfile.Nearest(name, names); {
	case strings.Contains(cmd.Use, "-- "):
		return failure.Then("put another program's flags after --, or %s", seeHelp(cmd))
	case near != "":
		return failure.Then("did you mean --%s?", near)
	}
	return failure.Then("%s; put -- before a text that begins with a dash", seeHelp(cmd))
}

func badValue(cmd *cobra.Command, e *pflag.InvalidValueError) *fault.Error {
	failure := fault.New(fault.Usage, "--%s cannot be %s", e.GetFlag().Name, userfile.Quote(e.GetValue()))
	switch _, isNumber := errors.AsType[*strconv.NumError](e.Unwrap()); {
	case e.GetFlag().Value.Type() == "duration":
		return failure.Then("write it as 90s, 10m or 1h30m")
	case e.GetFlag().Value.Type() == "bool":
		return failure.Then("give it with no value")
	case isNumber:
		return failure.Then("give a whole number")
	}
	return failure.Then("%v; %s", e.Unwrap(), seeHelp(cmd))
}

func badArguments(cmd *cobra.Command, args []string) *fault.Error {
	form := strings.TrimSuffix(cmd.CommandPath(), cmd.Name()) + cmd.Use
	example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n")
	for n := range slices.Backward(args) {
		if cmd.ValidateArgs(args[:n]) == nil {
			return fault.New(fault.Usage, "`%s` has no place for %s", form, userfile.Quote(args[n])).Then("put a text of several words in quotes, and follow this example: %s", example)
		}
	}
	problem := "lacks an argument"
	if len(cmd.ValidArgs) > 0 && len(args) > 0 {
		problem = "does not take " + userfile.Quote(args[0])
	}
	return fault.New(fault.Usage, "`%s` %s", form, problem).Then("follow this example: %s", example)
}

// refuseTogether makes it an error to give a flag with any of the others.
func refuseTogether(cmd *cobra.Command, flag string, others ...string) *cobra.Command {
	return alsoCheck(cmd, func() error {
		if i := slices.IndexFunc(others, cmd.Flags().Changed); i >= 0 && cmd.Flags().Changed(flag) {
			return fault.New(fault.Usage, "--%s cannot be used with --%s", flag, others[i]).Then("leave out one of them")
		}
		return nil
	})
}

// requireOne makes it an error to give none of the flags.
func requireOne(cmd *cobra.Command, flags ...string) *cobra.Command {
	return alsoCheck(cmd, func() error {
		if slices.ContainsFunc(flags, cmd.Flags().Changed) {
			return nil
		}
		return fault.New(fault.Usage, "`%s` needs --%s", cmd.CommandPath(), strings.Join(flags, " or --")).Then("follow this example: %s", strings.TrimSpace(cmd.Example))
	})
}

func alsoCheck(cmd *cobra.Command, check func() error) *cobra.Command {
	before := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if err := check(); err != nil || before == nil {
			return err
		}
		return before(cmd, args)
	}
	return cmd
}

// explainCompletion gives cobra's own command an example, and has it refuse a shell that it does not know.
func explainCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if cmd, _, err := root.Find([]string{"completion"}); err == nil {
		cmd.Example, cmd.RunE = "  orch completion bash > ~/.local/share/bash-completion/completions/orch", showHelp
	}
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }
