// Package cli is the command line. Each command parses, calls an operation, and prints.
package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"orch/internal/api"
	"orch/internal/client"
	"orch/internal/console"
	"orch/internal/fault"
	"orch/internal/follow"
	"orch/internal/plan"
	"orch/internal/proc"
	"orch/internal/sit"
)

// app is one invocation.
type app struct {
	env      proc.Env
	out, err *console.Screen
	client   func() *client.Client

	dir       string
	json      bool
	requestID string
	dry       bool

	following follow.Follower // as far as flags describe it
	outDir    string
	tmux      bool

	began     bool // the arguments were parsed, and the command is running
	readStdin bool
}

func newApp() *app {
	a := &app{env: os.Environ(), out: console.New(os.Stdout), err: console.New(os.Stderr)}
	a.client = sync.OnceValue(func() *client.Client { return client.New(context.Background(), a.dir, a.env, api.Operator) })
	return a
}

// root returns the commands that a line which begins with first may need.
func (a *app) root(first string) *cobra.Command {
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
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
			a.began, a.following.Patient = true, cmd.Flags().Changed("patience")
		},
	}
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", ".", "run as if started in `DIR`")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object")
	// Building all the commands would take a tenth of the time of these, which scripts and orch itself run most.
	if build := map[string]func() *cobra.Command{
		"status": a.status, "msg": a.msg, "inbox": a.inbox, "report": a.report, "heartbeat": a.heartbeat, "dispatch": a.dispatch, "keeper": a.keeper,
	}[first]; build != nil {
		root.AddCommand(build())
	} else {
		a.addAll(root)
	}
	return root
}

func (a *app) addAll(root *cobra.Command) {
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	section("Begin", a.demo(), a.initProject(), a.check(), a.doctor())
	section("Open an agent as the Chair", append(a.builtInSeats(), a.seat(), a.guide())...)
	section("Give work", a.run(), a.resume(), a.dispatch(),
		group("plan", "Check or load a plan", a.planCheck(), a.planLoad()),
		group("task", "Work with tasks one at a time",
			a.taskAdd(), a.taskRun(), a.taskList(), a.taskShow(), a.taskEdit(), a.taskSubmit(), a.taskRetry(), a.taskRecheck(), a.taskAccept(), a.taskWaive(), a.taskCancel()),
		group("runs", "Work with whole Runs", a.runsList(), a.runsPause(), a.runsCancel(), a.runsDescribe()))
	section("Watch it", a.board(), a.status(), a.events(), a.attach(),
		group("worker", "Look at workers, and stop, keep or reuse them",
			a.workerList(), a.workerShow(), a.workerRead(), a.workerScreen(), a.workerSend(), a.workerWait(),
			a.workerStop(), a.workerSettle(), a.workerRelease(), a.workerRetain(), a.workerReuse()))
	section("Talk", a.inbox(), a.reply(), a.msg(), a.dismiss(),
		group("ledger", "The project's open points and decisions", a.ledgerAdd(), a.ledgerResolve(), a.ledgerList(), a.ledgerCheck()))
	section("Review and land", a.diff(), a.exec(), a.undo(),
		group("worktree", "Inspect, land and remove workers' trees", a.worktreeStatus(), a.worktreePromote(), a.worktreePrune(), a.worktreeRestore()))
	section("Limit and measure", a.mandates(), a.tools(), a.hosts(), a.trials())
	section("For a worker", a.ask(), a.report(), a.heartbeat(), a.escalate())
	root.AddCommand(a.mcp(), a.keeper(), a.place(), a.schema(),
		group("hub", "The project's background process", a.hubStatus(), a.hubStop(), a.hubServe(), a.hubStandby()),
		group("request", "What became of a command", a.requestShow()))
}

// Commands returns every command, for writing about them.
func Commands() *cobra.Command { return newApp().root("") }

func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	// Without a RunE of its own, cobra would answer a mistyped command with help and exit 0.
	cmd := &cobra.Command{Use: name, Short: summary, Example: commands[0].Example, Args: cobra.NoArgs, RunE: showHelp}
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
		return errors.Join(err, a.out.JSON(json.RawMessage(data)))
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	if fields["error"], err = json.Marshal(failure); err != nil {
		return err
	}
	return errors.Join(told{failure}, a.out.JSON(fields))
}

// told is a failure that has been printed.
type told struct{ error }

func (t told) Unwrap() error { return t.error }

// Main runs a command line, and returns its exit status.
func Main(args []string) int {
	a := newApp()
	if len(args) > 0 && args[0] == "help" { // cobra's own exits 0 for a command that does not exist
		args = slices.Concat(args[1:], []string{"--help"})
	}
	first := cmp.Or(args...)
	root := a.root(first)
	switch {
	case first == "completion":
		explainCompletion(root)
	case strings.HasPrefix(first, cobra.ShellCompRequestCmd):
		a.addCompletions(root)
	}
	root.SetArgs(args)
	if _, _, unknown := root.Find(args); unknown != nil {
		a.addUsersAgents(root)
	}
	cmd, err := root.ExecuteC()
	if status, ok := errors.AsType[sit.ExitStatus](err); ok || err == nil {
		return int(status)
	}
	if !a.began {
		err = explainUsage(cmd, args, err)
		a.json = slices.Contains(args, "--json")
	}
	failure := fault.From(err)
	if _, printed := errors.AsType[told](err); !printed {
		a.fail(failure)
	}
	return failure.Code.Exit()
}

func (a *app) fail(failure *fault.Error) {
	if a.json {
		_ = a.out.JSON(struct {
			Error *fault.Error `json:"error"`
		}{failure})
		return
	}
	a.err.Block("", failure.Message)
	if failure.Next != "" {
		a.err.Printf("%s %s\n", console.Dim.Paint("Next:"), failure.Next)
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

// absolute resolves a path that the user typed.
func (a *app) absolute(path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(a.dir, path)
	}
	return filepath.Abs(path)
}
