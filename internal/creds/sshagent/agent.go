// Package sshagent is a launch's own ssh agent. It lists only granted keys, and
// signs only a login to an approved server that has proved who it is, or a git
// commit or tag. Nothing can be added to it, removed or locked.
package sshagent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"cordon/internal/creds"
	"cordon/internal/creds/sshhost"
	"cordon/internal/creds/sshkey"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// Agent serves one launch.
type Agent struct {
	Servers *sshhost.Directory
	Ring    *sshkey.Ring
	Ladder  *creds.Ladder
}

// session is one connection to the agent.
type session struct {
	*Agent
	process string
	bound   *binding
	barred  error // once set, nothing more is listed or signed
}

var (
	errForwarded = errors.New("the agent is not forwarded to servers")
	errBinding   = errors.New("the proof of the server's identity does not hold")
	errUnbound   = errors.New("the client did not say which server it has reached; that takes OpenSSH 8.9 or later")
	errStranger  = errors.New("its host key is not that of an approved server")
)

func (s *session) bind(raw []byte) bool {
	b, ok := parseBinding(raw)
	switch {
	case s.barred != nil:
	case ok && b.forwarded:
		s.barred = errForwarded
	case !ok || s.bound != nil && !bytes.Equal(s.bound.raw, raw):
		s.barred = errBinding
	default:
		s.bound = &b
	}
	return s.barred == nil
}

func (s *session) refuse(use creds.Use, why error) {
	use.Process, use.Credential = s.process, cmp.Or(use.Credential, "an ssh key")
	if fix := voice.Fix(why); fix != "" {
		why = fmt.Errorf("%w; fix: %s", why, fix)
	}
	s.Ladder.Refuse(use, why, policy.Value{})
}

// refuseChange logs a request to add, remove, lock or unlock.
func (s *session) refuseChange(kind byte) {
	if kind >= 17 && kind <= 26 {
		s.refuse(creds.Use{Credential: "the ssh agent", Target: "a change of its keys"}, errors.New("only `cordon allow key` gives it one"))
	}
}

// offer is a granted key, and the server, if any, at which it is about to be used.
type offer struct {
	grant  *policy.Rule
	key    *sshkey.Key
	server *sshhost.Approved
}

func (o offer) has(blob []byte) bool {
	return slices.ContainsFunc(o.key.Forms(), func(form ssh.PublicKey) bool { return bytes.Equal(form.Marshal(), blob) })
}

func (o offer) covers(user string) bool {
	only := o.grant.Terms().Server
	return only == policy.Value{} || o.server.Is(only, user)
}

// offers finds the keys of some grants. The error is about one that is missing.
func (a *Agent) offers(l *sshhost.Listing, grants []*policy.Rule, server *sshhost.Approved) (offers []offer, missing error) {
	if len(grants) == 0 {
		return nil, nil
	}
	view := a.Ring.Look(l.Where(server))
	for _, grant := range grants {
		o := offer{grant: grant, server: server}
		if grant.GPG() || server != nil && !o.covers("") {
			continue
		}
		var err error
		if o.key, err = view.Granted(l.Policy, grant); err != nil {
			missing = err
		} else {
			offers = append(offers, o)
		}
	}
	return offers, missing
}

// proved returns the approved servers whose host key the session is bound to.
func (s *session) proved(l *sshhost.Listing) []*sshhost.Approved {
	return slices.DeleteFunc(slices.Clone(l.Servers), func(server *sshhost.Approved) bool { return !server.Proof.Proves(s.bound.hostKey) })
}

func (s *session) stranger(l *sshhost.Listing) (creds.Use, error) {
	use := creds.Use{Target: "the server with host key " + ssh.FingerprintSHA256(s.bound.hostKey)}
	for _, server := range l.Servers {
		if !server.Proof.Known() {
			return use, fmt.Errorf("%w; %w", errStranger, server.Unknown())
		}
	}
	return use, errStranger
}

// list gives ssh only the keys for its server, which allows just a few tries.
// ssh asks for no signature after an empty list, so that is the refusal to log.
func (s *session) list() (keys []listed) {
	l := s.Servers.Current()
	var offers []offer
	switch {
	case s.barred != nil:
		s.refuse(creds.Use{Target: "another machine"}, s.barred)
	case s.bound == nil:
		offers, _ = s.offers(l, slices.Concat(l.Policy.Keys(false), l.Policy.Keys(true)), nil)
		for _, server := range l.OfOtherAgents() {
			more, _ := s.offers(l, l.Policy.Keys(false), server)
			offers = append(offers, more...)
		}
	default:
		offers = s.listForServer(l)
	}
	for _, o := range offers {
		for _, form := range o.key.Forms() {
			if blob := form.Marshal(); !slices.ContainsFunc(keys, func(k listed) bool { return bytes.Equal(k.Blob, blob) }) {
				keys = append(keys, listed{blob, s.Ring.Dirs.Short(o.key.Name)})
			}
		}
	}
	return keys
}

