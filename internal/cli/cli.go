// Package cli is the command line. Each command parses, calls an operation, and prints.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/fault"
	"orch/internal/plan"
	"orch/internal/proc"
)

// app is one invocation.
type app struct {
	env      proc.Env
	out, err *screen
	client   func() *client.Client

	dir       string
	json      bool
	requestID string
	dry       bool

	patience time.Duration // for an answer, while all workers wait for one and nobody can be asked
	patient  bool          // the user has chosen that
	tmux     bool

	deadline time.Duration
	outDir   string
	outRoot  *os.Root

	began     bool // the arguments were parsed, and the command is running
	readStdin bool
}

func newApp() *app {
	a := &app{env: os.Environ(), out: newScreen(os.Stdout), err: newScreen(os.Stderr)}
	a.client = sync.OnceValue(func() *client.Client { return client.New(context.Background(), a.dir, a.env, api.Operator) })
	return a
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "orch",
		Short: "Run a team of coding agents on a git repository, and land only what passes",
		Example: `  orch demo
  orch claude
  orch run plan.yaml
  orch dispatch --prompt 'Fix the login test' --check 'go test ./...' --wait`,
		Version:       api.ThisVersion().String(),
		RunE:          a.greet,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmd.ValidateFlagGroups()
			a.began, a.patient = err == nil, cmd.Flags().Changed("patience")
			return err
		},
	}
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", ".", "run as if started in `DIR`")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object")
	root.AddCommand(
		a.demo(), a.run(), a.resume(), a.dispatch(), a.status(), a.board(), a.events(), a.report(), a.doctor(), a.mcp(), a.keeper(),
		a.seat(), a.guide(), a.attach(), a.diff(), a.check(), a.exec(), a.undo(),
		a.msg(), a.inbox(), a.ask(), a.reply(), a.heartbeat(), a.escalate(), a.dismiss(),
		a.initProject(), a.schema(), a.mandates(), a.tools(), a.trials(), a.hosts(),
		group("ledger", "The project's open points and decisions", a.ledgerAdd(), a.ledgerResolve(), a.ledgerList(), a.ledgerCheck()),
		group("plan", "Check or load a plan", a.planCheck(), a.planLoad()),
		group("runs", "Work with whole Runs", a.runsList(), a.runsPause(), a.runsCancel(), a.runsDescribe()),
		group("task", "Work with tasks one at a time",
			a.taskAdd(), a.taskRun(), a.taskList(), a.taskShow(), a.taskEdit(), a.taskSubmit(), a.taskRetry(), a.taskRecheck(), a.taskAccept(), a.taskWaive(), a.taskCancel()),
		group("worker", "Look at workers, and stop, keep or reuse them",
			a.workerList(), a.workerShow(), a.workerRead(), a.workerScreen(), a.workerSend(), a.workerWait(),
			a.workerStop(), a.workerSettle(), a.workerRelease(), a.workerRetain(), a.workerReuse()),
		group("worktree", "Inspect, land and remove workers' trees", a.worktreeStatus(), a.worktreePromote(), a.worktreePrune(), a.worktreeRestore()),
		group("hub", "The project's background process", a.hubStatus(), a.hubStop(), a.hubServe(), a.hubStandby()),
		group("request", "What became of a command", a.requestShow()),
	)
	root.AddCommand(a.builtInSeats()...)
	return root
}

func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	// Without a RunE of its own, cobra would answer a mistyped command with help and exit 0.
	cmd := &cobra.Command{Use: name, Short: summary, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// command makes the command for an operation, which gives it its summary and, if it changes something, --request-id.
func (a *app) command(op *api.Info, use, example string, args cobra.PositionalArgs, run func(context.Context, []string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: op.Summary, Example: "  " + example, Args: args,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := op.Permit(a.role()); err != nil { // before any input is read
				return err
			}
			return run(cmd.Context(), args)
		},
	}
	if op.Effect >= api.Changes {
		cmd.Flags().StringVar(&a.requestID, "request-id", "", "act only once for this `ID`, however often the command is repeated")
	}
	return cmd
}

func (a *app) role() api.Role { return client.Lowered(api.Operator, a.env) }

// call runs an operation under the user's request id.
func call[Req, Res any](ctx context.Context, a *app, op api.Op[Req, Res], req Req) (Res, error) {
	return client.Call(ctx, a.client(), op, a.requestID, req)
}

// show runs an operation and prints its result, as JSON or for a human.
func show[Req, Res any](ctx context.Context, a *app, op api.Op[Req, Res], req Req, human func(Res)) error {
	res, err := call(ctx, a, op, req)
	if err != nil {
		return err
	}
	return a.finish(res, api.Failure(res), func() { human(res) })
}

// finish prints a result. If the work behind it failed, that decides the exit status,
// and the JSON holds both.
func (a *app) finish(result any, failure *fault.Error, human func()) error {
	if !a.json {
		human()
		if failure != nil {
			return failure
		}
		return nil
	}
	data, err := json.Marshal(result)
	if err != nil || failure == nil {
		return errors.Join(err, a.out.json(json.RawMessage(data)))
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	if fields["error"], err = json.Marshal(failure); err != nil {
		return err
	}
	return errors.Join(told{failure}, a.out.json(fields))
}

// told is a failure that has been printed.
type told struct{ error }

func (t told) Unwrap() error { return t.error }

// Main runs a command line, and returns its exit status.
func Main(args []string) int {
	a := newApp()
	root := a.root()
	root.SetArgs(args)
	if _, _, unknown := root.Find(args); unknown != nil {
		a.addUsersAgents(root)
	}
	cmd, err := root.ExecuteC()
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	if !a.began {
		a.json = slices.Contains(args, "--json")
		err = fault.New(fault.Usage, "%v", err).Then("see `%s --help`", cmd.CommandPath())
	}
	failure := fault.From(err)
	if _, printed := errors.AsType[told](err); !printed {
		a.fail(failure)
	}
	return failure.Code.Exit()
}

func (a *app) fail(failure *fault.Error) {
	if a.json {
		_ = a.out.json(struct {
			Error *fault.Error `json:"error"`
		}{failure})
		return
	}
	a.err.block("", failure.Message)
	if failure.Next != "" {
		a.err.printf("%s %s\n", paint(dim, "Next:"), failure.Next)
	}
}

// texts replaces an argument that is "-" with standard input.
func (a *app) texts(values ...*string) error {
	for _, value := range values {
		if *value == "-" {
			if a.readStdin {
				return fault.New(fault.Usage, "more than one argument is -, and standard input can be read only once").Then("pass the others as text")
			}
			a.readStdin = true
			data, err := io.ReadAll(io.LimitReader(os.Stdin, plan.MaxBytes+1))
			if err != nil {
				return err
			}
			*value = string(data)
		}
		if len(*value) > plan.MaxBytes {
			return fault.New(fault.Usage, "the text is longer than the limit of %d MiB", plan.MaxBytes>>20).Then("commit it as a file, and name that")
		}
		if !utf8.ValidString(*value) {
			return fault.New(fault.Usage, "the text is not valid UTF-8").Then("convert it, for example with iconv")
		}
	}
	return nil
}
