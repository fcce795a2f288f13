package gateway

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"cordon/internal/audit"
	"cordon/internal/policy"
)

// ServeBare is for programs that cannot be told to trust the editor's
// certificates, and can be told to speak plain HTTP to a socket instead. The
// gateway adds TLS. It needs an editor, and returns when the listener fails.
func (g *Gateway) ServeBare(listener net.Listener) error { return g.accept(listener, g.serveBare) }

func (g *Gateway) serveBare(client net.Conn) {
	defer client.Close()
	_ = client.SetReadDeadline(time.Now().Add(headTimeout))
	var seen bytes.Buffer
	request, err := g.newRequests(io.TeeReader(client, &seen)).next()
	if err != nil {
		return
	}
	to, ok := endpointOf(&url.URL{Host: request.Host}, "443")
	if !ok || g.edits(to, false) && !g.edits(to, true) {
		answer(client, http.StatusBadRequest, "", "expected a request for a server that has TLS")
		return
	}
	admitted := false
	carried := g.connect(client, to, func(ctx context.Context, f *flow, grant *policy.Rule, client net.Conn) bool {
		admitted = true
		return g.terminate(ctx, f, grant, client, io.MultiReader(&seen, client), legs{server: true})
	})
	if !admitted {
		answer(client, http.StatusForbidden, "", refusalText(audit.Refusal(to, g.policy.Load().Connect(to))))
	} else if !carried {
		answer(client, http.StatusBadGateway, "", "could not reach "+to.String())
	}
}

func endpointOf(u *url.URL, usualPort string) (policy.Endpoint, bool) {
	host, err := policy.ParseHost(u.Hostname())
	port, portErr := strconv.ParseUint(cmp.Or(u.Port(), usualPort), 10, 16)
	return policy.Endpoint{Host: host, Port: uint16(port)}, err == nil && portErr == nil
}
