package tests

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	companyHost = "packages.corp.test"
	companyURL  = "https://" + companyHost
)

// company is a registry that no name server knows. It is reached only through
// a proxy on loopback, and its certificate comes from an authority that the
// machine does not trust.
type company struct {
	*http.ServeMux
	ca        string // the authority's file, under home
	proxyPort string

	mu    sync.Mutex
	asked map[string]int
}

// atCompany returns the world with the proxy's variables set and the registry granted.
func (w *world) atCompany() (*world, *company) {
	c := &company{ServeMux: http.NewServeMux(), asked: map[string]int{}}
	authority, leaf := w.companyCertificates()
	// With a key beside the certificate, which must not come along.
	key, err := x509.MarshalPKCS8PrivateKey(leaf.PrivateKey)
	require.NoError(w.t, err)
	c.ca = w.write("~/corp/root.pem", string(authority)+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	w.write("~/corp/plain.pem", string(authority))
	registry := httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		if r.Method == http.MethodGet {
			c.asked[r.URL.Path]++
		}
		c.mu.Unlock()
		c.ServeHTTP(rw, r)
	}))
	registry.TLS, registry.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{leaf}}, log.New(io.Discard, "", 0)
	registry.StartTLS()
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != companyHost+":443" {
			rw.WriteHeader(http.StatusForbidden)
		} else if server, err := net.Dial("tcp", registry.Listener.Addr().String()); err == nil {
			client, _, _ := http.NewResponseController(rw).Hijack()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(server, client); server.Close() }()
			_, _ = io.Copy(client, server)
			client.Close()
		}
	}))
	w.t.Cleanup(func() { proxy.Close(); registry.Close() })
	_, c.proxyPort, _ = net.SplitHostPort(proxy.Listener.Addr().String())
	w.policy(`allow.net = ["` + companyHost + `"]`)
	return w.with("https_proxy=" + proxy.URL), c
}

func (w *world) companyCertificates() (authorityPEM []byte, leaf tls.Certificate) {
	issue := func(template, parent *x509.Certificate, signer *ecdsa.PrivateKey) ([]byte, *ecdsa.PrivateKey) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(w.t, err)
		if signer == nil {
			signer = key
		}
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
		require.NoError(w.t, err)
		return der, key
	}
	root := &x509.Certificate{Subject: pkix.Name{CommonName: "corp root"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	rootDER, rootKey := issue(root, root, nil)
	der, key := issue(&x509.Certificate{Subject: pkix.Name{CommonName: companyHost}, DNSNames: []string{companyHost}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}, root, rootKey)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: rootDER}), tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func (c *company) serve(path, contentType, body string) {
	c.HandleFunc(path, func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Content-Type", contentType)
		rw.Header().Set("Cache-Control", "max-age=3600")
		http.ServeContent(rw, r, "", time.Time{}, strings.NewReader(body))
	})
}

// downloads counts the requests for paths that end so.
func (c *company) downloads(suffix string) (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for path, count := range c.asked {
		if strings.HasSuffix(path, suffix) {
			n += count
		}
	}
	return n
}

func packedTar(files map[string]string) string {
	var out bytes.Buffer
	packed := gzip.NewWriter(&out)
	archive := tar.NewWriter(packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))})
		_, _ = io.WriteString(archive, files[name])
	}
	_, _ = archive.Close(), packed.Close()
	return out.String()
}

func packedZip(files map[string]string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, _ := archive.Create(name)
		_, _ = io.WriteString(file, files[name])
	}
	_ = archive.Close()
	return out.String()
}

// leavesAlone checks that work changes nothing in some of the host's folders.
func (w *world) leavesAlone(dirs string, work func()) {
	w.t.Helper()
	list := "find " + dirs + " -printf '%p %s %T@ %m\\n' | sort; find " + dirs + " -type f -exec cat {} + | cksum"
	before := w.sh(list).ok().out
	work()
	require.Equal(w.t, before, w.sh(list).ok().out)
}

// holdsNoSecret looks through all of home, as it is inside, and the environment.
func (w *world) holdsNoSecret() {
	w.t.Helper()
	w.insideSh("env | grep hunter2 || grep -rsl hunter2 ~ || grep -rsl 'PRIVATE KEY' ~/.config || true").prints("")
}

// needInstalled skips a test that lacks a file of a tool's.
func (w *world) needInstalled(path string) string {
	w.t.Helper()
	if _, err := os.Stat(path); err != nil {
		skip(w.t, path+"; `make tools` and .ci/run install what the tests need")
	}
	return path
}
