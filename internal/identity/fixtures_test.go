package identity

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/blacktop/go-macho/pkg/codesign"
	"github.com/stretchr/testify/require"
)

const arm64, amd64 = 0x0100000c, 0x01000007

// goProgram builds for macOS. Go signs arm64 ad hoc, and leaves amd64 unsigned.
func goProgram(t *testing.T, arch string) []byte {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o644))
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", "program", "main.go")
	build.Dir, build.Env = dir, append(os.Environ(), "GOOS=darwin", "GOARCH="+arch, "CGO_ENABLED=0")
	out, err := build.CombinedOutput()
	require.NoError(t, err, string(out))
	data, err := os.ReadFile(filepath.Join(dir, "program"))
	require.NoError(t, err)
	return data
}

func words(order binary.AppendByteOrder, values ...int) (data []byte) {
	for _, value := range values {
		data = order.AppendUint32(data, uint32(value))
	}
	return data
}

func fat(wide bool, programs ...[]byte) []byte {
	const firstOffset = 4096
	header, body := words(binary.BigEndian, magicFat32, len(programs)), []byte{}
	for _, program := range programs {
		cpu, subtype, offset := int(span(program).little(4)), int(span(program).little(8)), firstOffset+len(body)
		entry := words(binary.BigEndian, cpu, subtype, offset, len(program), 0)
		if wide {
			binary.BigEndian.PutUint32(header, magicFat64)
			entry = words(binary.BigEndian, cpu, subtype, 0, offset, 0, len(program), 0, 0)
		}
		header, body = append(header, entry...), append(body, program...)
	}
	return slices.Concat(header, make([]byte, firstOffset-len(header)), body)
}

func appleExtension(ids ...int) asn1.ObjectIdentifier {
	return append(asn1.ObjectIdentifier{1, 2, 840, 113635, 100, 6}, ids...)
}

// signing describes a signed fixture. Its certificates are shaped like Apple's, and vouch for nothing.
type signing struct {
	cpu              int
	identifier, team string
	purpose          asn1.ObjectIdentifier
	body             string
}

func vendorSigning(body string) signing {
	return signing{arm64, "com.example.tool", "TEAM123456", appleExtension(1, 13), body}
}

func (s signing) certificates(t testing.TB) (chain []*x509.Certificate) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	mark := func(id asn1.ObjectIdentifier) []pkix.Extension {
		return []pkix.Extension{{Id: id, Critical: true, Value: asn1.NullBytes}}
	}
	templates := []*x509.Certificate{
		{Subject: pkix.Name{CommonName: "Test Root", Organization: []string{"Apple Inc."}}, IsCA: true, BasicConstraintsValid: true},
		{Subject: pkix.Name{CommonName: "Test Authority"}, IsCA: true, BasicConstraintsValid: true, ExtraExtensions: mark(appleExtension(2, 6))},
		{Subject: pkix.Name{CommonName: "Example (" + s.team + ")", OrganizationalUnit: []string{s.team}}, ExtraExtensions: mark(s.purpose)},
	}
	for i, template := range templates {
		der, err := x509.CreateCertificate(rand.Reader, template, templates[max(i-1, 0)], public, private)
		require.NoError(t, err)
		certificate, err := x509.ParseCertificate(der)
		require.NoError(t, err)
		chain = append(chain, certificate)
	}
	return chain
}

// cms leaves its lengths open, and its certificates out of order, as codesign does.
func cms(chain []*x509.Certificate) ([]byte, error) {
	open := func(tag byte, parts ...[]byte) []byte {
		return slices.Concat([]byte{tag, 0x80}, slices.Concat(parts...), []byte{0, 0})
	}
	signedData, err := asn1.Marshal(asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 2})
	version, emptySet := []byte{2, 1, 1}, []byte{0x31, 0}
	certificates := open(tagFirst, chain[1].Raw, chain[2].Raw, chain[0].Raw)
	return open(tagSequence, signedData, open(tagFirst, open(tagSequence, version, emptySet, open(tagSequence), certificates, emptySet))), err
}

// program is signed by another implementation than the one that reads it.
func (s signing) program(t testing.TB) []byte {
	const room, headers = 4096, 48
	code := words(binary.LittleEndian, 0xfeedfacf, s.cpu, 0, 2, 1, 16, 0, 0, commandCodeSignature, 16, headers+len(s.body), room)
	code = append(code, s.body...)
	chain := s.certificates(t)
	config := codesign.Config{ID: s.identifier, TeamID: s.team, IsMain: true, CodeSize: uint64(len(code)), CertChain: chain,
		SignerFunction: func([]byte) ([]byte, error) { return cms(chain) }}
	config.InitSlotHashes()
	signature, err := codesign.Sign(bytes.NewReader(code), &config)
	require.NoError(t, err)
	return slices.Concat(code, signature, make([]byte, room-len(signature)))
}
