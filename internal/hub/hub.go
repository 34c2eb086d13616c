// Package hub is the one process that writes a project's state. It wires the
// capabilities together, decides each caller's role, and exits when idle.
package hub

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"orch/internal/fault"
	"orch/internal/keeper"
	"orch/internal/ledger"
	"orch/internal/mail"
	"orch/internal/project"
	"orch/internal/promote"
	"orch/internal/schedule"
	"orch/internal/seat"
	"orch/internal/store"
	"orch/internal/verify"
	"orch/internal/work"
	"orch/internal/worker"
)

// idleTime is how long a hub with no callers and no work stays.
const idleTime = 2 * time.Minute

type hub struct {
	home      project.Home
	key       string
	db        *store.DB
	launcher  *keeper.Launcher
	workers   *worker.Pool
	scheduler *schedule.Scheduler
	promoter  *promote.Promoter
	seats     *seat.Registry
	ledger    ledger.Ledger
	handlers  map[string]handler
	requests  requests

	life context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	callers int
	idle    *time.Timer
}

// Serve is a hub's whole life. It writes a project.Started to started, and closes it.
// The caller must exit when it returns, which is what ends the connections.
func Serve(ctx context.Context, p project.Project, started io.WriteCloser) error {
	h := &hub{}
	h.life, h.stop = context.WithCancel(ctx)
	defer h.stop()

	lock, err := project.Lock(ctx, filepath.Join(p.Dir(), "hub.lock"), 30*time.Second)
	var listener *net.UnixListener
	if err == nil {
		defer lock.Close()
		listener, err = h.open(p)
	}
	var outcome project.Started
	if err != nil {
		outcome.Error = fault.From(err)
	}
	_ = json.NewEncoder(started).Encode(outcome) // whoever asked may have gone
	started.Close()
	if err != nil {
		return err
	}

	var loops sync.WaitGroup
	loops.Go(func() { h.scheduler.Serve(h.life) })
	loops.Go(func() { h.promoter.Serve(h.life) })
	h.mu.Lock()
	h.idle = time.AfterFunc(idleTime, h.stopIfIdle)
	h.mu.Unlock()
	go h.accept(listener)

	<-h.life.Done()
	listener.Close()
	loops.Wait()
	h.requests.drain()
	return h.db.Close()
}

func (h *hub) open(p project.Project) (_ *net.UnixListener, err error) {
	if h.home, err = p.MakeHome(os.Environ()); err != nil {
		return nil, err
	}
	if h.db, err = store.Open(filepath.Join(p.Dir(), "orch.db"), filepath.Join(h.home.Runtime, "env")); err != nil {
		return nil, err
	}
	h.key = rand.Text()
	if err := errors.Join(project.WriteFile(h.home.KeyFile(), []byte(h.key)), linkBinary(h.home)); err != nil {
		return nil, err
	}

	h.db.OnMove = mail.TaskMoved
	h.seats = &seat.Registry{DB: h.db, Home: h.home}
	h.ledger = ledger.Ledger{DB: h.db, Project: p}
	h.launcher = &keeper.Launcher{}
	verifier := &verify.Verifier{DB: h.db, Home: h.home, Launcher: h.launcher}
	h.workers = &worker.Pool{DB: h.db, Home: h.home, Launcher: h.launcher, Seated: h.seats.Alive, Serve: h.serveWorker}
	h.scheduler = &schedule.Scheduler{DB: h.db, Project: p, Workers: h.workers, Seats: h.seats, Verifier: verifier}
	h.promoter = promote.New(h.db, p, verifier)
	h.route()

	if err := errors.Join(h.seats.Recover(), h.promoter.Recover(h.life), h.workers.Recover()); err != nil {
		return nil, err
	}
	return project.Listen(h.home.Socket())
}

// linkBinary makes this hub's own binary the orch that keepers and workers find.
func linkBinary(home project.Home) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if self, err = filepath.EvalSymlinks(self); err != nil {
		return err
	}
	link := filepath.Join(home.Runtime, "orch.new")
	_ = os.Remove(link)
	if err := os.Symlink(self, link); err != nil {
		return err
	}
	return os.Rename(link, home.Orch())
}

func (h *hub) accept(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, most likely
			time.Sleep(100 * time.Millisecond)
			continue
		}
		h.addCallers(1)
		go func() {
			defer h.addCallers(-1)
			h.serveConn(conn)
		}()
	}
}

func (h *hub) addCallers(n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.callers += n
	h.idle.Reset(idleTime)
}

func (h *hub) stopIfIdle() {
	queued, _ := store.Read(h.db, func(r *store.Reader) ([]work.Task, error) { return r.Tasks(`queued LIMIT 1`) })
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.callers == 0 && len(queued) == 0 && h.scheduler.Idle() {
		h.stop()
	}
	h.idle.Reset(idleTime)
}
