package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"time"

	"cordon/internal/audit"
	"cordon/internal/policy"
)

// Editor has a say in each request to a few servers. The gateway ends
// connections to those itself; all others pass through unread.
type Editor interface {
	// Edits reports whether it wants connections to a server, with TLS or without.
	Edits(to policy.Endpoint, secure bool) bool
	// Certificate is what the launch is shown in the server's place.
	Certificate(policy.Host) (*tls.Certificate, error)
	// Verifier is how the real server is met.
	Verifier(policy.Endpoint) (*tls.Config, error)
	// Exchange answers a request, usually by way of server.
	Exchange(to policy.Endpoint, request *http.Request, server http.RoundTripper) (*http.Response, error)
}

// SetEditor must be called before the launch's command starts.
func (g *Gateway) SetEditor(editor Editor) { g.editor.Store(&editor) }

func (g *Gateway) edits(to policy.Endpoint, secure bool) bool {
	editor := g.editor.Load()
	return editor != nil && (*editor).Edits(to, secure)
}

// legs says which side of an ended connection has TLS.
type legs struct {
	client, server bool
	single         bool // the client's next request may be for another server
}

// unusedMaxAge is how long a connection may wait for its first request. Later
// the server may have given up on it.
const unusedMaxAge = 2 * time.Second

// terminate serves a flow's requests, reading from in what the client has sent.
// The server is dialled first, so that a dead one looks as it does on any flow.
func (g *Gateway) terminate(ctx context.Context, f *flow, grant *policy.Rule, client net.Conn, in io.Reader, tlsOn legs) bool {
	ctx, cancel := context.WithCancel(ctx)
	r := &route{gateway: g, ctx: ctx, flow: f, grant: grant, scheme: "http"}
	if tlsOn.server {
		r.scheme = "https"
	}
	defer r.close()
	defer cancel()
	editor := *g.editor.Load()
	transport, err := r.open(editor)
	if !g.report(f, grant, err) {
		return false
	}
	defer transport.CloseIdleConnections()

	conn := net.Conn(&replayed{client, in, cancel})
	if tlsOn.client {
		secure := tls.Server(conn, &tls.Config{
			NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return editor.Certificate(f.to.Host) },
		})
		if conn = secure; !g.greet(f, secure) {
			return true // it has had TLS's own refusal
		}
	}
	server := &http.Server{
		Handler: r.handler(editor, transport), MaxHeaderBytes: maxHead, ReadHeaderTimeout: headTimeout, ErrorLog: silent(),
		BaseContext: func(net.Listener) context.Context { return ctx }, DisableGeneralOptionsHandler: true,
	}
	_ = client.SetReadDeadline(time.Time{})
	server.SetKeepAlivesEnabled(!tlsOn.single)
	_ = server.Serve(&oneConnection{conn, client.LocalAddr(), ctx.Done()}) // until that is closed
	return true
}

// greet says so when a program turns the editor's certificate down, since its own error names no cause.
func (g *Gateway) greet(f *flow, client *tls.Conn) bool {
	err := client.Handshake()
	var alert *net.OpError
	// OpenSSL sends its alert unencrypted, which counts as an error on this side.
	if errors.As(err, &alert) && (alert.Op == "remote error" || alert.Op == "local error") {
		g.record(audit.Event{Outcome: audit.Failed, Endpoint: f.to, Detail: "a program does not trust this launch's CA for a token's host; see docs/tokens.md"})
	}
	return err == nil
}

// silent keeps net/http off the terminal, which is the client's.
func silent() *log.Logger { return log.New(io.Discard, "", 0) }

// route is the way to one flow's server, for as many connections as its requests need.
type route struct {
	gateway *Gateway
	ctx     context.Context
	flow    *flow
	grant   *policy.Rule
	scheme  string

	mu      sync.Mutex // held while dialling, so that no dial outlasts the flow
	unused  net.Conn
	dialled time.Time
}

