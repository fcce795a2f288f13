package launch

import (
	"path/filepath"
	"slices"
	"time"

	"cordon/internal/creds/gitsign"
	"cordon/internal/creds/sshhost"
	"cordon/internal/creds/sshkey"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// SSHOffer is what a project needs in order to log in to a server as the user does.
type SSHOffer struct {
	Server policy.Rule
	// Keys are those that ssh would try, the likeliest first, each for this server alone.
	Keys []policy.Rule
	// Route says where the name leads, if the rule does not.
	Route string
	// Notes say what else stands in the way.
	Notes []string
}

// OfferSSH takes a git remote's URL or [USER@]HOST, which may be hostile. It runs
// nothing, and asks nothing of the network. A remote of another kind gives sshhost.ErrNotSSH.
func (s *Scope) OfferSSH(remote string) (SSHOffer, error) {
	typed, err := sshhost.ParseRemote(remote)
	if err != nil {
		return SSHOffer{}, err
	}
	return s.OfferServer(typed)
}

// OfferServer is OfferSSH for a value that the user typed, which may be a pattern.
func (s *Scope) OfferServer(typed policy.Value) (offer SSHOffer, err error) {
	config := sshhost.Load(s.Dirs)
	var server *sshhost.Server
	if offer.Server.Value, server, err = config.Grant(typed); err != nil {
		return offer, err
	}
	if config.Distrust != nil {
		offer.Notes = append(offer.Notes, "cordon leaves out some of your ssh settings, and runs no proxy: "+withFix(config.Distrust))
	}
	ring := &sshkey.Ring{Dirs: s.Dirs}
	var keys []*sshkey.Key
	if server == nil {
		keys = ring.Look(config.Anywhere()).Candidates()
	} else {
		keys = server.Candidates(ring)
		if server.Proxied() || offer.Server.Host != server.Host {
			offer.Route = server.Route()
		}
		if !server.HostKeys().Known() {
			offer.Notes = append(offer.Notes, withFix(server.Unknown()))
		}
	}
	for _, key := range keys {
		// A path that a policy file cannot hold gives way to the fingerprint.
		value, err := policy.ParseGrant(policy.Key, key.Name, s.Base())
		if err != nil {
			value = policy.Value{Kind: policy.Key, Name: key.Fingerprint()}
		}
		offer.Keys = append(offer.Keys, policy.Rule{Value: value}.With(policy.Terms{Server: offer.Server.Value}))
	}
	return offer, nil
}

// HasKeyFor reports whether some key is already granted for a server.
func (s *Scope) HasKeyFor(server policy.Value) (bool, error) {
	access, err := s.Load()
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(access.Keys(false), func(r *policy.Rule) bool { return overlap(r.Terms().Server, server) }), nil
}

// overlap reports whether a key's host, which may be none, has a login in common with a server's grant.
func overlap(only, server policy.Value) bool {
	covers := func(a, b policy.Value) bool {
		return a.Host == b.Host && a.Port == b.Port || policy.New([]policy.Rule{{Value: a}}, time.Time{}).Decide(b).Allowed
	}
	return only.Kind == "" || (covers(only, server) || covers(server, only)) && (only.User == "" || server.User == "" || only.User == server.User)
}

// CheckKey returns a key's grant as it is to be stored, once the key has been
// found, and what else stands in the way of its use.
func (s *Scope) CheckKey(grant policy.Rule) (_ policy.Rule, notes []string, err error) {
	terms := grant.Terms()
	if grant.GPG() {
		terms.Key.Sign = true
		return grant.With(terms), nil, gitsign.Check(s.Dirs, &grant)
	}
	config := sshhost.Load(s.Dirs)
	where := config.Anywhere()
	if terms.Server.Kind != "" {
		var server *sshhost.Server
		if terms.Server, server, err = config.Grant(terms.Server); err != nil {
			return grant, nil, err
		} else if server != nil {
			where = server.Keys()
		}
	}
	grant.Value = s.ResolvedSSH(grant.Value)
	grant = grant.With(terms)
	access, err := s.Load()
	if err != nil {
		return grant, nil, err
	}
	key, err := (&sshkey.Ring{Dirs: s.Dirs}).Look(where).Granted(access.Policy, &grant)
	if err != nil {
		return grant, nil, err
	}
	if key.NeedsPassphrase() {
		notes = append(notes, "each launch will ask for its passphrase, unless your ssh agent has it: ssh-add "+voice.Word(key.Name))
	} else if err := key.Usable(); err != nil {
		notes = append(notes, "it cannot sign yet: "+withFix(err))
	}
	if place, err := s.Resolve(grant.Name); err == nil && place.Exists && filepath.IsAbs(grant.Name) && access.File(policy.Read, place.Path).Allowed {
		notes = append(notes, "launches have been able to read its file; from the next one on, only a read grant that names it opens it")
	}
	approved := slices.ContainsFunc(access.Rules, func(r policy.Rule) bool { return r.Kind == policy.SSH && !r.Deny && overlap(terms.Server, r.Value) })
	switch {
	case approved || terms.Key.Sign:
	case terms.Server.Kind == "":
		notes = append(notes, "it logs in only to approved servers, and there is none yet: cordon allow ssh [USER@]HOST")
	default:
		notes = append(notes, "that server is not approved yet: "+terms.Server.Command("allow"))
	}
	return grant, notes, nil
}

// ResolvedSSH returns an ssh or key value as `cordon allow` stores it.
func (s *Scope) ResolvedSSH(v policy.Value) policy.Value {
	switch v.Kind {
	case policy.Key:
		v.Name = sshkey.Canonical(v.Name)
	case policy.SSH:
		v, _, _ = sshhost.Load(s.Dirs).Grant(v) // as typed, if the configuration makes no sense
	}
	return v
}

func withFix(err error) string {
	if fix := voice.Fix(err); fix != "" {
		return err.Error() + "; fix: " + fix
	}
	return err.Error()
}
