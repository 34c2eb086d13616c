package schedule

import (
	"context"

	"orch/internal/awake"
	"orch/internal/keeper"
	"orch/internal/mail"
	"orch/internal/mandate"
	"orch/internal/store"
	"orch/internal/work"
)

func (s *supervisor) queuedMail(session string) ([]keeper.Letter, error) {
	queued, err := store.Read(s.DB, func(r *store.Reader) ([]work.Message, error) { return mail.Queued(r, work.WorkerInbox(session)) })
	letters := make([]keeper.Letter, len(queued))
	for i, m := range queued {
		letters[i] = keeper.Letter{ID: m.ID, Text: m.ForAgent()}
	}
	return letters, err
}

// carryMail passes a worker's mail to its agent as it comes, until the turn ends.
// Whatever the agent has not taken by then stays queued, and opens the next turn.
func (s *supervisor) carryMail(ctx context.Context, link *keeper.Link, session string) {
	inbox := work.WorkerInbox(session)
	for {
		changed := mail.Changed(s.DB, inbox)
		letters, err := s.queuedMail(session)
		if err == nil && len(letters) > 0 {
			var last work.MessageID
			if last, err = keeper.Steer.Call(ctx, link.Peer, letters); err == nil {
				err = s.DB.Write(func(tx *store.Tx) error { return mail.Taken(tx, inbox, last) })
			}
			if err == nil {
				continue
			}
		}
		if err != nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// awaitMail reports whether an idle agent has mail to go on with. One that has asked a question is
// waiting, not stalled, so it gets until its timeout for the answer to come.
func (s *supervisor) awaitMail(ctx context.Context, job work.Job) (hasMail, timedOut bool, err error) {
	session := job.Task.Session
	timeout, cancel := awake.WithTimeout(context.Background(), job.Definition.Timeout)
	defer cancel()
	for {
		changed := mail.Changed(s.DB, work.WorkerInbox(session))
		asking, err := store.Read(s.DB, func(r *store.Reader) (_ bool, err error) {
			if hasMail, err = mail.Unseen(r, session); err != nil {
				return false, err
			}
			return waitsForPerson(r, job)
		})
		if err != nil || hasMail || !asking {
			return hasMail, false, err
		}
		select {
		case <-changed:
		case <-timeout.Done():
			return false, true, nil
		case <-ctx.Done():
			return false, false, ctx.Err()
		}
	}
}

// waitsForPerson reports whether a worker has asked a question, or made a call that someone is there to approve.
func waitsForPerson(r *store.Reader, job work.Job) (bool, error) {
	asking, err := mail.Asking(r, job.Task.Session)
	if err != nil || asking || job.Run.Unattended {
		return asking, err
	}
	return mandate.AwaitsApproval(r, job.Task.ID)
}
