package api

import (
	"orch/internal/git"
	"orch/internal/keeper"
	"orch/internal/transcript"
	"orch/internal/work"
)

// Operations on Runs.
var (
	RunPlan = define[PlanRequest, Begun](Info{
		Name: "run_plan", Roles: leaders, Effect: Starts,
		Summary: "Run a plan to the end, and promote what passes",
		Tools:   chair("Start the tasks of a plan file (YAML or JSON: tasks with key, spec, needs, acceptance_criteria, checks). orch promotes each that passes.", "plan", "unattended"),
	})
	LoadPlan = define[PlanRequest, Begun](Info{
		Name: "plan_load", Roles: leaders, Effect: Spawns,
		Summary: "Create a plan's Run and its tasks, starting none",
	})
	Resume = define[ResumeRequest, Begun](Info{
		Name: "run_resume", Roles: operator, Effect: Starts,
		Summary: "Follow a Run to its end, restarting what was interrupted",
	})
	Pause = define[Selection, Tasks](Info{
		Name: "run_pause", Roles: leaders, Effect: Changes, Stepwise: true,
		Summary: "Stop a Run's workers and keep their work, as Ctrl-C does",
	})
	CancelRun = define[RunRef, Tasks](Info{
		Name: "run_cancel", Roles: leaders, Effect: Changes,
		Summary: "Cancel all of a Run that has not ended, keeping its work",
	})
	Describe = define[RunRef, Description](Info{
		Name: "run_describe", Roles: leaders, Effect: Inspects,
		Summary: "Write a Run up for a pull request, and say how to open one",
	})
	ListRuns = define[None, Runs](Info{
		Name: "run_list", Roles: leaders,
		Summary: "List the Runs",
	})
	Follow = define[FollowRequest, Progress](Info{
		Name: "run_follow", Roles: leaders,
		Summary: "Wait for a Run's next events, or for its work to come to rest",
	})
	GetStatus = define[RunRef, Status](Info{
		Name: "status", Roles: anyone,
		Summary: "Show the tasks and workers of every open Run, and of the latest",
	})
	GetOverview = define[OverviewRequest, Overview](Info{
		Name: "overview", Roles: leaders,
		Summary: "Say briefly where a Run stands, and what to do next",
		Tools:   []Tool{{For: Chair, Name: "status", Hide: []string{"run"}, Text: "Say where things stand: tasks, workers, open questions, unread mail, and what to do next."}},
	})
	ListEvents = define[EventsRequest, Progress](Info{
		Name: "events", Roles: leaders,
		Summary: "Print what has happened, in order",
	})
)

// Operations on tasks.
var (
	Dispatch = define[TaskRequest, Dispatched](Info{
		Name: "dispatch_worker", Roles: leaders, Effect: Starts,
		Summary: "Give one task to one worker; its work is checked but not promoted",
		Tools:   chair("Start a worker on one task, in its own git worktree, and return at once.", "run", "check_timeout", "allow_empty", "base", "allow_commands"),
	})
	AddTask = define[TaskRequest, Dispatched](Info{
		Name: "task_add", Roles: leaders, Effect: Spawns,
		Summary: "Add a task without starting it",
		Tools: []Tool{{
			For: Chair, Bare: true, Hide: []string{"run", "check_timeout", "allow_empty", "base", "allow_commands", "worker", "force"},
			Text: "Add a task as dispatch_worker does, but start it later with task_run.",
		}},
	})
	RunTasks = define[StartRequest, Begun](Info{
		Name: "task_run", Roles: leaders, Effect: Starts,
		Summary: "Start tasks, each as soon as what it needs is promoted",
		Tools:   chair("Start added or interrupted tasks.", "run"),
	})
	ListTasks = define[RunRef, Tasks](Info{
		Name: "task_list", Roles: anyone,
		Summary: "List a Run's tasks",
	})
	ShowTask = define[ShowRequest, TaskDetail](Info{
		Name: "task_show", Roles: anyone,
		Summary: "Show a task with its attempts, reports and check output",
		Tools:   chair("Show a task's last report, verdict and check output.", "run"),
	})
	EditTask = define[EditRequest, work.Task](Info{
		Name: "task_edit", Roles: leaders, Effect: Spawns,
		Summary: "Change a task; a worker that has it is told, and spends no attempt",
		Tools:   []Tool{{For: Chair, Bare: true, Hide: []string{"run"}, Text: "Change a task. Each field that you give replaces the old one. Its worker is told, and goes on."}},
	})
	WaiveCheck = define[WaiveRequest, Begun](Info{
		Name: "task_waive", Roles: operator, Effect: Changes,
		Summary: "Let one task land without passing one check; the reason shows in its verdict",
	})
	RetryTask = define[RetryRequest, Begun](Info{
		Name: "task_retry", Roles: leaders, Effect: Starts,
		Summary: "Give a task that has ended, however it did, one more attempt, on the same worker",
		Tools:   chair("Send a task that has ended back to its worker for one more attempt.", "run"),
	})
	RecheckTask = define[TaskRef, Begun](Info{
		Name: "task_recheck", Roles: leaders, Effect: Spawns,
		Summary: "Run the checks again on a failed task's reported work, with no agent",
	})
	AcceptTask = define[AcceptRequest, work.Task](Info{
		Name: "task_accept", Roles: leaders, Effect: Changes,
		Summary: "Accept work that failed only on criteria that have no check, or record your review of accepted work",
		Tools:   chair("Accept work that failed only on criteria that have no check. It cannot waive a check.", "run"),
	})
	CancelTask = define[TaskRef, work.Task](Info{
		Name: "task_cancel", Roles: leaders, Effect: Changes,
		Summary: "Cancel a task, stopping its worker and keeping its work",
		Tools:   chair("Cancel a task and stop its worker. Its work is kept.", "run"),
	})
	Report = define[work.Report, Reported](Info{
		Name: "verify_report", Roles: workers, Effect: Changes,
		Summary: "Report on your task, once; orch commits your work and checks it",
		Tools: []Tool{{For: Worker, Text: "Report that your task is finished. Call it once for each attempt, after your last edit, then end your turn. " +
			"orch commits your worktree and runs the checks itself, so claim only what is true."}},
	})
)

// Operations on workers and their trees.
var (
	ListWorkers = define[WorkersRequest, Workers](Info{
		Name: "worker_list", Roles: leaders,
		Summary: "List the workers",
	})
	ShowWorker = define[SessionRef, WorkerDetail](Info{
		Name: "worker_show", Roles: leaders,
		Summary: "Show a worker",
	})
	ReadWorker = define[ReadRequest, transcript.Page](Info{
		Name: "worker_read", Roles: leaders,
		Summary: "Print a worker's transcript",
		Tools:   chair("Read a worker's transcript. Pass next as cursor to go on. Long entries are cut unless limit is 1."),
	})
	StopWorker = define[SessionRef, WorkerDetail](Info{
		Name: "worker_stop", Roles: leaders, Effect: Changes, Stepwise: true,
		Summary: "Stop a worker and all its processes, keeping its work",
	})
	SettleWorker = define[SettleRequest, Settled](Info{
		Name: "worker_settle", Roles: leaders, Effect: Changes, Stepwise: true,
		Summary: "Close the books on a worker that is proved dead; this is audited, and keeps its files",
	})
	ReleaseWorker = define[SessionRef, Pruning](Info{
		Name: "worker_release", Roles: leaders, Effect: Changes, Stepwise: true,
		Summary: "Be done with a worker; its tree goes if all its work has landed",
		Tools:   chair("Be done with a worker. Its tree goes if all its work has landed."),
	})
	RetainWorker = define[SessionRef, Pruning](Info{
		Name: "worker_retain", Roles: leaders, Effect: Changes,
		Summary: "Keep a worker's tree from any prune, until it is released",
		Tools:   chair("Keep a worker's tree from any clean-up."),
	})
	Diff = define[DiffRequest, git.Patch](Info{
		Name: "diff", Roles: leaders, Effect: Inspects,
		Summary: "Show a worker's changes, uncommitted ones too; once accepted, those that would land",
		Tools:   chair("Show a worker's changes. If there is a next, pass it as cursor for more.", "limit", "task"),
	})
	Check = define[CheckRequest, Checked](Info{
		Name: "check", Roles: leaders, Effect: Inspects, Ordered: true,
		Summary: "Run set-up and the checks as a verdict will: on your HEAD, or on a worker's work as it stands",
	})
	Locate = define[SessionRef, keeper.Spec](Info{
		Name: "worker_locate", Roles: leaders, Effect: Inspects,
		Summary: "Run a command in a worker's tree, with its variables and its sandbox",
	})
	SurveyTrees = define[None, Trees](Info{
		Name: "worktree_status", Roles: leaders, Effect: Inspects,
		Summary: "Show how each worker's tree stands against its target",
	})
	Promote = define[PromoteRequest, Promotions](Info{
		Name: "worktree_promote", Roles: leaders, Effect: Changes, Stepwise: true,
		Summary: "Land accepted work on its target, if the merged tree passes its checks",
		Tools:   chair("Land accepted work on its target branch, if the merged tree passes the checks. Never pushes."),
	})
	Prune = define[PruneRequest, Prunings](Info{
		Name: "worktree_prune", Roles: leaders, Effect: Changes, Stepwise: true,
		Summary: "Remove the trees and branches whose work has landed",
	})
	Restore = define[SessionRef, Restored](Info{
		Name: "worktree_restore", Roles: leaders, Effect: Changes, Stepwise: true,
		Summary: "Bring back a worker's branch and tree, with its uncommitted files",
	})
)

// Operations on the hub.
var (
	HubStatus = define[None, Hub](Info{
		Name: "hub_status", Roles: anyone,
		Summary: "Say whether the hub is running, without starting it",
	})
	ShowReceipt = define[RequestRef, Receipt](Info{
		Name: "request_show", Roles: anyone,
		Summary: "Say whether a request is completed, pending or absent",
	})
	Examine = define[None, Findings](Info{
		Name: "examine", Roles: leaders, Effect: Inspects,
		Summary: "Find what faults have left behind",
	})
	StopHub = define[None, Hub](Info{
		Name: "hub_stop", Roles: operator, Effect: Changes,
		Summary: "Stop the hub; workers go on, and start it when they need it",
	})
)
