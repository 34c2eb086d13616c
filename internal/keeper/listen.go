package keeper

import (
	"crypto/subtle"
	"io"
	"log"
	"net"
	"os"
	"syscall"
	"time"

	"orch/internal/project"
)

// listen makes the sockets of a worker's keeper, and makes them anew whenever its bell is rung.
func (k *keeper) listen() error {
	_ = os.Remove(k.spec.bell())
	if err := syscall.Mkfifo(k.spec.bell(), 0o600); err != nil {
		return err
	}
	bell, err := os.OpenFile(k.spec.bell(), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	go func() {
		for rings := make([]byte, 512); ; time.Sleep(10 * time.Millisecond) {
			if _, err := bell.Read(rings); err != nil {
				return
			}
			if err := k.makeSockets(); err != nil {
				log.Printf("the keeper of %s cannot listen: %v", k.spec.Tree, err)
			}
		}
	}()
	return k.makeSockets()
}

func (k *keeper) makeSockets() error {
	for path, serve := range map[string]func(*net.UnixConn){k.spec.controlSocket(): k.serveHub, k.spec.workerSocket(): k.serveWorker} {
		if err := k.makeSocket(path, serve); err != nil {
			return err
		}
	}
	return nil
}

func (k *keeper) makeSocket(path string, serve func(*net.UnixConn)) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if old := k.listeners[path]; old != nil {
		if _, err := os.Lstat(path); err == nil {
			return nil
		}
		old.Close()
	}
	l, err := project.Listen(path)
	if err != nil {
		return err
	}
	k.listeners[path] = l
	go func() {
		for conn, err := l.AcceptUnix(); err == nil; conn, err = l.AcceptUnix() {
			go serve(conn)
		}
	}()
	return nil
}

func (k *keeper) stopListening() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, l := range k.listeners {
		l.Close()
	}
}

// serveHub takes a link only from a caller that begins with the project's key. Most kernels let a sandboxed process reach the socket.
func (k *keeper) serveHub(conn *net.UnixConn) {
	k.mu.Lock()
	home := k.home
	k.mu.Unlock()
	key, err := os.ReadFile(home.KeyFile())
	given := make([]byte, len(key))
	if err == nil {
		_, err = io.ReadFull(conn, given)
	}
	if err != nil || len(key) == 0 || subtle.ConstantTimeCompare(given, key) != 1 {
		conn.Close()
		return
	}
	k.used.Store(true)
	k.attach(conn)
}

// Dial connects to a keeper's socket. If that has been removed, it rings the keeper's bell for a new one.
// The bell is a named pipe, which a sandboxed process can reach where a signal cannot, and which has a reader only while the keeper lives.
func Dial(socket, bell string) (*net.UnixConn, error) {
	for pause := 2 * time.Millisecond; pause < time.Second; pause *= 2 {
		if conn, err := project.Dial(socket); err == nil {
			return conn, nil
		}
		pipe, err := os.OpenFile(bell, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, ErrGone
		}
		_ = pipe.SetWriteDeadline(time.Now().Add(pause))
		_, _ = pipe.WriteString("\n")
		pipe.Close()
		time.Sleep(pause)
	}
	return nil, ErrSilent
}
