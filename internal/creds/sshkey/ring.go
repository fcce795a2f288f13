// Package sshkey finds the user's ssh keys, in files and in the user's own
// agent, and signs with them. It decides nothing about where they may be used.
package sshkey

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const listTimeout = 3 * time.Second

// Where is where ssh's configuration says that keys are.
type Where struct {
	Agent        string // the socket of the user's agent
	Files        []string
	OnlyFiles    bool // the agent's other keys are not tried
	Certificates []string
}

// Ring keeps the keys that have been loaded, for one launch.
type Ring struct {
	Dirs host.Dirs

	mu      sync.Mutex
	signers map[string]ssh.Signer // by the file's bytes, since its public half is only a claim
}

// Key is a key that has been found. It holds nothing that may be shown but Name and Public.
type Key struct {
	Name         string // a path where it has one, else its fingerprint
	Public       ssh.PublicKey
	Certificates []ssh.PublicKey

	ring  *Ring
	file  file
	agent string
	held  ssh.PublicKey // as the agent lists it, if it does
}

// Fingerprint is as ssh prints it.
func (k *Key) Fingerprint() string { return ssh.FingerprintSHA256(k.Public) }

// Label names the key for people.
func (k *Key) Label() string { return "ssh key " + k.ring.Dirs.Short(k.Name) }

// Forms returns what the key can be offered to a server as.
func (k *Key) Forms() []ssh.PublicKey { return append(slices.Clip(k.Certificates), k.Public) }

// View is the keys as they are now. It asks the user's agent at most once.
type View struct {
	ring  *Ring
	where Where
	held  func() []ssh.PublicKey
}

// Look starts a view.
func (r *Ring) Look(where Where) *View {
	return &View{r, where, sync.OnceValue(func() []ssh.PublicKey { return r.list(where.Agent) })}
}

func (r *Ring) dial(socket string, patience time.Duration) (net.Conn, error) {
	if !r.Dirs.Untouched(socket) {
		return nil, fmt.Errorf("a sandbox could have made %s", socket)
	}
	conn, err := net.DialTimeout("unix", socket, listTimeout)
	if err == nil {
		_ = conn.SetDeadline(time.Now().Add(patience))
	}
	return conn, err
}

// list finds nothing in an agent that is gone, and the files remain.
func (r *Ring) list(socket string) (keys []ssh.PublicKey) {
	conn, err := r.dial(socket, listTimeout)
	if err != nil {
		return nil
	}
	defer conn.Close()
	listed, _ := agent.NewClient(conn).List()
	for _, entry := range listed {
		if key, err := ssh.ParsePublicKey(entry.Blob); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// Find returns the key that a grant names, by path or by fingerprint.
func (v *View) Find(name string) (*Key, error) {
	if filepath.IsAbs(name) {
		f, err := readFile(v.ring.Dirs, name)
		if err != nil {
			return nil, err
		}
		return v.key(f), nil
	}
	beside, _ := filepath.Glob(filepath.Join(v.ring.Dirs.Home, ".ssh/*.pub"))
	for _, path := range slices.Concat(v.where.Files, v.defaultFiles(), beside) {
		if f, err := readFile(v.ring.Dirs, path); err == nil && !f.exposed && ssh.FingerprintSHA256(f.public) == name {
			return v.key(f), nil
		}
	}
	for _, held := range v.held() {
		if ssh.FingerprintSHA256(plain(held)) == name {
			return v.key(file{public: plain(held)}), nil
		}
	}
	return nil, voice.Advise(fmt.Errorf("no key in your ssh agent or in ~/.ssh has the fingerprint %s", name), "add it with ssh-add, or name its file")
}

func (v *View) key(f file) *Key {
	k := &Key{Name: f.path, Public: f.public, ring: v.ring, file: f, agent: v.where.Agent}
	var forms []ssh.PublicKey
	if f.path == "" {
		k.Name = k.Fingerprint()
	}
	for _, path := range append([]string{f.path + "-cert.pub"}, v.where.Certificates...) {
		if filepath.IsAbs(path) {
			forms = append(forms, readPublic(v.ring.Dirs, path))
		}
	}
	if !f.exposed {
		if i := slices.IndexFunc(v.held(), func(held ssh.PublicKey) bool { return same(plain(held), f.public) }); i >= 0 {
			k.held, forms = v.held()[i], append(forms, v.held()...)
		}
	}
	for _, form := range forms {
		if cert, ok := form.(*ssh.Certificate); ok && same(cert.Key, f.public) && !slices.ContainsFunc(k.Certificates, func(c ssh.PublicKey) bool { return same(c, cert) }) {
			k.Certificates = append(k.Certificates, cert)
		}
	}
	return k
}

func (v *View) defaultFiles() []string {
	return host.Under(filepath.Join(v.ring.Dirs.Home, ".ssh"), "id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk")
}

// Candidates returns the keys that ssh would try. Those that the configuration
// names come first, as the likeliest to be meant, and the rest in ssh's order.
func (v *View) Candidates(lastly ...string) (keys []*Key) {
	add := func(k *Key, err error) {
		if err == nil && (k.held != nil || k.file.private != nil) && !slices.ContainsFunc(keys, func(o *Key) bool { return same(o.Public, k.Public) }) {
			keys = append(keys, k)
		}
	}
	for _, path := range v.where.Files {
		add(v.Find(path))
	}
	if !v.where.OnlyFiles {
		for _, held := range v.held() {
			add(v.Find(ssh.FingerprintSHA256(plain(held))))
		}
	}
	if len(v.where.Files) == 0 {
		for _, path := range v.defaultFiles() {
			add(v.Find(path))
		}
	}
	for _, path := range lastly {
		add(v.Find(path))
	}
	return keys
}

// Granted is Find for a grant. A deny wins under any name of the same key.
func (v *View) Granted(p *policy.Policy, grant *policy.Rule) (*Key, error) {
	key, err := v.Find(grant.Name)
	if err != nil {
		return nil, err
	}
	for _, deny := range p.Of(policy.Key) {
		if !deny.Deny || deny.GPG() {
			continue
		}
		denied := deny.Name == key.Fingerprint()
		if filepath.IsAbs(deny.Name) {
			f, err := readFile(v.ring.Dirs, deny.Name)
			denied = err == nil && same(f.public, key.Public)
		}
		if denied {
			return nil, fmt.Errorf("a deny wins over any grant: %s", deny)
		}
	}
	return key, nil
}
