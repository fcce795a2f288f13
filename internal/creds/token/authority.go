package token

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"sync"
	"time"

	"cordon/internal/policy"
)

// authority is one launch's CA. Its key is never written down, and it can vouch
// only for the hosts that get tokens.
type authority struct {
	key      *ecdsa.PrivateKey
	template *x509.Certificate
	der      []byte
	leaves   map[policy.Host]func() (*tls.Certificate, error)
}

func newAuthority(hosts []policy.Host) (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(public)
	a := &authority{key: key, leaves: map[policy.Host]func() (*tls.Certificate, error){}, template: &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"cordon, for one launch"}}, SubjectKeyId: id[:20],
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign, PermittedDNSDomainsCritical: true,
	}}
	t := a.template
	for _, host := range hosts {
		names, addrs := namesOf(host)
		t.PermittedDNSDomains = append(t.PermittedDNSDomains, names...)
		for _, ip := range addrs {
			t.PermittedIPRanges = append(t.PermittedIPRanges, &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))})
		}
		a.leaves[host] = sync.OnceValues(func() (*tls.Certificate, error) { return a.issue(host) })
	}
	// A kind of name that is not mentioned would not be limited.
	if t.PermittedDNSDomains == nil {
		t.PermittedDNSDomains = []string{"invalid"}
	}
	if t.PermittedIPRanges == nil {
		t.ExcludedIPRanges = []*net.IPNet{{IP: make(net.IP, 4), Mask: make(net.IPMask, 4)}, {IP: make(net.IP, 16), Mask: make(net.IPMask, 16)}}
	}
	a.der, err = x509.CreateCertificate(rand.Reader, t, t, key.Public(), key)
	return a, err
}

func namesOf(host policy.Host) ([]string, []net.IP) {
	switch host.Name {
	case "":
		return nil, []net.IP{host.Range.Addr().AsSlice()}
	case policy.Localhost:
		return []string{policy.Localhost, policy.LoopbackAlias}, []net.IP{{127, 0, 0, 1}, net.IPv6loopback}
	}
	return []string{host.Name}, nil
}

func (a *authority) issue(host policy.Host) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"cordon's gateway"}}, NotBefore: a.template.NotBefore, NotAfter: a.template.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	leaf.DNSNames, leaf.IPAddresses = namesOf(host)
	der, err := x509.CreateCertificate(rand.Reader, leaf, a.template, key.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// Certificate is for a host of which Edits says so. It is made on first use.
func (s *Swap) Certificate(host policy.Host) (*tls.Certificate, error) {
	a, err := s.authority()
	if err != nil {
		return nil, err
	}
	return a.leaves[host]()
}
