package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"cordon/internal/policy"
)

// requests reads plain HTTP from the launch, with a cap on each request's headers.
type requests struct {
	in   *bufio.Reader
	head *head
}

func (g *Gateway) newRequests(client io.Reader) requests {
	h := &head{client: client, large: g.largeHeads}
	return requests{bufio.NewReader(h), h}
}

func (r requests) next() (*http.Request, error) {
	r.head.begin()
	defer r.head.end()
	// Other protocols may never send a line's end, and would wait for the timeout.
	if first, err := r.in.Peek(1); err != nil {
		return nil, err
	} else if first[0] < 'A' || first[0] > 'Z' {
		return nil, errors.New("not HTTP")
	}
	request, err := http.ReadRequest(r.in)
	if err == nil && (request.ProtoMajor != 1 || request.URL.Opaque != "") {
		return nil, errors.New("not a plain HTTP/1 request")
	}
	return request, err
}

// serveHTTP checks the host of every request on a connection, not only the
// first. Answers pass through unread.
func (g *Gateway) serveHTTP(ctx context.Context, f *flow, grant *policy.Rule, client net.Conn, reader requests, request *http.Request) bool {
	if !g.claimRequest(f, request) {
		return false
	}
	server, proxy, err := g.dialWeb(ctx, f, grant, "http")
	if !g.report(f, grant, err) {
		return false
	}
	_ = client.SetReadDeadline(time.Time{})
	upstream := upstream{server, proxy, f.to}
	sent := isWebSocket(request)
	if sent {
		switched, err := upstream.upgrade(request, client)
		if err != nil {
			server.Close()
			return false
		}
		if switched {
			return g.relay(ctx, client, server, func() error { return passOn(server, client, reader.in) })
		}
	}
	return g.relay(ctx, client, server, func() error {
		for ; ; sent = false {
			if !sent {
				request.Header.Del("Upgrade") // what followed a switch could not be read
				if err := upstream.send(request); err != nil {
					return err
				}
			}
			if request.Close {
				_, err := io.Copy(io.Discard, client) // the server answers no more
				return cmp.Or(err, closeWrite(server))
			}
			if request, err = reader.next(); errors.Is(err, io.EOF) {
				return closeWrite(server)
			} else if err != nil {
				return err
			}
			if !g.claimRequest(f, request) {
				return errRefused
			}
		}
	})
}

func (g *Gateway) claimRequest(f *flow, request *http.Request) bool {
	if request.Method == http.MethodConnect {
		return g.notWeb(f, "a request for a tunnel")
	}
	if request.Host == "" { // HTTP/1.0
		request.Host = f.to.String()
	}
	return g.claim(f, (&url.URL{Host: request.Host}).Hostname())
}

func isWebSocket(request *http.Request) bool {
	values := request.Header.Values("Upgrade")
	return len(values) == 1 && strings.EqualFold(values[0], "websocket") && request.ContentLength == 0
}

// upstream is a server, or the user's proxy in front of it.
type upstream struct {
	net.Conn
	proxy *url.URL
	to    policy.Endpoint
}

// send writes a request again from what was parsed, so that the server cannot
// read it otherwise. Request.Write would also change its version and headers.
func (u upstream) send(request *http.Request) error {
	target := request.RequestURI
	if !strings.HasPrefix(target, "/") {
		target = request.URL.RequestURI()
	}
	if u.proxy != nil {
		target = "http://" + u.to.String() + target
		authorize(request.Header, u.proxy)
	}
	chunked := request.ContentLength < 0
	if chunked {
		request.Header.Set("Transfer-Encoding", "chunked")
	}
	var head bytes.Buffer
	fmt.Fprintf(&head, "%s %s %s\r\nHost: %s\r\n", request.Method, target, request.Proto, request.Host)
	_ = request.Header.Write(&head) // a buffer takes everything
	head.WriteString("\r\n")
	if _, err := u.Write(head.Bytes()); err != nil || request.ContentLength == 0 {
		return err
	}
	if !chunked {
		_, err := io.Copy(struct{ io.Writer }{u.Conn}, request.Body)
		return err
	}
	body := httputil.NewChunkedWriter(u.Conn)
	if _, err := io.Copy(body, request.Body); err != nil {
		return err
	}
	err := errors.Join(body.Close(), request.Trailer.Write(u.Conn))
	if err == nil {
		_, err = io.WriteString(u.Conn, "\r\n")
	}
	return err
}

// upgrade sends a WebSocket request and reports whether the server switched.
func (u upstream) upgrade(request *http.Request, client io.Writer) (bool, error) {
	status := make([]byte, len("HTTP/1.1 101"))
	if err := errors.Join(u.SetReadDeadline(time.Now().Add(headTimeout)), u.send(request)); err != nil {
		return false, err
	}
	if _, err := io.ReadFull(u.Conn, status); err != nil {
		return false, err
	}
	_, err := client.Write(status)
	return bytes.HasSuffix(status, []byte(" 101")), errors.Join(err, u.SetReadDeadline(time.Time{}))
}