func (r *route) open(editor Editor) (*http.Transport, error) {
	transport := &http.Transport{
		DialContext: r.next, ForceAttemptHTTP2: true, DisableCompression: true,
		TLSHandshakeTimeout: dialTimeout, IdleConnTimeout: 90 * time.Second, MaxResponseHeaderBytes: maxHead,
	}
	proxy, err := r.gateway.proxy(r.flow, r.scheme)
	if err == nil && r.scheme == "https" {
		transport.TLSClientConfig, err = editor.Verifier(r.flow.to)
	} else if proxy != nil {
		// next hands over a connection to the proxy that already has any TLS.
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", User: proxy.User, Host: proxy.Host})
	}
	if err != nil {
		return nil, err
	}
	conn, err := r.dial()
	if err == nil {
		r.unused, r.dialled = conn, time.Now()
	}
	return transport, err
}

// dial takes no address from a request: it goes where the flow was allowed to.
func (r *route) dial() (net.Conn, error) {
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	conn, _, err := r.gateway.dialWeb(r.ctx, r.flow, r.grant, r.scheme)
	return conn, err
}

func (r *route) next(context.Context, string, string) (conn net.Conn, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if conn, r.unused = r.unused, nil; conn != nil {
		if time.Since(r.dialled) < unusedMaxAge {
			return conn, nil
		}
		conn.Close()
	}
	return r.dial()
}

func (r *route) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unused != nil {
		r.unused.Close()
	}
}

func (r *route) handler(editor Editor, server http.RoundTripper) http.Handler {
	to := r.flow.to
	port := strconv.Itoa(int(to.Port))
	proxy := &httputil.ReverseProxy{
		FlushInterval: -1, ErrorLog: silent(), BufferPool: copyBuffers{},
		Rewrite: func(p *httputil.ProxyRequest) {
			name := (&url.URL{Host: p.In.Host}).Hostname()
			if name == "" || name == policy.LoopbackAlias {
				name, p.Out.Host = to.Host.String(), ""
			}
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = r.scheme, net.JoinHostPort(name, port), p.In.URL.RawQuery
		},
		Transport: roundTripper(func(request *http.Request) (*http.Response, error) { return editor.Exchange(to, request, server) }),
		ErrorHandler: func(w http.ResponseWriter, request *http.Request, err error) {
			if request.Context().Err() == nil && !errors.Is(err, errRefused) {
				r.gateway.record(audit.Event{Outcome: audit.Failed, Endpoint: to, Verdict: policy.Verdict{Allowed: true, Rule: r.grant}, Detail: err.Error()})
			}
			http.Error(w, "cordon: could not reach "+to.String()+": "+err.Error(), http.StatusBadGateway)
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		// Servers share addresses and certificates, so another name could be anyone's.
		named := url.URL{Host: cmp.Or(request.Host, to.String())}
		if host, err := policy.ParseHost(named.Hostname()); err != nil || host != to.Host || cmp.Or(named.Port(), port) != port ||
			request.Method == http.MethodConnect || request.URL.Opaque != "" {
			r.gateway.record(audit.Event{Outcome: audit.Refused, Endpoint: to, Detail: "a request for another server"})
			http.Error(w, "cordon: this connection serves only "+to.String(), http.StatusMisdirectedRequest)
			return
		}
		if !isWebSocket(request) {
			request.Header.Del("Upgrade") // what followed a switch could not be read
		}
		w.Header()["Content-Type"] = nil                     // or net/http would guess one
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
		proxy.ServeHTTP(w, request)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

type copyBuffers struct{}

func (copyBuffers) Get() []byte    { return buffers.Get().(*[smallBuffer]byte)[:] }
func (copyBuffers) Put(buf []byte) { buffers.Put((*[smallBuffer]byte)(buf)) }

// replayed is a connection whose first bytes have been read already.
type replayed struct {
	net.Conn
	in     io.Reader
	closed func()
}

func (c *replayed) Read(p []byte) (int, error) { return c.in.Read(p) }
func (c *replayed) CloseWrite() error          { return closeWrite(c.Conn) }

func (c *replayed) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// oneConnection is a listener for an http.Server that has nothing else to serve.
type oneConnection struct {
	conn net.Conn
	addr net.Addr
	done <-chan struct{}
}

func (l *oneConnection) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		<-l.done
		err = net.ErrClosed
	}
	return conn, err
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.addr }