func (s *session) listForServer(l *sshhost.Listing) (offers []offer) {
	servers, grants := s.proved(l), l.Policy.Keys(false)
	if len(servers) == 0 {
		if len(grants) > 0 {
			s.refuse(s.stranger(l))
		}
		return nil
	}
	var missing error
	for _, server := range servers {
		found, err := s.offers(l, grants, server)
		offers, missing = append(offers, found...), cmp.Or(missing, err)
	}
	if len(offers) > 0 {
		return offers
	}
	target := servers[0].Value(servers[0].Grants[0].User)
	if missing != nil {
		s.refuse(creds.Use{Target: target.String()}, missing)
	} else if usual := servers[0].Candidates(s.Ring); len(usual) > 0 {
		s.refuse(creds.Use{Credential: usual[0].Label(), Target: target.String()}, notFor(usual[0], target))
	}
	return nil
}

func notFor(key *sshkey.Key, server policy.Value) error {
	grant := policy.Value{Kind: policy.Key, Name: key.Name}
	return voice.Advise(errors.New("it is not granted for that"), grant.Command("allow")+" --host "+voice.Word(server.String()))
}

// sign returns nil for a refusal.
func (s *session) sign(ctx context.Context, blob, data []byte, flags agent.SignatureFlags) *ssh.Signature {
	use, key, err := s.judge(blob, data)
	if err == nil {
		err = key.Usable()
	}
	if err != nil {
		s.refuse(use, err)
		return nil
	}
	if s.Ladder.Permit(ctx, use) != nil {
		return nil
	}
	// The server's grant may have ended while a question waited.
	if use.Grant.Terms().Ask != policy.AskNever {
		_, key, err = s.judge(blob, data)
	}
	var signature *ssh.Signature
	if err == nil {
		signature, err = key.Sign(data, flags, s.binding())
	}
	if err != nil {
		s.refuse(use, err)
	}
	return signature
}

func (s *session) binding() []byte {
	if s.bound == nil {
		return nil
	}
	return s.bound.raw
}

// judge finds the grant that covers a signature.
func (s *session) judge(blob, data []byte) (creds.Use, *sshkey.Key, error) {
	l := s.Servers.Current()
	use := creds.Use{Process: s.process, Target: "an unknown server"}
	if key, err := ssh.ParsePublicKey(blob); err == nil {
		use.Credential = "ssh key " + ssh.FingerprintSHA256(key)
	}
	request, hostKey, isLogin := parseLogin(data)
	switch {
	case s.barred != nil:
		return use, nil, s.barred
	case s.bound == nil && forGit(data):
		use.Target = creds.Commits
		offers, _ := s.offers(l, l.Policy.Keys(true), nil)
		return strictest(use, offers, blob, errors.New("it is not granted with --sign"))
	case !isLogin:
		use.Target = "something other than a login or a commit"
		return use, nil, errors.New("no grant allows that")
	case s.bound == nil:
		return use, nil, errUnbound
	case !bytes.Equal(request.ID, s.bound.id) || !sshkey.OneKey(request.Key, blob) || hostKey != nil && !bytes.Equal(hostKey, s.bound.hostBlob):
		return use, nil, errors.New("the login is not part of the session that was proved")
	}
	return s.judgeLogin(l, use, request)
}

func (s *session) judgeLogin(l *sshhost.Listing, use creds.Use, request login) (creds.Use, *sshkey.Key, error) {
	servers := s.proved(l)
	if len(servers) == 0 {
		stranger, err := s.stranger(l)
		use.Target = stranger.Target
		return use, nil, err
	}
	var offers []offer
	target := servers[0].Value(fmt.Sprintf("%.64s", request.User))
	refusal := errors.New("that user is not approved")
	if sshhost.PlainUser(target.User) {
		refusal = voice.Advise(refusal, target.Command("allow"))
	}
	for _, server := range servers {
		if request.User == "" || !server.Admits(request.User) {
			continue
		}
		refusal = errors.New("it is not granted for that")
		found, _ := s.offers(l, l.Policy.Keys(false), server)
		for _, o := range found {
			if o.covers(request.User) {
				offers = append(offers, o)
			} else if o.has(request.Key) && sshhost.PlainUser(target.User) {
				refusal = notFor(o.key, target)
			}
		}
	}
	use.Target = target.String()
	return strictest(use, offers, request.Key, refusal)
}

// strictest picks among the grants of one key, so that a broader one cannot silence a question.
func strictest(use creds.Use, offers []offer, blob []byte, refusal error) (_ creds.Use, key *sshkey.Key, _ error) {
	for _, o := range offers {
		if o.has(blob) && (key == nil || o.grant.Terms().Ask.Stricter(use.Grant.Terms().Ask)) {
			use.Grant, use.Credential, key = o.grant, o.key.Label(), o.key
		}
	}
	if key == nil {
		return use, nil, refusal
	}
	return use, key, nil
}

// Keys returns the granted ssh keys that log in, or else those that sign
// commits, and says what is wrong with one that cannot be found.
func (a *Agent) Keys(sign bool) (keys []*sshkey.Key, missing error) {
	l := a.Servers.Current()
	for _, grant := range l.Policy.Keys(sign) {
		offers, err := a.offers(l, []*policy.Rule{grant}, nil)
		// A server may have an agent of its own, which spares the key its passphrase.
		for _, server := range l.OfOtherAgents() {
			if found, _ := a.offers(l, []*policy.Rule{grant}, server); !sign && len(found) > 0 && found[0].key.Usable() == nil {
				offers, err = found, nil
			}
		}
		if missing = cmp.Or(missing, err); len(offers) > 0 {
			keys = append(keys, offers[0].key)
		}
	}
	return keys, missing
}
