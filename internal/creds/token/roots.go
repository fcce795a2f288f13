package token

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/toolchain"
)

const maxBundle = 16 << 20

// nodeRoots adds to Node's own roots. The other variables replace a program's.
const nodeRoots = "NODE_EXTRA_CA_CERTS"

func rootVariables() []string {
	return []string{
		nodeRoots, "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO",
		"npm_config_cafile", "NIX_SSL_CERT_FILE", "AWS_CA_BUNDLE",
	}
}

func namedRoots(getenv func(string) string) (paths []string) {
	for _, name := range rootVariables() {
		if path := getenv(name); filepath.IsAbs(path) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// systemBundle is where this system keeps its roots, or "".
func systemBundle() string {
	for _, path := range []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem"} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// certificates returns those in some files, each once. Nothing else is taken: a
// bundle may hold a private key. A file that cannot be read has none, as it has for the user's programs.
func certificates(paths []string, parse func([]byte) [][]byte) (all [][]byte) {
	seen := map[string]bool{}
	for _, path := range paths {
		data, _ := host.ReadFile(path, maxBundle)
		for _, der := range parse(data) {
			if !seen[string(der)] {
				all, seen[string(der)] = append(all, der), true
			}
		}
	}
	return all
}

// inPEM leaves out what is not DER, for which some programs refuse a whole bundle.
func inPEM(data []byte) (found [][]byte) {
	for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && len(block.Bytes) == derLength(block.Bytes) {
			found = append(found, block.Bytes)
		}
	}
	return found
}

// derLength returns the length of what starts as every certificate does, or -1.
func derLength(data []byte) int {
	if len(data) < 5 || data[0] != 0x30 || data[1] != 0x82 || data[4] != 0x30 {
		return -1
	}
	return 4 + int(binary.BigEndian.Uint16(data[2:]))
}

func asPEM(der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}) }

func bundleFile(name string, sources []string) file {
	return file{name: name, sources: sources, tail: asPEM, head: func() (bundle []byte) {
		for _, der := range certificates(sources, inPEM) {
			bundle = append(bundle, asPEM(der)...)
		}
		return bundle
	}}
}

// verifier is what the gateway meets real servers with. It is loaded on first use.
type verifier struct {
	once  sync.Once
	roots *x509.CertPool
	err   error
}

// Verifier trusts what the user's own programs do: the system's roots and the
// company's, but none from a file that an agent could have written.
func (s *Swap) Verifier(to policy.Endpoint) (*tls.Config, error) {
	v := &s.verifier
	v.once.Do(func() {
		log.SetOutput(io.Discard) // net/http would quote a server's stray bytes on the terminal
		unsafe := func(path string) bool { return !filepath.IsAbs(path) || !safePath(s.Dirs, path) }
		for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR"} { // which crypto/x509 reads itself
			if slices.ContainsFunc(filepath.SplitList(os.Getenv(name)), unsafe) {
				os.Unsetenv(name)
			}
		}
		if v.roots, v.err = x509.SystemCertPool(); v.err != nil {
			return
		}
		for _, der := range certificates(slices.DeleteFunc(append(namedRoots(s.Getenv), toolchain.CertificateFiles(s.Dirs)...), unsafe), inPEM) {
			v.roots.AppendCertsFromPEM(asPEM(der))
		}
	})
	config := &tls.Config{RootCAs: v.roots}
	if certificate, key := s.Identity(to); certificate != "" {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(certificate, key)
			if err != nil {
				err = fmt.Errorf("your client certificate, whose key must have no passphrase: %w", err)
			}
			return &pair, err
		}
	}
	return config, v.err
}
