package agents

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"orch/internal/proc"
)

// A Login is a made-up subscription whose access token has expired. As with a real one, each refresh token works once.
type Login struct {
	File string        // where the agent keeps it
	life time.Duration // of a new access token

	mu        sync.Mutex
	refreshes int
}

// Token is the one refresh token that still works.
func (l *Login) Token() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return refreshToken(l.refreshes)
}

// FirstToken is the refresh token that a Login starts with.
var FirstToken = refreshToken(0)

func refreshToken(n int) string { return fmt.Sprintf("made-up-refresh-%d.", n) }

// LogIn replaces the key in an environment from Env with a Login.
func LogIn(t testing.TB, agent string, env proc.Env) (*Login, proc.Env) {
	t.Helper()
	l := &Login{life: 8 * time.Hour}
	env = env.Without(func(name string) bool { return strings.HasSuffix(name, "_API_KEY") })
	var saved string
	var err error
	if agent == "claude" {
		l.File = filepath.Join(env.Get("HOME"), ".claude/.credentials.json")
		saved = fmt.Sprintf(`{"claudeAiOauth":{"accessToken":"expired","refreshToken":%q,"expiresAt":1,"scopes":["user:inference","user:profile"],"subscriptionType":"max"}}`, FirstToken)
		l.life = 4 * time.Minute // so short that Claude Code refreshes before each request. Codex would never stop
		env = env.With(l.serveAsProxy(t)...)
	} else {
		l.File = filepath.Join(env.Get("CODEX_HOME"), "auth.json")
		saved = fmt.Sprintf(`{"tokens":{"id_token":%[1]q,"access_token":%[1]q,"refresh_token":%q,"account_id":"made-up"},"last_refresh":"2020-01-01T00:00:00Z"}`, jwt(time.Unix(1, 0)), FirstToken)
		server := httptest.NewServer(l)
		t.Cleanup(server.Close)
		env = env.With("CODEX_REFRESH_TOKEN_URL_OVERRIDE=" + server.URL + "/oauth/token")
		file := filepath.Join(env.Get("CODEX_HOME"), "config.toml")
		config, _ := os.ReadFile(file)
		err = os.WriteFile(file, fmt.Appendf(nil, "chatgpt_base_url = %q\n%s", server.URL,
			strings.Replace(string(config), `env_key = "SCRIPTED_API_KEY"`, "requires_openai_auth = true", 1)), 0o600)
	}
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(l.File), 0o700), os.WriteFile(l.File, []byte(saved), 0o600)); err != nil {
		t.Fatal(err)
	}
	return l, env
}

func jwt(expires time.Time) string {
	claims := fmt.Appendf(nil, `{"exp":%d,"email":"user@example.com","https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_account_id":"made-up"}}`, expires.Unix())
	return "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".e30"
}

func (l *Login) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/accounts/check") { // without which Codex does not name its account
		fmt.Fprintf(w, `{"accounts":[{"id":"made-up","workspace_backend_origin":"https://%s","account_routing_override":"NO_CONSTRAINT"}]}`, r.Host)
		return
	}
	if !strings.HasSuffix(r.URL.Path, "/oauth/token") {
		http.NotFound(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	l.mu.Lock()
	defer l.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if !strings.Contains(string(body), refreshToken(l.refreshes)) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":"invalid_grant"}`)
		return
	}
	l.refreshes++
	token := jwt(time.Now().Add(l.life))
	_ = json.NewEncoder(w).Encode(struct {
		Access    string  `json:"access_token"`
		ID        string  `json:"id_token"`
		Refresh   string  `json:"refresh_token"`
		ExpiresIn float64 `json:"expires_in"`
		Scope     string  `json:"scope"`
	}{token, token, refreshToken(l.refreshes), l.life.Seconds(), "user:inference user:profile"})
}

// serveAsProxy returns Claude Code's variables for a company's proxy, which here answers every request itself.
// Claude Code has no setting for the address of its login.
func (l *Login) serveAsProxy(t testing.TB) []string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		DNSNames: []string{"platform.claude.com", "api.anthropic.com"}, IsCA: true, BasicConstraintsValid: true,
		Subject: pkix.Name{CommonName: "made up"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := errors.Join(err, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600)); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(l)
	server.Listener = tunnels{server.Listener}
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return []string{"HTTPS_PROXY=http://" + server.Listener.Addr().String(), "NO_PROXY=127.0.0.1", "NODE_EXTRA_CA_CERTS=" + file}
}

// tunnels accepts connections that begin with a proxy's CONNECT.
type tunnels struct{ net.Listener }

func (l tunnels) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		_, _ = http.ReadRequest(bufio.NewReader(conn)) // the client sends no more until it is answered
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
	}
	return conn, err
}
