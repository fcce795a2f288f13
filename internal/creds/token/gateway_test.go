package token

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/audit"
	"cordon/internal/creds"
	"cordon/internal/gateway"
	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
)

const realValue = "real/0123456789+abcdefghij"

func swapFor(t testing.TB, variables map[string]string, grants ...policy.Rule) (*Swap, *policy.Policy) {
	dirs := host.Dirs{Home: t.TempDir(), State: t.TempDir()}
	p := policy.New(policy.WithMembers(grants, policy.Base{}), time.Now())
	return New(Config{
		Dirs: dirs, Ladder: &creds.Ladder{Dirs: dirs, Record: func(audit.Event) {}}, Policy: func() *policy.Policy { return p },
		Getenv: func(name string) string { return variables[name] }, Ending: func(_, _ string) string { return "" },
		Identity: func(policy.Endpoint) (string, string) { return variables["CERT"], variables["KEY"] },
	}, p), p
}

func grantOf(t testing.TB, server string, terms policy.TokenTerms) policy.Rule {
	rule, err := policy.TokenGrant("T", server, terms)
	require.NoError(t, err)
	return rule
}

// rig is a real gateway, between a client and a server that both speak one version of HTTP.
type rig struct {
	*Swap
	server    *httptest.Server
	client    *http.Client
	variables map[string]string
}

func newRig(t testing.TB, http2 bool, terms policy.TokenTerms, handler http.HandlerFunc) rig {
	r := rig{server: httptest.NewUnstartedServer(handler)}
	r.server.EnableHTTP2, r.server.TLS = http2, &tls.Config{ClientAuth: tls.RequestClientCert}
	r.server.StartTLS()
	t.Cleanup(r.server.Close)
	r.variables = map[string]string{"T": realValue, nodeRoots: filepath.Join(t.TempDir(), "root.pem")}
	require.NoError(t, os.WriteFile(r.variables[nodeRoots], asPEM(r.server.Certificate().Raw), 0o600))
	var p *policy.Policy
	r.Swap, p = swapFor(t, r.variables, grantOf(t, r.server.URL, terms))
	g := gateway.New(p, gateway.NewNames(plan.Seatbelt), func(audit.Event) {})
	g.SetEditor(r.Swap)
	front, err := gateway.Listen()
	require.NoError(t, err)
	go g.ServeFront(front) //nolint:errcheck // until the tests end
	transport := &http.Transport{
		Proxy: func(*http.Request) (*url.URL, error) { return front.URL(), nil }, ForceAttemptHTTP2: http2, TLSClientConfig: &tls.Config{RootCAs: poolOf(t, r.Swap)},
	}
	t.Cleanup(transport.CloseIdleConnections)
	r.client = &http.Client{Transport: transport, Timeout: 20 * time.Second}
	return r
}

func poolOf(t testing.TB, s *Swap) *x509.CertPool {
	a, err := s.authority()
	require.NoError(t, err)
	pool := x509.NewCertPool()
	require.True(t, pool.AppendCertsFromPEM(asPEM(a.der)))
	return pool
}

func (r rig) send(t testing.TB, body io.Reader) *http.Response {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, r.server.URL, body)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+r.Tokens[0].StandIn)
	response, err := r.client.Do(request)
	require.NoError(t, err)
	return response
}

func (r rig) answer(t testing.TB, body io.Reader) string {
	response := r.send(t, body)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(text)
}

func inBothVersions(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Run("HTTP/1.1", func(t *testing.T) { test(t, false) })
	t.Run("HTTP/2", func(t *testing.T) { test(t, true) })
}

// As when a server turns a large push away.
func TestAnAnswerEndsWhileItsUploadIsStalled(t *testing.T) {
	inBothVersions(t, func(t *testing.T, http2 bool) {
		r := newRig(t, http2, policy.TokenTerms{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Connection", "close")
			fmt.Fprint(w, "no need")
			w.(http.Flusher).Flush()
		})
		stalled, rest := io.Pipe()
		defer rest.Close()
		defer time.AfterFunc(5*time.Second, func() { rest.Close(); t.Error("the answer waited for the upload") }).Stop()
		response := r.send(t, io.MultiReader(strings.NewReader(strings.Repeat("x", 64<<10)), stalled))
		text, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, "no need", string(text))
		rest.Close()
		response.Body.Close()
	})
}

func TestACutAnswerDoesNotLookWhole(t *testing.T) {
	inBothVersions(t, func(t *testing.T, http2 bool) {
		r := newRig(t, http2, policy.TokenTerms{}, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "so far ", realValue[:len(realValue)-1])
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		})
		response := r.send(t, nil)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.Error(t, err)
		require.NotContains(t, string(text), "real")
	})
}

func TestAValueThatRanOutIsFetchedAgain(t *testing.T) {
	var wanted atomic.Value
	vault := filepath.Join(t.TempDir(), "vault")
	r := newRig(t, true, policy.TokenTerms{Command: "cat " + vault}, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+wanted.Load().(string) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, "first-value second-value")
	})
	issue := func(value string) {
		wanted.Store(value)
		require.NoError(t, os.WriteFile(vault, []byte(value), 0o600))
	}
	issue("first-value")
	require.Equal(t, "*********** second-value", r.answer(t, nil))
	issue("second-value")
	require.Empty(t, r.answer(t, nil))
	r.sourceOf(r.Tokens[0].Grants[0]).fetched = time.Time{}
	require.Equal(t, "*********** ************", r.answer(t, nil))
}

func TestTheGatewayShowsAClientCertificate(t *testing.T) {
	r := newRig(t, true, policy.TokenTerms{}, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, len(r.TLS.PeerCertificates)) })
	require.Equal(t, "0", r.answer(t, nil))
	key, err := x509.MarshalPKCS8PrivateKey(r.server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	r.variables["CERT"], r.variables["KEY"] = r.variables[nodeRoots], filepath.Join(t.TempDir(), "key")
	r.client.CloseIdleConnections()
	require.Contains(t, r.answer(t, nil), "your client certificate")
	require.NoError(t, os.WriteFile(r.variables["KEY"], pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	require.Equal(t, "1", r.answer(t, nil))
}

func TestFinishedExchangesAreForgotten(t *testing.T) {
	inBothVersions(t, func(t *testing.T, http2 bool) {
		connections := map[string]bool{}
		r := newRig(t, http2, policy.TokenTerms{}, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
		for range 20 {
			connections[r.answer(t, strings.NewReader("body"))] = true
		}
		require.Len(t, connections, 1)
		require.Eventually(t, func() (none bool) { r.track(func() { none = len(r.open) == 0 }); return none }, 10*time.Second, time.Millisecond)
	})
}

func BenchmarkRequestThroughTheSwap(b *testing.B) {
	r := newRig(b, true, policy.TokenTerms{}, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	for b.Loop() {
		r.answer(b, nil)
	}
}
