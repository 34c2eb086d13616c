package store

import "orch/internal/work"

// The conditions of the partial indexes. SQLite uses such an index only for a query that has its condition word for word.
const (
	// Unended tasks are all that may still move by themselves (task_open).
	Unended = `state IN ('waiting', 'ready', 'running', 'verifying', 'accepted')`
	// Active tasks have a supervisor (task_active).
	Active = `state IN ('running', 'verifying')`
	// Begun tasks have started and not ended (task_begun).
	Begun = `(state IN ('running', 'verifying', 'accepted') OR state = 'ready' AND (attempts > 0 OR NOT held))`
	// Resting tasks are Begun, and wait for someone (task_resting).
	Resting = `(state = 'accepted' AND NOT queued OR state = 'ready' AND held AND reason != '` + work.NotStarted + `')`
	// Live workers may have a process (worker_live).
	Live = `worker.state IN ('starting', 'working', 'reported')`
	// Unpruned workers may have a tree (worker_unpruned).
	Unpruned = `worker.state != 'pruned'`
)
