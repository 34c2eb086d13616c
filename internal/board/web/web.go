// Package web serves the board to a browser on this machine. It runs in the operator's own process, as one more client of the hub.
package web

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"time"

	"orch/internal/api"
	"orch/internal/board"
	"orch/internal/client"
	"orch/internal/fault"
	"orch/internal/work"
)

//go:embed assets
var assets embed.FS

// maxRequest is above the longest message that a worker can be sent.
const maxRequest = 256 << 10

// Server is one open board.
type Server struct {
	client   *client.Client
	run      string
	listener net.Listener
	door     door
}

// Listen takes a port on loopback, or with 0 any free one. run narrows the board to one Run.
func Listen(c *client.Client, run string, port uint16) (*Server, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fault.New(fault.Usage, "cannot serve the board: %v", err).Then("name another port with --port, or leave that out")
	}
	return &Server{client: c, run: run, listener: listener, door: door{tickets: map[[sha256.Size]byte]func(){}, secrets: map[[sha256.Size]byte]bool{}}}, nil
}

// Link returns an address that opens the board in one browser, and calls used when it has.
func (s *Server) Link(used func()) string {
	return "http://" + s.listener.Addr().String() + "/#" + s.door.newTicket(used)
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	files, _ := fs.Sub(assets, "assets")
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	mux.HandleFunc("POST /api/enter", s.enter)
	mux.Handle("POST /api/board", s.private(s.stream))
	route(s, mux, "task", task)
	route(s, mux, "watch", operation(api.Watch))
	route(s, mux, "course", operation(api.GetCourse))
	route(s, mux, "diff", func(ctx context.Context, c *client.Client, req api.DiffRequest) (board.Diff, error) {
		return board.ReadDiff(ctx, c, req.Session, req.Task)
	})
	route(s, mux, "act", func(ctx context.Context, c *client.Client, o board.Order) (string, error) {
		return board.Do(context.WithoutCancel(ctx), c, o) // closing the tab takes nothing back
	})

	server := &http.Server{Handler: guard(mux), ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) enter(w http.ResponseWriter, r *http.Request) {
	if secret, ok := s.door.exchange(bearer(r)); ok {
		answer(w, http.StatusOK, secret)
	} else {
		refuse(w)
	}
}

func (s *Server) private(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.door.admits(r) {
			next(w, r)
		} else {
			refuse(w)
		}
	}
}

func refuse(w http.ResponseWriter) {
	answer(w, http.StatusUnauthorized, fault.New(fault.Denied, "This link has been used, or is from an earlier board").Then("open the latest link that `orch board --web` has printed"))
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the browser may have gone
}

// detail is a task, with what its last verdict has to add.
type detail struct {
	api.TaskDetail
	Caveats []string `json:"caveats,omitempty"`
}

func task(ctx context.Context, c *client.Client, req api.ShowRequest) (d detail, err error) {
	d.TaskDetail, err = client.Call(ctx, c, api.ShowTask, "", req)
	if n := len(d.History); n > 0 && d.History[n-1].Verdict != nil {
		d.Caveats = d.History[n-1].Verdict.Caveats()
	}
	return d, err
}

func operation[Req, Res any](op api.Op[Req, Res]) func(context.Context, *client.Client, Req) (json.RawMessage, error) {
	return func(ctx context.Context, c *client.Client, req Req) (json.RawMessage, error) {
		return c.Do(ctx, op.Info, "", req)
	}
}

func route[Req, Res any](s *Server, mux *http.ServeMux, name string, fn func(context.Context, *client.Client, Req) (Res, error)) {
	mux.Handle("POST /api/"+name, s.private(func(w http.ResponseWriter, r *http.Request) {
		var req Req
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
		if err == nil {
			err = json.Unmarshal(body, &req)
		}
		if err != nil {
			answer(w, http.StatusBadRequest, fault.New(fault.Usage, "bad request: %v", err).Then("send less than %d KiB of JSON", maxRequest>>10))
		} else if res, err := fn(r.Context(), s.client, req); err != nil {
			answer(w, http.StatusConflict, fault.From(err))
		} else {
			answer(w, http.StatusOK, res)
		}
	}))
}

// stream sends each update as a line of JSON. Server-sent events would need the secret in the address or a cookie.
func (s *Server) stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	lines, flusher := json.NewEncoder(w), http.NewResponseController(w)
	send := func(line any) { _, _ = lines.Encode(line), flusher.Flush() } // if the browser has gone, the context ends
	send(struct {
		Acts   []board.Act  `json:"acts"`
		States []work.State `json:"states"`
	}{board.Acts, board.States})
	if err := board.Follow(r.Context(), s.client, s.run, func(u board.Update) { send(u) }); err != nil {
		send(board.Update{Problem: fault.From(err).Message})
	}
}
