package taskcontrol

import "sync"

// A protocol is a part of the API whose support a hub must prove before it is used.
type protocol int

const (
	taskProtocol protocol = iota
	receiptProtocol
)

type proof struct {
	workspace string
	protocol  protocol
}

// proofs remembers which protocols a hub has proved to each connection. A proof grants no permission.
type proofs struct {
	mu    sync.Mutex
	byKey map[string]*generation
}

// A generation holds the proofs since a connection's last fault. An answer is stored in the generation in which its
// request began, so a late one lands where nobody looks.
type generation struct {
	identity identity
	held     map[proof]bool
}

// current returns the connection's generation, and whether it holds a proof of what.
func (p *proofs) current(conn Connection, what protocol) (*generation, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.byKey[conn.Key]
	if g == nil || g.identity != conn.Binding.identity() {
		g = &generation{conn.Binding.identity(), map[proof]bool{}}
		p.byKey[conn.Key] = g
	}
	return g, g.held[proof{conn.Binding.Workspace, what}]
}

func (p *proofs) store(g *generation, conn Connection, what protocol) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g.held[proof{conn.Binding.Workspace, what}] = true
}

// clear ends the connection's generation.
func (p *proofs) clear(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byKey, key)
}
