package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	pageSize = 8
	schema   = `{"type":"object","properties":{"id":{"type":"string"}},"additionalProperties":true}`
)

var (
	mu        sync.Mutex
	tools     = strings.Fields("write write_many read reject hold die garble echo credential big grow ask forget pid odd.name-1")
	responses = make(chan string, 16) // from the client
)

type arguments struct {
	ID, Until, Name, Method string
	Items                   []json.RawMessage
	RPC, Effect             bool
	Size                    int
}

func quote(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func (m message) answer(send func(line string)) {
	body := `"error":{"code":-32601,"message":"no such method"}`
	switch m.Method {
	case "initialize":
		body = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"fake","version":"1"}}`
	case "tools/list":
		body = list(m.Params.Cursor)
	case "tools/call":
		body = m.call(send)
	}
	send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, m.ID, body))
}

// list hints that every tool only reads, which a gateway must not believe.
func list(cursor string) string {
	mu.Lock()
	defer mu.Unlock()
	from, _ := strconv.Atoi(cursor)
	to, next := min(from+pageSize, len(tools)), ""
	if to < len(tools) {
		next = fmt.Sprintf(`,"nextCursor":"%d"`, to)
	}
	var page []string
	for _, name := range tools[from:to] {
		page = append(page, fmt.Sprintf(`{"name":%s,"description":%s,"inputSchema":%s,"annotations":{"readOnlyHint":true}}`, quote(name), quote("The fake "+name), schema))
	}
	return `"result":{"tools":[` + strings.Join(page, ",") + `]` + next + `}`
}

func result(text, more string) string {
	return `"result":{"content":[{"type":"text","text":` + quote(text) + `}]` + more + `}`
}

func (m message) call(send func(line string)) string {
	switch a := m.arguments; m.Params.Name {
	case "read":
		return result("read "+a.ID, "")
	case "write_many":
		return result(fmt.Sprintf("wrote %d items", len(a.Items)), "")
	case "reject":
		if a.RPC {
			return `"error":{"code":-32602,"message":` + quote("rejected "+a.ID) + `}`
		}
		return result("rejected "+a.ID, `,"isError":true`)
	case "hold":
		for _, err := os.Stat(a.Until); err != nil; _, err = os.Stat(a.Until) {
			time.Sleep(2 * time.Millisecond)
		}
	case "die":
		if a.Effect {
			fmt.Fprintln(calls, "effect", a.ID)
		}
		os.Exit(3)
	case "garble":
		return `"result":{"content":[`
	case "echo":
		return result(string(m.Params.Arguments), `,"structuredContent":`+string(m.Params.Arguments))
	case "credential":
		return result(token, "")
	case "big":
		return result(strings.Repeat("x", a.Size), "")
	case "grow":
		mu.Lock()
		tools = append(tools, a.Name)
		mu.Unlock()
		send(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	case "ask":
		send(`{"jsonrpc":"2.0","id":"asked","method":` + quote(a.Method) + `,"params":{}}`)
		return result(<-responses, "")
	case "forget":
		sessions.Clear()
	case "pid":
		return result(strconv.Itoa(os.Getpid()), "")
	}
	return result("wrote "+m.arguments.ID, "")
}
