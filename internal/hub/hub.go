// Package hub is the one process that writes a project's state. It wires the
// capabilities together, decides each caller's role, and exits when idle.
package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"orch/internal/api"
	"orch/internal/breaker"
	"orch/internal/config"
	"orch/internal/fault"
	"orch/internal/gateway"
	"orch/internal/glance"
	"orch/internal/keeper"
	"orch/internal/ledger"
	"orch/internal/mail"
	"orch/internal/mandate"
	"orch/internal/notify"
	"orch/internal/proc"
	"orch/internal/project"
	"orch/internal/promote"
	"orch/internal/radar"
	"orch/internal/remote"
	"orch/internal/sandbox"
	"orch/internal/schedule"
	"orch/internal/seat"
	"orch/internal/store"
	"orch/internal/upstream"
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
	radar     *radar.Radar
	eye       glance.Eye
	notifier  *notify.Notifier
	seats     *seat.Registry
	ledger    ledger.Ledger
	gateway   *gateway.Gateway
	standby   *standby
	handlers  map[string]handler
	requests  requests

	ready chan struct{} // closed once it has recovered
	life  context.Context
	stop  context.CancelFunc

	mu      sync.Mutex
	callers int
	idle    *time.Timer
}

// Serve is a hub's whole life. It writes a project.Started to started, and closes it.
// The caller must exit when it returns, which is what ends the connections.
func Serve(ctx context.Context, p project.Project, started io.WriteCloser) error {
	proc.Brand("") // it may have been started by a keeper, and is none of that one's processes
	h := &hub{ready: make(chan struct{})}
	h.life, h.stop = context.WithCancel(ctx)
	defer h.stop()

	lock, err := takeOver(ctx, p)
	var listener *net.UnixListener
	if lock != nil {
		defer lock.Release()
		listener, err = h.open(p, lock.Crashed)
	}
	var outcome project.Started
	if err != nil {
		outcome.Error = fault.From(err)
	}
	_ = json.NewEncoder(started).Encode(outcome) // whoever asked may have gone
	started.Close()
	if listener == nil {
		return err
	}

	var loops sync.WaitGroup
	loops.Go(h.scheduler.Start(h.life))
	loops.Go(func() { h.promoter.Serve(h.life) })
	loops.Go(func() { h.standby.serve(h.life) })
	loops.Go(func() { h.radar.Serve(h.life) })
	loops.Go(func() { h.notifier.Serve(h.life) })
	loops.Go(h.forget)
	loops.Go(h.tidy)
	loops.Go(func() { h.workers.Tend(h.life) })
	loops.Go(func() { h.scheduler.Verifier.Recover(h.life) })
	h.mu.Lock()
	h.idle = time.AfterFunc(idleTime, h.stopIfIdle)
	h.mu.Unlock()
	close(h.ready)
	go h.accept(listener)

	<-h.life.Done()
	listener.Close()
	loops.Wait()
	h.gateway.Close()
	h.requests.drain()
	if digest, err := h.eye.Digest(ctx, api.Caller{}, api.DigestRequest{Peek: true}); err == nil {
		_ = h.home.Enrol(digest.Quiet())
	}
	return h.db.Close()
}

// takeOver returns the hub's lock, or nothing if another hub turns out to be serving. One that holds the lock
// and cannot be reached is asked to end: its socket has been removed, or the repository has been moved.
func takeOver(ctx context.Context, p project.Project) (lock *project.Held, err error) {
	for range 240 {
		if lock, err = p.HubLock().Take(ctx, 250*time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
			return lock, err
		}
		if conn, _, err := p.Dial(); err == nil {
			return nil, conn.Close()
		}
		p.HubLock().Holder().Signal(syscall.SIGTERM)
	}
	return nil, fault.New(fault.Unknown, "an earlier hub neither answers nor ends: %v", err).Then("kill that process; workers go on meanwhile")
}

