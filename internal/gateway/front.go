package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"cordon/internal/audit"
	"cordon/internal/policy"
)

// Front is where the gateway listens as an HTTP proxy, on macOS. Any process
// of the machine can connect to it, so it asks for the launch's secret.
type Front struct {
	Port      uint16
	Secret    string
	listeners []net.Listener
}

// Listen holds one port in both families, since a profile's "localhost" opens both.
func Listen() (*Front, error) {
	for {
		v4, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		front := &Front{uint16(v4.Addr().(*net.TCPAddr).Port), rand.Text(), []net.Listener{v4}}
		v6, err := net.Listen("tcp6", fmt.Sprint("[::1]:", front.Port))
		if errors.Is(err, syscall.EADDRINUSE) {
			v4.Close()
			continue
		}
		if err == nil { // otherwise the machine has no IPv6
			front.listeners = append(front.listeners, v6)
		}
		return front, nil
	}
}

// URL is the value for the proxy variables. The name localhost does not resolve inside.
func (f *Front) URL() *url.URL {
	return &url.URL{Scheme: "http", User: url.UserPassword("cordon", f.Secret), Host: fmt.Sprint("127.0.0.1:", f.Port)}
}

// ServeFront returns only when the gateway can no longer work.
func (g *Gateway) ServeFront(front *Front) error {
	expected := http.Header{}
	authorize(expected, front.URL())
	failed := make(chan error, len(front.listeners))
	for _, listener := range front.listeners {
		go func() {
			failed <- g.accept(listener, func(client net.Conn) { g.serveProxied(client, expected.Get(proxyAuthorization)) })
		}()
	}
	return <-failed
}

func answer(client io.Writer, status int, header, text string) {
	fmt.Fprintf(client, "HTTP/1.1 %d %s\r\n%sConnection: close\r\nContent-Length: %d\r\n\r\ncordon: %s\n", status, http.StatusText(status), header, len(text)+9, text)
}

func (g *Gateway) serveProxied(client net.Conn, credentials string) {
	defer client.Close()
	_ = client.SetReadDeadline(time.Now().Add(headTimeout))
	first := &recording{Reader: client, seen: new(bytes.Buffer)}
	reader := g.newRequests(first)
	request, err := reader.next()
	seen := first.stop()
	if err != nil {
		return
	}
	if subtle.ConstantTimeCompare([]byte(request.Header.Get(proxyAuthorization)), []byte(credentials)) != 1 {
		answer(client, http.StatusProxyAuthRequired, "Proxy-Authenticate: Basic realm=\"cordon\"\r\n", "this gateway serves only its own launch")
		return
	}
	tunnel := request.Method == http.MethodConnect
	to, ok := endpointOf(request.URL, "80")
	if !ok || tunnel && reader.in.Buffered() > 0 || !tunnel && request.URL.Scheme != "http" {
		answer(client, http.StatusBadRequest, "", "expected CONNECT HOST:PORT, or a request for an http URL")
		return
	}
	admitted := false
	carried := g.connect(client, to, func(ctx context.Context, f *flow, grant *policy.Rule, client net.Conn) bool {
		if admitted = true; tunnel {
			_, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			return errors.Join(err, client.SetReadDeadline(time.Time{})) == nil && g.carry(ctx, f, grant, client)
		}
		if g.edits(to, false) {
			return g.terminate(ctx, f, grant, client, io.MultiReader(seen, client), legs{single: true})
		}
		request.Header.Del(proxyAuthorization)
		request.Header.Del("Proxy-Connection")
		// The next request to a proxy may be for another server, so it needs a connection of its own.
		if request.Close = true; !isWebSocket(request) {
			request.Header.Set("Connection", "close")
		}
		return g.serveHTTP(ctx, f, grant, client, reader, request)
	})
	if !admitted {
		answer(client, http.StatusForbidden, "", refusalText(audit.Refusal(to, g.policy.Load().Connect(to))))
	} else if !carried {
		reset(client)
	}
}

// recording keeps what is read until it is stopped.
type recording struct {
	io.Reader
	seen *bytes.Buffer
}

func (r *recording) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if r.seen != nil {
		r.seen.Write(p[:n])
	}
	return n, err
}

func (r *recording) stop() (seen *bytes.Buffer) {
	seen, r.seen = r.seen, nil
	return seen
}

func refusalText(event audit.Event) string {
	text := "refused " + event.Endpoint.String()
	if event.Grant != (policy.Value{}) {
		text += "; ask the user to run: " + event.Grant.Command("allow")
	}
	return text
}
