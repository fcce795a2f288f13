package sshhost

import (
	"fmt"
	"slices"
	"sync"

	"cordon/internal/creds/sshkey"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const maxLearned = 1024

// Approved is a server that the policy lets a launch log in to.
type Approved struct {
	*Server
	Grants []*policy.Rule
	Proof  HostKeys
	Direct bool // ssh connects by itself, and needs no relay
}

// Admits reports whether a login as user is approved.
func (a *Approved) Admits(user string) bool {
	return slices.ContainsFunc(a.Grants, func(r *policy.Rule) bool { return r.User == "" || r.User == user })
}

// Listing is the approved servers under one policy. It does not change.
type Listing struct {
	Policy  *policy.Policy
	Config  *Config
	Servers []*Approved

	known *knownFiles
}

// Directory keeps a launch's listing in step with its policy and the user's files.
type Directory struct {
	Dirs host.Dirs

	mu      sync.Mutex
	policy  *policy.Policy
	listing *Listing
	learned []policy.Endpoint // what ssh has asked for under a pattern or a range
}

// Concerns reports whether a policy grants any server or key.
func Concerns(p *policy.Policy) bool {
	for i := range p.Rules {
		if r := &p.Rules[i]; !r.Deny && (r.Kind == policy.SSH || r.Kind == policy.Key) {
			return true
		}
	}
	return false
}

// SetPolicy takes effect at the next use.
func (d *Directory) SetPolicy(p *policy.Policy) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.policy, d.listing = p, nil
}

// Current returns the listing. Its Config is nil while nothing is granted.
func (d *Directory) Current() *Listing {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.current()
}

func (d *Directory) current() *Listing {
	if l := d.listing; l != nil && (l.Config == nil || !l.Config.stamps.Changed() && !l.known.stamps.Changed()) {
		return l
	}
	l := &Listing{Policy: d.policy}
	if d.listing = l; !Concerns(d.policy) {
		return l
	}
	l.Config, l.known = Load(d.Dirs), newKnownFiles(d.Dirs)
	for _, r := range d.policy.Rules {
		if r.Kind == policy.SSH && !r.Deny && single(r.Host) {
			l.add(r.Host, chosen(r.Port))
			l.add(r.Host, r.Port)
		}
	}
	for _, alias := range l.Config.aliases {
		l.add(alias, 0)
	}
	for _, e := range d.learned {
		l.add(e.Host, e.Port)
	}
	return l
}

func (l *Listing) add(name policy.Host, port uint16) {
	s, err := l.Config.Resolve(name, port, "")
	if err != nil || l.find(name, s.Port) != nil {
		return // the mistake is reported when the name is granted
	}
	if grants, direct := s.grants(l.Policy); len(grants) > 0 {
		l.Servers = append(l.Servers, &Approved{s, grants, s.hostKeys(l.known), direct})
	}
}

func (l *Listing) find(name policy.Host, port uint16) *Approved {
	for _, s := range l.Servers {
		if s.Name == name && s.Port == port {
			return s
		}
	}
	return nil
}

// Find returns the server that ssh asks for. A pattern's servers cannot be
// listed beforehand, so each joins the listing here.
func (d *Directory) Find(e policy.Endpoint) (*Approved, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	l := d.current()
	if l.find(e.Host, e.Port) == nil && l.Config != nil && !slices.Contains(d.learned, e) {
		if s, err := l.Config.Resolve(e.Host, e.Port, ""); err == nil {
			if grants, _ := s.grants(l.Policy); len(grants) > 0 {
				d.learned, d.listing = append(d.learned[max(0, len(d.learned)-maxLearned):], e), nil
				l = d.current()
			}
		}
	}
	if s := l.find(e.Host, e.Port); s != nil {
		return s, nil
	}
	v := policy.Value{Kind: policy.SSH, Host: e.Host, Port: e.Port}
	if l.Policy.Connect(e).Allowed && slices.ContainsFunc(l.Servers, func(s *Approved) bool { return s.Name == e.Host }) {
		return nil, voice.Advise(fmt.Errorf("%s is not approved for ssh on port %d", e.Host, e.Port), "leave the port to ssh's configuration")
	}
	return nil, voice.Advise(fmt.Errorf("%s is not an approved ssh server", v), "ask the user to run: "+v.Command("allow"))
}

// Where says where to look for the keys of a server, or of none in particular.
func (l *Listing) Where(server *Approved) sshkey.Where {
	if server != nil {
		return server.Keys()
	}
	where := l.Config.Anywhere()
	for _, s := range l.Servers {
		where.Files = append(where.Files, s.Keys().Files...)
	}
	return where
}

// OfOtherAgents returns the servers for which the user has set another agent than the usual one.
func (l *Listing) OfOtherAgents() []*Approved {
	if len(l.Servers) == 0 {
		return nil
	}
	usual := l.Config.Anywhere().Agent
	return slices.DeleteFunc(slices.Clone(l.Servers), func(s *Approved) bool { return s.Keys().Agent == usual })
}
