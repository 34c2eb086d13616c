package api

import (
	"orch/internal/fault"
	"orch/internal/transcript"
	"orch/internal/work"
)

// Operations on workers.
var (
	ListWorkers = define[WorkersRequest, Workers](Info{
		Name: "worker_list", Roles: leaders,
		Summary: "List the latest Run's workers, and all others that are not pruned",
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
)

// WorkersRequest picks the workers to list.
type WorkersRequest struct {
	Run  string `json:"run,omitempty"`
	Live bool   `json:"live,omitempty"`
	All  bool   `json:"all,omitempty"`  // also the pruned workers of earlier Runs
	Fast bool   `json:"fast,omitempty"` // from the store alone, with no look at any tree
}

// SessionRef names a worker.
type SessionRef struct {
	Session string `json:"session"`
}

// SettleRequest ends a worker for good.
type SettleRequest struct {
	Session string `json:"session"`
	Reason  string `json:"reason"`
	Force   bool   `json:"force,omitempty"`   // without proof of its death
	Destroy bool   `json:"destroy,omitempty"` // its tree too, once that is saved
}

// ReadRequest asks for a stretch of a transcript.
type ReadRequest struct {
	Session string `json:"session"`
	Cursor  int64  `json:"cursor,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

// Workers is a list of workers.
type Workers struct {
	Workers []WorkerDetail `json:"workers"`
}

// WorkerDetail is a worker, with its task and what it is doing.
type WorkerDetail struct {
	work.Worker
	Run       string      `json:"run"`
	Key       string      `json:"task"`
	TaskState work.State  `json:"task_state"`
	Agent     string      `json:"agent"`
	Terminal  bool        `json:"terminal_managed,omitempty"`
	Activity  string      `json:"activity,omitempty"`
	Signs     *work.Signs `json:"signs,omitempty"`

	Own work.Task `json:"-"`
}

// Settled is a worker whose books are closed.
type Settled struct {
	WorkerDetail
	Pruning *Pruning `json:"pruning,omitempty"`
}

func (s Settled) failure() *fault.Error {
	if s.Pruning == nil || s.Pruning.Removed {
		return nil
	}
	return fault.New(fault.Kept, "%s is settled, but its tree is kept: %s", s.Session, s.Pruning.Reason).Then("mend that, then `orch worktree prune --force %s`", s.Session)
}
