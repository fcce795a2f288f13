package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"cordon/internal/policy"
)

const proxyAuthorization = "Proxy-Authorization"

// proxy returns the user's own proxy for web traffic to a flow's host, or nil.
func (g *Gateway) proxy(f *flow, scheme string) (*url.URL, error) {
	proxy, err := g.dialer.proxyFor()(&url.URL{Scheme: scheme, Host: f.to.String()})
	if err == nil && proxy != nil && proxy.Scheme != "http" && proxy.Scheme != "https" {
		err = fmt.Errorf("the proxy's scheme %q is not supported; use http or https", proxy.Scheme)
	}
	return proxy, err
}

// dialProxy connects to the proxy on a flow's behalf. Behind a proxy outside
// names often do not resolve, so only an answer that the policy refuses stops it.
func (g *Gateway) dialProxy(ctx context.Context, f *flow, grant *policy.Rule, proxy *url.URL) (net.Conn, error) {
	if _, err := g.permitted(f, grant); errors.Is(err, errRefused) {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	address := net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), proxy.Scheme))
	if proxy.Scheme == "https" {
		return new(tls.Dialer).DialContext(ctx, "tcp", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func authorize(header http.Header, proxy *url.URL) {
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		header.Set(proxyAuthorization, "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
}

// tunnel asks a connected proxy for a way through. The client speaks first in
// TLS, so nothing can follow the proxy's answer yet.
func tunnel(conn net.Conn, proxy *url.URL, to policy.Endpoint) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	authorize(request.Header, proxy)
	if err := errors.Join(conn.SetDeadline(time.Now().Add(dialTimeout)), request.Write(conn)); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHead)), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return fmt.Errorf("your proxy: %w", err)
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("your proxy answered %.60s", response.Status)
	}
	return conn.SetDeadline(time.Time{})
}
