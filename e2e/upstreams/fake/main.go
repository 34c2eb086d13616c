// Command fake is the MCP server that package upstreams describes. It writes the protocol
// itself, because it must be able to break it.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

var (
	logPath  = flag.String("log", os.DevNull, "the file that gets a line for each call")
	overHTTP = flag.Bool("http", false, "serve on loopback, and print the URL")
	streams  = flag.Bool("sse", false, "answer every HTTP request with a stream of events")
	stubborn = flag.Bool("stubborn", false, "ignore SIGINT, SIGTERM and the end of stdin")
	token    = os.Getenv("FAKE_TOKEN")
	calls    *os.File
	sessions sync.Map
)

func main() {
	flag.Parse()
	var err error
	if calls, err = os.OpenFile(*logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		log.Fatal(err)
	}
	if *overHTTP {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("http://%s/mcp\n", listener.Addr())
		log.Fatal(http.Serve(listener, http.HandlerFunc(serveHTTP)))
	}
	if *stubborn {
		signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)
		defer time.Sleep(time.Minute)
	}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		if m := receive(lines.Bytes()); m.isRequest() {
			go m.answer(func(line string) { fmt.Println(line) })
		}
	}
}

func serveHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+token {
		http.Error(w, "bad token", http.StatusUnauthorized)
		return
	}
	if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	if id := r.Header.Get("Mcp-Session-Id"); id != "" {
		if _, ok := sessions.Load(id); !ok {
			http.NotFound(w, r)
			return
		}
	}
	body, _ := io.ReadAll(r.Body)
	m := receive(body)
	if m.Method == "initialize" {
		id := fmt.Sprint(time.Now().UnixNano())
		sessions.Store(id, true)
		w.Header().Set("Mcp-Session-Id", id)
	}
	switch {
	case !m.isRequest():
		w.WriteHeader(http.StatusAccepted)
	case *streams || m.Params.Name == "grow" || m.Params.Name == "ask": // these send more than an answer
		w.Header().Set("Content-Type", "text/event-stream")
		m.answer(func(line string) {
			fmt.Fprintf(w, "event: message\ndata: %s\n\n", line)
			w.(http.Flusher).Flush()
		})
	default:
		w.Header().Set("Content-Type", "application/json")
		m.answer(func(line string) { fmt.Fprint(w, line) })
	}
}

type message struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name, Cursor string
		Arguments    json.RawMessage
	}
	arguments arguments
}

func (m message) isRequest() bool { return m.ID != nil && m.Method != "" }

// receive logs a call before anything else can happen.
func receive(data []byte) (m message) {
	_ = json.Unmarshal(data, &m)
	switch m.Method {
	case "tools/call":
		_ = json.Unmarshal(m.Params.Arguments, &m.arguments)
		fmt.Fprintln(calls, m.Params.Name, m.arguments.ID)
	case "":
		responses <- string(data)
	}
	return m
}
