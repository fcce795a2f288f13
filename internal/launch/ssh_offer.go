package launch

import (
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
