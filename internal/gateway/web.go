package gateway

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"time"

	"cordon/internal/audit"
	"cordon/internal/policy"
)

const (
	maxClaims    = 16
	tlsHandshake = 0x16
)

// serveWeb carries a connection under a net grant. Hosts share addresses, so
// the name that the connection itself asks for must be granted too.
func (g *Gateway) serveWeb(ctx context.Context, f *flow, grant *policy.Rule, client net.Conn) bool {
	_ = client.SetReadDeadline(time.Now().Add(headTimeout))
	reader := g.newRequests(client)
	in := reader.in
	first, err := in.Peek(1)
	if err != nil {
		return errors.Is(err, io.EOF)
	}
	if first[0] != tlsHandshake {
		if g.edits(f.to, false) {
			return g.terminate(ctx, f, grant, client, reader.in, legs{})
		}
		request, err := reader.next()
		if err != nil {
			return g.notWeb(f, "neither TLS nor HTTP/1")
		}
		return g.serveHTTP(ctx, f, grant, client, reader, request)
	}
	reader.head.begin()
	name, hello, err := serverName(in)
	reader.head.end()
	switch {
	case err != nil:
		return g.notWeb(f, "not a TLS hello")
	case name == "" && f.to.Host.Name != "" && f.to.Host.Name != policy.Localhost:
		return g.notWeb(f, "TLS with no server name")
	case name != "" && !g.claim(f, name):
		return false
	}
	if len(f.claimed) == 0 && g.edits(f.to, true) {
		return g.terminate(ctx, f, grant, client, io.MultiReader(bytes.NewReader(hello), reader.in), legs{client: true, server: true})
	}
	server, _, err := g.dialWeb(ctx, f, grant, "https")
	_ = client.SetReadDeadline(time.Time{})
	return g.report(f, grant, err) && g.relay(ctx, client, server, func() error {
		if _, err := server.Write(hello); err != nil {
			return err
		}
		return passOn(server, client, in)
	})
}

// passOn stops reading names: the rest of the connection goes through as it is.
func passOn(server, client net.Conn, in *bufio.Reader) error {
	if _, err := io.CopyN(server, in, int64(in.Buffered())); err != nil {
		return err
	}
	return pump(server, client)
}

// dialWeb returns a way to the server itself, or for plain HTTP perhaps to the user's proxy.
func (g *Gateway) dialWeb(ctx context.Context, f *flow, grant *policy.Rule, scheme string) (net.Conn, *url.URL, error) {
	proxy, err := g.proxy(f, scheme)
	if err != nil {
		return nil, nil, err
	}
	if proxy == nil {
		server, err := g.dial(ctx, f, grant)
		return server, nil, err
	}
	server, err := g.dialProxy(ctx, f, grant, proxy)
	if err == nil && scheme == "https" {
		if err = tunnel(server, proxy, f.to); err != nil {
			server.Close()
		}
	}
	return server, proxy, err
}

// claim judges a name that a connection asks its server for.
func (g *Gateway) claim(f *flow, name string) bool {
	host, err := policy.ParseHost(name)
	switch {
	case err != nil || len(f.claimed) == maxClaims:
		return g.notWeb(f, "it names no valid host")
	case host == f.to.Host || slices.Contains(f.claimed, host):
		return true
	}
	_, ok := g.admit(f, func() { f.claimed = append(f.claimed, host) })
	return ok
}

// notWeb refuses traffic whose name cannot be read, and offers a raw grant.
func (g *Gateway) notWeb(f *flow, why string) bool {
	raw := policy.Value{Kind: policy.TCP, Host: f.to.Host, Port: f.to.Port}
	g.record(audit.Event{Outcome: audit.Refused, Endpoint: f.to, Detail: why, Grant: raw})
	return false
}

// serverName has crypto/tls read a hello, and returns the bytes that it took.
func serverName(in io.Reader) (name string, consumed []byte, err error) {
	var seen bytes.Buffer
	enough := errors.New("hello read")
	err = tls.Server(eavesdropper{Reader: io.TeeReader(in, &seen)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = hello.ServerName
			return nil, enough
		},
	}).Handshake()
	if errors.Is(err, enough) {
		err = nil
	}
	return name, seen.Bytes(), err
}

// eavesdropper lets a TLS server listen and never answer.
type eavesdropper struct {
	net.Conn
	io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.Reader.Read(p) }
func (eavesdropper) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }
