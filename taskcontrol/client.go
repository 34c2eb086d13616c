package taskcontrol

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"
)

// The default and the greatest time that one HTTP request may take.
const (
	DefaultTimeout = 15 * time.Second
	MaxTimeout     = 120 * time.Second
)

// Options configure a [Client]. The zero value is right for a hub on loopback or behind https.
type Options struct {
	// Timeout limits each HTTP request. It is DefaultTimeout if 0.
	Timeout time.Duration
	// AllowPlainHTTP lets tokens go unencrypted to a host other than loopback.
	AllowPlainHTTP bool
	// Transport is http.DefaultTransport if nil. It must not retry requests.
	Transport http.RoundTripper
}

// A Client calls hubs through the connections in a [Store]. It is safe for concurrent use. Its methods read their
// arguments before they first block, and each error that they return is or wraps an [*Error].
type Client struct {
	store   Store
	options Options
	proofs  proofs

	mu        sync.Mutex
	refreshes map[refreshKey]*refresh
}

// New returns a client. It makes no request.
func New(store Store, options Options) (*Client, error) {
	if store == nil {
		return nil, errors.New("taskcontrol: a client needs a Store, such as a MemoryStore or a FileStore")
	}
	if options.Timeout < 0 || options.Timeout > MaxTimeout {
		return nil, errors.New("taskcontrol: Options.Timeout must be from 0 to 120 s")
	}
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	if options.Transport == nil {
		options.Transport = http.DefaultTransport
	}
	return &Client{
		store: store, options: options,
		proofs: proofs{byKey: map[string]*generation{}}, refreshes: map[refreshKey]*refresh{},
	}, nil
}

// A call is one use of a connection, over one or more requests.
type call struct {
	attempt
	client *Client
	conn   Connection
}

func (c *Client) begin(conn Connection, op Operation, invocationID string) *call {
	if !IsHex64(invocationID) {
		invocationID = ""
	}
	return &call{attempt{op: op, invocationID: invocationID}, c, conn}
}

// run is the frame of every bound call. It refuses bad input, runs the steps, and then checks the binding again,
// however they ended. On failure it discards the reply and the connection's proofs.
func run[T any](ctx context.Context, k *call, input error, steps func(out *T) *Error) (T, error) {
	var out, none T
	e := k.admit(input)
	if e == nil {
		e = k.settle(ctx, steps(&out))
	}
	if e != nil {
		k.client.proofs.clear(k.conn.Key)
		return none, e
	}
	return out, nil
}

func (k *call) admit(input error) *Error {
	if err := cmp.Or(within("connection", k.conn.Validate()), k.client.checkScheme(k.conn.Binding.HubURL)); err != nil {
		return k.local(CodeTaskInvalidInput, err)
	}
	if input != nil {
		return k.local(RequestCode(input), input)
	}
	return nil
}

func (c *Client) checkScheme(hub string) error {
	u, err := url.Parse(hub)
	if err != nil {
		return err
	}
	addr, _ := netip.ParseAddr(u.Hostname())
	loopback := addr.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
	return must(u.Scheme == "https" || loopback || c.options.AllowPlainHTTP,
		"hub_url", "must use https unless it is on loopback or Options.AllowPlainHTTP is set")
}

// settle ranks the ways in which a call can have ended: cancellation, then a changed binding, then its own failure.
// A reply that arrived whole under the same binding is kept even if the caller has since given up.
func (k *call) settle(ctx context.Context, failure *Error) *Error {
	if failure != nil && k.op.dispatches() && failure.Dispatch == NotDispatched {
		k.sent = false
	}
	after, cancel := context.WithTimeout(context.WithoutCancel(ctx), k.client.options.Timeout)
	defer cancel()
	_, changed := k.credentials(after)
	e := cmp.Or(changed, failure)
	if e != nil && ctx.Err() != nil {
		e = k.interrupted(ctx.Err())
	}
	if failure != nil && e != failure {
		e.cause = errors.Join(e.cause, failure)
		if failure.Category == CategoryOutcomeUnknown && k.inDoubt() { // what is known of the dispatch outlives the code
			e.Dispatch = failure.Dispatch
			if failure.NextAction == ActionInspectOriginal {
				e.NextAction, e.Retryable = ActionInspectOriginal, false
			}
		}
	}
	return e
}

// credentials loads the connection's credentials, and checks them against its binding.
func (k *call) credentials(ctx context.Context) (Credentials, *Error) {
	creds, found, err := k.client.store.Load(ctx, k.conn.Key)
	switch {
	case err != nil:
		return Credentials{}, k.local(CodeStorageError, err)
	case !found || !creds.matches(k.conn.Binding):
		return Credentials{}, k.local(CodeBindingChanged, nil)
	}
	return creds, nil
}

// interrupted reports a request that got no whole reply.
func (a attempt) interrupted(err error) *Error {
	switch {
	case errors.Is(err, context.Canceled):
		return a.local(CodeRequestCancelled, err)
	case errors.Is(err, context.DeadlineExceeded):
		return a.local(CodeRequestTimeout, err)
	default:
		return a.local(CodeTransportUnavailable, err)
	}
}
