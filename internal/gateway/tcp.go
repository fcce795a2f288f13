package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"cordon/internal/plan"
	"cordon/internal/policy"
)

// ServeTCP takes over a listener to which the kernel redirects the launch's
// connections. It returns only when the gateway can no longer work.
func (g *Gateway) ServeTCP(file *os.File) error {
	listener, err := net.FileListener(file)
	file.Close()
	if err != nil {
		return err
	}
	return g.accept(listener, func(client net.Conn) { g.serveRedirected(client.(*net.TCPConn)) })
}

func (g *Gateway) accept(listener net.Listener, serve func(net.Conn)) error {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOBUFS) || errors.Is(err, syscall.ENOMEM):
			time.Sleep(50 * time.Millisecond) // until a connection ends
		case err != nil:
			return err
		default:
			g.workers.run(func() { serve(conn) })
		}
	}
}

func (g *Gateway) serveRedirected(client *net.TCPConn) {
	defer client.Close()
	dest, err := originalDestination(client)
	if dest == netip.AddrPortFrom(plan.Resolver(), plan.EchoPort) {
		_, _ = io.CopyN(client, client, 1)
		return
	}
	host, known := g.names.Host(dest.Addr())
	if err != nil || !known || !g.connect(client, policy.Endpoint{Host: host, Port: dest.Port()}, g.carry) {
		reset(client)
	}
}

// carrier takes an admitted connection to its end. It is false when that end
// should look like a failure to the client.
type carrier func(ctx context.Context, f *flow, grant *policy.Rule, client net.Conn) bool

func (g *Gateway) connect(client net.Conn, to policy.Endpoint, carry carrier) bool {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	f := &flow{to: to, abort: func() { cancel(); go reset(client) }}
	grant, ok := g.admit(f, func() {})
	if !ok {
		return false
	}
	defer g.forget(f)
	return carry(ctx, f, grant, client)
}

func (g *Gateway) carry(ctx context.Context, f *flow, grant *policy.Rule, client net.Conn) bool {
	// A raw grant beside a token's must not cost the token its swap.
	if grant.Kind == policy.Net || g.edits(f.to, true) || g.edits(f.to, false) {
		return g.serveWeb(ctx, f, grant, client)
	}
	server, err := g.dial(ctx, f, grant)
	return g.report(f, grant, err) && g.relay(ctx, client, server, func() error { return pump(server, client) })
}

// reset ends a connection so that the peer sees an error, not an orderly end.
func reset(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	conn.Close()
}
