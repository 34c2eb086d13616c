package api

import (
	"orch/internal/transcript"
	"orch/internal/work"
)

// Operations on Runs.
var (
	RunPlan = define[PlanRequest, Begun](Info{
		Name: "run_plan", Roles: operator, Effect: Spawns,
		Summary: "Run a plan to the end, and promote what passes",
	})
	LoadPlan = define[PlanRequest, Begun](Info{
		Name: "plan_load", Roles: leaders, Effect: Spawns,
		Summary: "Create a plan's Run and its tasks, starting none",
	})
	Resume = define[RunRef, Begun](Info{
		Name: "run_resume", Roles: operator, Effect: Spawns,
		Summary: "Follow a Run to its end, restarting what was interrupted",
	})
	Pause = define[Selection, Tasks](Info{
		Name: "run_pause", Roles: leaders, Effect: Changes,
		Summary: "Stop a Run's workers and keep their work, as Ctrl-C does",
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
		Name: "status", Roles: anyone, ToolFor: Chair,
		Summary: "Show a Run's tasks and workers",
		Tool:    "Show each task's state, reason and criteria.",
	})
	ListEvents = define[EventsRequest, Progress](Info{
		Name: "events", Roles: leaders,
		Summary: "Print what has happened, in order",
	})
)

// Operations on tasks.
var (
	Dispatch = define[TaskRequest, Dispatched](Info{
		Name: "dispatch_worker", Roles: leaders, Effect: Spawns, ToolFor: Chair,
		Summary: "Give one task to one worker; its work is checked but not promoted",
		Tool: "Start a worker on one task, in its own git worktree, and return at once. It sees only committed files " +
			"and what you write here. orch checks its work; once the task is accepted, land it with worktree_promote.",
	})
	AddTask = define[TaskRequest, Dispatched](Info{
		Name: "task_add", Roles: leaders, Effect: Spawns, ToolFor: Chair,
		Summary: "Add a task without starting it",
		Tool:    "Add a task as dispatch_worker does, but start it later with task_run.",
	})
	RunTasks = define[Selection, Begun](Info{
		Name: "task_run", Roles: leaders, Effect: Spawns, ToolFor: Chair,
		Summary: "Start tasks, each as soon as what it needs is promoted",
		Tool:    "Start added tasks. Each begins once the tasks it needs are promoted.",
	})
	ListTasks = define[RunRef, Tasks](Info{
		Name: "task_list", Roles: anyone,
		Summary: "List a Run's tasks",
	})
	ShowTask = define[TaskRef, TaskDetail](Info{
		Name: "task_show", Roles: anyone, ToolFor: Chair,
		Summary: "Show a task with its attempts, reports and check output",
		Tool:    "Show a task's attempts, reports and check output.",
	})
	RetryTask = define[RetryRequest, Begun](Info{
		Name: "task_retry", Roles: leaders, Effect: Spawns, ToolFor: Chair,
		Summary: "Give a failed, cancelled or accepted task one more attempt, on the same worker",
		Tool:    "Send a failed, cancelled or accepted task back to its worker for one more attempt.",
	})
	RecheckTask = define[RecheckRequest, Begun](Info{
		Name: "task_recheck", Roles: leaders, Effect: Spawns,
		Summary: "Run the checks again on a failed task's reported work, with no agent",
	})
	CancelTask = define[TaskRef, work.Task](Info{
		Name: "task_cancel", Roles: leaders, Effect: Changes, ToolFor: Chair,
		Summary: "Cancel a task, stopping its worker and keeping its work",
		Tool:    "Cancel a task and stop its worker. Its work is kept.",
	})
	Report = define[work.Report, Reported](Info{
		Name: "verify_report", Roles: workers, Effect: Changes, ToolFor: Worker,
		Summary: "Report on your task, once; orch commits your work and checks it",
		Tool: "Report that your task is finished. Call it once for each attempt, after your last edit, then end your turn. " +
			"orch commits your worktree and runs the checks itself, so claim only what is true.",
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
		Name: "worker_read", Roles: leaders, ToolFor: Chair,
		Summary: "Print a worker's transcript",
		Tool:    "Read a worker's transcript. Pass next back as cursor to go on.",
	})
	StopWorker = define[SessionRef, WorkerDetail](Info{
		Name: "worker_stop", Roles: leaders, Effect: Changes,
		Summary: "Stop a worker and all its processes, keeping its work",
	})
	SurveyTrees = define[SurveyRequest, Trees](Info{
		Name: "worktree_status", Roles: leaders,
		Summary: "Show how each worker's tree stands against its target",
	})
	Promote = define[PromoteRequest, Promotions](Info{
		Name: "worktree_promote", Roles: leaders, Effect: Changes, ToolFor: Chair,
		Summary: "Land accepted work on its target, if the merged tree passes its checks",
		Tool:    "Land accepted work on its target branch, if the merged tree passes the checks. A conflict changes nothing. Never pushes.",
	})
	Prune = define[PruneRequest, Prunings](Info{
		Name: "worktree_prune", Roles: leaders, Effect: Changes,
		Summary: "Remove the trees and branches whose work has landed",
	})
)

// Operations on the hub.
var (
	HubStatus = define[None, Hub](Info{
		Name: "hub_status", Roles: anyone,
		Summary: "Say whether the hub is running, without starting it",
	})
	StopHub = define[None, Hub](Info{
		Name: "hub_stop", Roles: operator, Effect: Changes,
		Summary: "Stop the hub; workers go on, and start it when they need it",
	})
)
