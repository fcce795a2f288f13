package sshhost

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"cordon/internal/guard/sshconfig"
	"cordon/internal/host"
	"cordon/internal/policy"
)

// Markers of a line in known_hosts.
const (
	authority = "cert-authority"
	revoked   = "revoked"
)

// HostKeys is what the user's known_hosts files say about one server.
type HostKeys struct {
	principal string // what a certificate must name
	entries   []hostKey
}

type hostKey struct {
	marker string
	key    ssh.PublicKey
}

// knownFiles reads each file once.
type knownFiles struct {
	dirs   host.Dirs
	stamps host.Stamps
	texts  map[string]string
}

func newKnownFiles(dirs host.Dirs) *knownFiles {
	return &knownFiles{dirs, host.Stamps{}, map[string]string{}}
}

func (f *knownFiles) text(path string) string {
	text, read := f.texts[path]
	if !read {
		if f.stamps.Add(path); f.stamps[path] != "" && f.dirs.Untouched(path) {
			data, _ := host.ReadFile(path, maxFileSize) // such as /dev/null
			text = string(data)
		}
		f.texts[path] = text
	}
	return text
}

// HostKeys reads the files that ssh would read.
func (s *Server) HostKeys() HostKeys { return s.hostKeys(newKnownFiles(s.config.dirs)) }

func (s *Server) hostKeys(files *knownFiles) HostKeys {
	own, global := s.settings.First("userknownhostsfile"), s.settings.First("globalknownhostsfile")
	if own == nil {
		own = []string{"~/.ssh/known_hosts", "~/.ssh/known_hosts2"}
	}
	if global == nil {
		global = host.Under(filepath.Dir(sshconfig.SystemFile), "ssh_known_hosts", "ssh_known_hosts2")
	}
	alias := first(s.settings, "hostkeyalias")
	keys := HostKeys{principal: strings.ToLower(cmp.Or(alias, s.settings.Host()))}
	// Like ssh, fall back on what is known of the host without its port.
	for _, port := range []uint16{s.Port, 22} {
		if alias != "" {
			port = 22
		}
		for _, path := range s.paths(slices.Concat(own, global)) {
			for _, name := range knownNames(keys.principal, port) {
				keys.collect(files.text(path), name)
			}
		}
		if keys.Known() || port == 22 {
			break
		}
	}
	return keys
}

// knownNames gives this machine all its spellings, since a grant has only one.
func knownNames(name string, port uint16) []string {
	names := []string{name}
	if name == policy.Localhost {
		names = append(names, "127.0.0.1", "::1")
	}
	for i := 0; i < len(names) && port != 22; i++ {
		names[i] = "[" + names[i] + "]:" + strconv.Itoa(int(port))
	}
	return names
}

// collect passes over lines that it cannot read, as ssh does.
func (k *HostKeys) collect(text, name string) {
	for line := range strings.Lines(text) {
		fields, marker := strings.Fields(line), ""
		if len(fields) > 0 && fields[0][0] == '@' {
			marker, fields = fields[0][1:], fields[1:]
		}
		if len(fields) < 3 || fields[0][0] == '#' || marker != "" && marker != authority && marker != revoked || !listed(fields[0], name) {
			continue
		}
		blob, _ := base64.StdEncoding.DecodeString(fields[2])
		if key, err := ssh.ParsePublicKey(blob); err == nil {
			k.entries = append(k.entries, hostKey{marker, key})
		}
	}
}

func listed(hosts, name string) bool {
	hashed, ok := strings.CutPrefix(hosts, "|1|")
	if !ok {
		return sshconfig.Matches(strings.Split(hosts, ","), name)
	}
	saltText, sum, _ := strings.Cut(hashed, "|")
	salt, _ := base64.StdEncoding.DecodeString(saltText)
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
}

// Known reports whether any key could prove the server.
func (k HostKeys) Known() bool {
	return slices.ContainsFunc(k.entries, func(e hostKey) bool { return e.marker != revoked && !k.has(revoked, e.key) })
}

func (k HostKeys) has(marker string, key ssh.PublicKey) bool {
	blob := key.Marshal()
	return slices.ContainsFunc(k.entries, func(e hostKey) bool { return e.marker == marker && bytes.Equal(e.key.Marshal(), blob) })
}

// Proves reports whether whoever holds a host key is this server.
func (k HostKeys) Proves(key ssh.PublicKey) bool {
	cert, certified := key.(*ssh.Certificate)
	if !certified {
		return k.has("", key) && !k.has(revoked, key)
	}
	if k.has(revoked, cert) || k.has(revoked, cert.Key) || k.has(revoked, cert.SignatureKey) {
		return false
	}
	if k.has("", cert.Key) {
		return true
	}
	// A certificate that names nobody would make every server of its authority this one.
	named := slices.IndexFunc(cert.ValidPrincipals, func(name string) bool { return sshconfig.Matches([]string{name}, k.principal) })
	return named >= 0 && cert.CertType == ssh.HostCert && k.has(authority, cert.SignatureKey) &&
		new(ssh.CertChecker).CheckCert(cert.ValidPrincipals[named], cert) == nil
}

// lines writes the entries under one name.
func (k HostKeys) lines(name policy.Host, port uint16) (lines []string) {
	for _, e := range k.entries {
		line := strings.Join(knownNames(name.String(), port), ",") + " " + string(ssh.MarshalAuthorizedKey(e.key))
		if e.marker != "" {
			line = "@" + e.marker + " " + line
		}
		lines = append(lines, line)
	}
	return lines
}
