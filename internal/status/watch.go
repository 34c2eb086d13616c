package status

import (
	"context"

	"orch/internal/api"
	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/store"
	"orch/internal/terminal"
	"orch/internal/transcript"
)

// Watch returns once a worker has something that its watcher has not seen.
func (v Viewer) Watch(ctx context.Context, _ api.Caller, req api.AttachRequest) (api.Watched, error) {
	for {
		changed := v.DB.Changed(store.AnyEvent)
		news, err := store.Read(v.DB, func(r *store.Reader) (api.Watched, error) { return v.standing(r, req.Session) })
		if err != nil {
			return news, err
		}
		framed := req.Framed && news.Terminal
		if news.Next, news.Version = req.Cursor, req.Version; !framed {
			news.Page, err = transcript.Read(keeper.Transcript(v.Home, req.Session), req.Cursor, maxEntries)
		}
		if err != nil || news.Next != req.Cursor || news.Standing != req.Standing {
			return news, err
		}
		if view := v.awaitKeeper(ctx, req, framed, changed); view.Frame != nil {
			news.Frame, news.Version = view.Frame, view.Version
			return news, nil
		}
		if ctx.Err() != nil {
			return news, ctx.Err()
		}
	}
}

// awaitKeeper waits for a new screen, more of the transcript, or a change in the store.
func (v Viewer) awaitKeeper(ctx context.Context, req api.AttachRequest, framed bool, changed <-chan struct{}) (view terminal.View) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-changed:
			cancel()
		case <-ctx.Done():
		}
	}()
	switch link := v.Pool.Link(req.Session); {
	case link == nil:
	case framed:
		if view, _ = keeper.Look.Call(ctx, link.Peer, keeper.Looking{After: req.Version, Framed: true}); view.Frame != nil && view.Version != req.Version {
			return view
		}
	default:
		if link.Tail(ctx, req.Cursor) == nil {
			return view
		}
	}
	<-ctx.Done()
	return terminal.View{}
}

func (v Viewer) standing(r *store.Reader, session string) (news api.Watched, err error) {
	w, err := r.Worker(session)
	if err != nil {
		return news, err
	}
	t, err := r.Task(w.Task)
	if err != nil {
		return news, err
	}
	news.Standing = api.Standing{Task: t.State, Reason: t.Reason, Worker: w.State, Health: w.Health}
	news.Terminal, news.Step, news.Presence = t.Terminal, t.Next(), v.Pool.Watchers(session)
	open, err := mail.OpenQuestions(r, t.Run)
	for _, q := range open {
		if q.From == session && news.Ask == nil {
			news.Ask, news.Question = &q, q.ID
		}
	}
	return news, err
}
