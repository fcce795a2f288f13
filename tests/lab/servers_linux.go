package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// Every remote address echoes TCP and UDP on these ports, and serves the web on 80 and 443.
const (
	EchoPort  = "7000"
	OtherPort = "7001"
)

// zone gives each test name its addresses. A name below one of these gets the same.
func zone(name string) []string {
	for ; name != ""; _, name, _ = strings.Cut(name, ".") {
		switch strings.TrimSuffix(name, ".") {
		case "allowed.test", "shared.test", "wild.test":
			return []string{AllowedAddr}
		case "dual.test":
			return []string{AllowedAddr, AllowedAddr6}
		case "six.test":
			return []string{AllowedAddr6}
		case "other.test":
			return []string{OtherAddr, OtherAddr6}
		case "private.test", "private.wild.test":
			return []string{PrivateAddr}
		case "loopback.test", "loopback.wild.test":
			return []string{"127.0.0.1"}
		case "link.test":
			return []string{LinkLocalAddr}
		}
	}
	return nil
}

var asked sync.Map

// Asked reports whether the name server has had a query for a name.
func Asked(name string) bool {
	_, ok := asked.Load(name + ".")
	return ok
}

// Web is the remote web server's routes. Tests add their own.
var Web = http.NewServeMux()

func startServers() error {
	Web.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprintf(w, "hello from %s, got %d bytes\n", r.Host, n)
	})
	Web.HandleFunc("/bytes/{n}", func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.PathValue("n"))
		w.Header().Set("Content-Length", r.PathValue("n"))
		for block := make([]byte, 1<<20); n > 0; n -= len(block) {
			if _, err := w.Write(block[:min(n, len(block))]); err != nil {
				return
			}
		}
	})
	certificate, err := newCertificate()
	errs := []error{err, serveUDP(NameServer+":53", answerDNS)}
	for _, addr := range []string{AllowedAddr, OtherAddr, AllowedAddr6, OtherAddr6, PrivateAddr, LinkLocalAddr} {
		for _, port := range []string{EchoPort, OtherPort} {
			_, err := Echo("tcp", net.JoinHostPort(addr, port))
			errs = append(errs, err, serveUDP(net.JoinHostPort(addr, port), func(b []byte) []byte { return b }))
		}
	}
	server := &http.Server{Handler: Web, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	plain, err := net.Listen("tcp", ":80")
	secure, secureErr := net.Listen("tcp", ":443")
	if err := errors.Join(append(errs, err, secureErr)...); err != nil {
		return err
	}
	go http.Serve(plain, Web)          //nolint:errcheck // runs until the lab ends
	go server.ServeTLS(secure, "", "") //nolint:errcheck // likewise
	return nil
}

func serveUDP(address string, answer func([]byte) []byte) error {
	conn, err := net.ListenPacket("udp", address)
	if err == nil {
		go answerAll(conn, answer)
	}
	return err
}

func answerDNS(query []byte) []byte {
	var m dnsmessage.Message
	if m.Unpack(query) != nil || len(m.Questions) != 1 {
		return nil
	}
	q := m.Questions[0]
	asked.Store(q.Name.String(), true)
	m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
	addrs := zone(q.Name.String())
	if addrs == nil {
		m.RCode = dnsmessage.RCodeNameError
	}
	for _, text := range addrs {
		header := dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET, TTL: 60}
		switch addr := netip.MustParseAddr(text); {
		case addr.Is4() && q.Type == dnsmessage.TypeA:
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: addr.As4()}})
		case addr.Is6() && q.Type == dnsmessage.TypeAAAA:
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: addr.As16()}})
		}
	}
	packed, _ := m.Pack()
	return packed
}

// newCertificate makes one certificate for all test names, and has the lab trust it.
func newCertificate() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "cordon lab"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		DNSNames:    []string{"allowed.test", "*.allowed.test", "shared.test", "*.wild.test", "dual.test", "six.test", "other.test", "private.test", "proxied.test"},
		IPAddresses: []net.IP{net.ParseIP(AllowedAddr), net.ParseIP(OtherAddr), net.ParseIP(PrivateAddr)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	err = os.WriteFile("/etc/ssl/certs/ca-certificates.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
