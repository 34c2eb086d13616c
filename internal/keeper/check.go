package keeper

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"orch/internal/awake"
	"orch/internal/proc"
	"orch/internal/work"
)

func (k *keeper) check(ctx context.Context, c work.Check) (work.Result, error) {
	result, err := k.run(ctx, c)
	return result, errors.Join(err, k.sweep())
}

func (k *keeper) run(ctx context.Context, c work.Check) (work.Result, error) {
	return k.runIn(ctx, k.spec.Tree, c)
}

func (k *keeper) runIn(ctx context.Context, dir string, c work.Check) (work.Result, error) {
	var output proc.Excerpt
	start := time.Now()
	p, err := proc.Start(proc.Spec{Argv: proc.Shell(c.Run), Dir: dir, Env: k.environ(), Sandbox: k.confinement(), Output: &output})
	if err != nil {
		return work.Result{Check: c.Run, Outcome: work.CouldNotRun, Detail: err.Error()}, nil
	}
	limited, cancel := awake.WithTimeout(ctx, c.Timeout)
	defer cancel()
	exit, stopped := p.Wait(limited)
	took := time.Since(start)
	p.Drain()

	result := work.Result{Check: c.Run, Outcome: work.CheckFailed, Detail: exit.String(), Output: output.String(), Took: took}
	switch starved := ranOutOfMemory(); {
	case stopped != nil:
		result.Outcome, result.Detail = work.TimedOut, "after "+c.Timeout.String()
	case exit.OK():
		result.Outcome, result.Detail, result.Output = work.Passed, "", ""
	case starved:
		result.Outcome, result.Detail = work.CouldNotRun, "its container ran out of memory"
	case exit.Code == 126 || exit.Code == 127: // the shell's words for "cannot execute" and "not found"
		if said := work.LastLine(result.Output); !k.blamesWork(ctx, c, said) {
			result.Outcome, result.Detail = work.CouldNotRun, cmp.Or(said, result.Detail)
		}
	}
	if advice := k.confinement().explain(result.Output); advice != "" {
		result.Detail += "; " + advice
	}
	return result, ctx.Err()
}

// blamesWork reports whether what a shell could not run is a file that the work should
// have supplied, such as ./test.sh, and not a program that the machine lacks.
func (k *keeper) blamesWork(ctx context.Context, c work.Check, said string) bool {
	return slices.ContainsFunc(strings.Fields(c.Run), func(word string) bool {
		word = strings.Trim(word, `"';()`)
		isFile := strings.Contains(word, "/") || strings.Contains(said, "No such file")
		return isFile && strings.Contains(said, " "+word+":") && k.tree().Lacks(ctx, word)
	})
}