func (h *hub) open(p project.Project, crashed bool) (_ *net.UnixListener, err error) {
	var movedFrom string
	if h.home, movedFrom, err = p.MakeHome(os.Environ()); err != nil {
		return nil, err
	}
	if h.db, err = store.Open(filepath.Join(p.Dir(), "orch.db"), filepath.Join(h.home.Runtime, "env")); err != nil {
		return nil, err
	}
	h.key = rand.Text()
	if err := errors.Join(project.WriteFile(h.home.KeyFile(), []byte(h.key)), h.home.KeepBinary(), h.home.Enrol(false)); err != nil {
		return nil, err
	}

	h.db.OnLost = h.stop // the next command starts a hub where the repository is now
	h.db.OnMove = func(tx *store.Tx, t work.Task, from work.State) error {
		return errors.Join(mail.TaskMoved(tx, t, from), breaker.TaskMoved(tx, t, from), schedule.TaskMoved(tx, t, from))
	}
	h.db.OnUsed = mandate.Charge
	h.gateway = &gateway.Gateway{DB: h.db, Pool: &upstream.Pool{Env: os.Environ()}}
	h.seats = &seat.Registry{DB: h.db, Home: h.home}
	h.ledger = ledger.Ledger{DB: h.db, Project: p}
	h.launcher = &keeper.Launcher{Key: h.key, Sandbox: sandboxReader()}
	places := &remote.Places{DB: h.db, Home: h.home}
	verifier := &verify.Verifier{DB: h.db, Home: h.home, Launcher: h.launcher, Places: places}
	h.workers = &worker.Pool{DB: h.db, Home: h.home, Launcher: h.launcher, Places: places, Seated: h.seats.Alive, Serve: h.serveWorker, Meter: h.meter}
	h.scheduler = &schedule.Scheduler{DB: h.db, Project: p, Workers: h.workers, Seats: h.seats, Verifier: verifier, Mandates: mandate.Office{DB: h.db, Project: p}}
	h.seats.Regrant = h.scheduler.Regrant
	h.promoter = promote.New(h.db, p, verifier)
	h.radar = &radar.Radar{DB: h.db, Home: h.home, Launcher: h.launcher, FarLink: h.workers.FarLink}
	h.eye = glance.Eye{DB: h.db, Home: h.home, Workers: h.workers, Seated: h.seats.Alive}
	h.notifier = &notify.Notifier{Eye: h.eye, Env: os.Environ()}
	h.standby = &standby{db: h.db, home: h.home}
	h.route()

	if err := h.recover(movedFrom); err != nil {
		return nil, err
	}
	if crashed {
		if err := h.workers.DistrustSpares(); err != nil {
			log.Printf("cannot discard the spare trees: %v", err)
		}
	}
	h.standby.review(false)
	return project.Listen(h.home.Socket())
}

// recover finishes or rolls back whatever the last hub left open. Each step is safe to repeat.
func (h *hub) recover(movedFrom string) error {
	alone := h.standby.survived()
	workers, err := h.workers.Recover()
	if err := errors.Join(err, h.seats.Recover(), mandate.Recover(h.db), h.radar.Recover()); err != nil {
		return err
	}
	if movedFrom != "" {
		move := project.Move{From: movedFrom, To: h.home.CommonDir}
		err := h.db.Write(func(tx *store.Tx) error { return tx.RewriteCheckouts(move.Rewrite) })
		if err := cmp.Or(err, h.workers.Follow(h.life, move)); err != nil {
			return err
		}
		if err := h.home.Record(); err != nil {
			return err
		}
	}
	h.home.Project().Repo(nil).ClearLocks()
	if err := h.promoter.Recover(context.WithoutCancel(h.life)); err != nil {
		return err
	}
	if pending, err := store.Read(h.db, schedule.Pending); err != nil || !pending || workers.Keepers || alone && !workers.Lost {
		return err
	}
	return h.scheduler.AfterReboot()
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
	pending, _ := store.Read(h.db, schedule.Pending)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.callers == 0 && !pending && !h.gateway.Busy() && !h.notifier.Busy() {
		h.stop()
	}
	h.idle.Reset(idleTime)
}

// sandboxReader gives a user's sandbox settings. Work must be saved even while their configuration cannot be read,
// so then it gives the defaults, and still hides what was last hidden.
func sandboxReader() func(proc.Env) sandbox.Settings {
	var hidden atomic.Pointer[[]string]
	hidden.Store(&[]string{})
	return func(env proc.Env) sandbox.Settings {
		user, err := config.ReadUser(env)
		if err != nil {
			return sandbox.Settings{Hide: *hidden.Load()}
		}
		hidden.Store(&user.Sandbox.Hide)
		return user.Sandbox
	}
}
