package web

import (
	"crypto/rand"
	"crypto/sha256"
	"net"
	"net/http"
	"strings"
	"sync"
)

// policy lets the page load only its own files, and lets no script turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// door decides who is the operator. A link holds a ticket, which the page exchanges once for a secret, so a link that
// has been seen in a list of processes or a browser's history opens nothing. The secret travels in a header and is no
// cookie, since a browser would also send that to a worker's server on another port.
type door struct {
	mu      sync.Mutex
	tickets map[[sha256.Size]byte]func() // each with what to do once it is used
	secrets map[[sha256.Size]byte]bool
}

// digest keeps the time of a look-up from saying anything about a secret.
func digest(secret string) [sha256.Size]byte { return sha256.Sum256([]byte(secret)) }

func (d *door) newTicket(used func()) string {
	ticket := rand.Text()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tickets[digest(ticket)] = used
	return ticket
}

func (d *door) exchange(ticket string) (secret string, ok bool) {
	d.mu.Lock()
	used, ok := d.tickets[digest(ticket)]
	if delete(d.tickets, digest(ticket)); ok {
		secret = rand.Text()
		d.secrets[digest(secret)] = true
	}
	d.mu.Unlock()
	if ok {
		used()
	}
	return secret, ok
}

func (d *door) admits(r *http.Request) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.secrets[digest(bearer(r))]
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// guard refuses a request that a page of another site has caused, also through a name that it has pointed here.
// The port is free, so that the board works through a tunnel.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, header := range [][2]string{
			{"Content-Security-Policy", policy}, {"X-Content-Type-Options", "nosniff"}, {"Referrer-Policy", "same-origin"},
			{"Cross-Origin-Resource-Policy", "same-origin"}, {"Cross-Origin-Opener-Policy", "same-origin"}, {"Cache-Control", "no-store"},
		} {
			w.Header().Set(header[0], header[1])
		}
		host, _, _ := net.SplitHostPort(r.Host)
		switch origin := r.Header.Get("Origin"); {
		case host != "127.0.0.1" && host != "localhost" && host != "::1":
			http.Error(w, "the board answers only to 127.0.0.1 and localhost", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "the board answers only to its own page", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
