package status

import (
	"context"

	"orch/internal/api"
	"orch/internal/fault"
	"orch/internal/store"
)

// Names lists the newest names of a kind that begin as given, each with a few words, for a shell to complete.
func (v Viewer) Names(_ context.Context, _ api.Caller, req api.NamesRequest) ([]api.Name, error) {
	var all string
	switch req.Kind {
	case api.SessionName:
		all = `SELECT session name, (SELECT state FROM task WHERE id = task) about, id age FROM worker`
	case api.TaskName:
		all = `SELECT key name, state || ': ' || title about, id age FROM task WHERE reviews = 0`
	case api.RunName:
		all = `SELECT id name, objective about, rowid age FROM run`
	case api.MandateName:
		all = `SELECT substr(id, 1, 8) name, state about, rowid age FROM mandate`
	case api.QuestionName:
		all = `SELECT 'm' || message name, session about, message age FROM question INDEXED BY question_open WHERE open`
	default:
		return nil, fault.New(fault.Usage, "there are no names of the kind %q", req.Kind)
	}
	return store.Read(v.DB, func(r *store.Reader) ([]api.Name, error) {
		return store.All(r, func(n *api.Name) []any { return []any{&n.Name, &n.About} },
			`SELECT name, about FROM (`+all+`) WHERE substr(name, 1, length(?1)) = ?1 ORDER BY age DESC LIMIT 200`, req.Prefix)
	})
}
