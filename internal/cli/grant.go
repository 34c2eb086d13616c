package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/work"
)

func mandateFlag(cmd *cobra.Command, g *api.Granting, usage string) *cobra.Command {
	cmd.Flags().Func("mandate", usage, func(id string) error {
		if g.Grant.Mandate = id; id == "" { // an unset variable must not run the work with no budget
			return errors.New("it names no Mandate")
		}
		return nil
	})
	return cmd
}

// grantFlags let a command name a Mandate, or give the limits of a new one.
func grantFlags(cmd *cobra.Command, g *api.Granting) *cobra.Command {
	return limitFlags(mandateFlag(cmd, g, "act under the budget that orch mandate create gave this `ID`"), g)
}

func limitFlags(cmd *cobra.Command, g *api.Granting) *cobra.Command {
	limit := func(name, usage string, set func(*api.Limits, string) error) {
		cmd.Flags().Func(name, usage, func(text string) error {
			if text = strings.TrimSpace(text); text == "" {
				return errors.New("it is empty")
			}
			if g.Grant.Limits == nil {
				g.Grant.Limits = &api.Limits{}
			}
			return set(g.Grant.Limits, text)
		})
	}
	limit(work.FlagAttempts, "allow `N` attempts in all", func(l *api.Limits, text string) error { return count(&l.MaxAttempts, text) })
	limit("max-workers", "allow `N` workers at once", func(l *api.Limits, text string) error { return count(&l.MaxWorkers, text) })
	limit(work.FlagTokens, "allow `N` tokens in all, such as 500k or 20M", func(l *api.Limits, text string) (err error) {
		l.MaxTokens, err = work.ParseTokens(text)
		return err
	})
	limit(work.FlagCost, "allow this many US `DOLLARS` in all", func(l *api.Limits, text string) error {
		dollars, err := strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64)
		if l.MaxCost = &dollars; err != nil || dollars-dollars != 0 { // JSON has no NaN or infinity
			return errors.New("give an amount such as 5 or 0.50")
		}
		return nil
	})
	limit("max-usage", "start no work once this `PERCENT` of a subscription's window is used", func(l *api.Limits, text string) error {
		return count(&l.MaxUsage, strings.TrimSuffix(text, "%"))
	})
	limit(work.FlagExpires, "allow nothing after this `DURATION` or time", func(l *api.Limits, text string) error {
		l.Expires = text
		return nil
	})
	limit("tool", "grant an outside `TOOL`, as SERVER.TOOL, or all of a SERVER; repeatable", func(l *api.Limits, text string) error {
		l.Tools = append(l.Tools, strings.Split(text, ",")...)
		return nil
	})
	limit(work.FlagWrites, "allow `N` writes with outside tools in all; 0 is read-only", func(l *api.Limits, text string) error { return count(&l.MaxWriteCalls, text) })
	limit("max-concurrent-calls", "allow `N` calls to outside tools at once", func(l *api.Limits, text string) error { return count(&l.MaxConcurrent, text) })
	limit("rate", "allow calls to outside tools at this `RATE`, such as 30/m", func(l *api.Limits, text string) (err error) {
		l.Rate, err = work.ParseRate(text)
		return err
	})
	return cmd
}

func count(into **int64, text string) error {
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if *into = &n; err != nil {
		return errors.New("give a whole number")
	}
	return nil
}
