package launch

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"

	"cordon/internal/ask"
	"cordon/internal/creds"
	"cordon/internal/creds/gitsign"
	"cordon/internal/creds/sshkey"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const passphraseTries = 3

// unlockKeys asks for passphrases while the terminal is still cordon's. A key that
// stays locked does not stop the launch: the user's agent may get it later.
func (s *sshLaunch) unlockKeys() {
	login, missing := s.agent.Keys(false)
	signing, missingToo := s.agent.Keys(true)
	for _, err := range slices.CompactFunc([]error{missing, missingToo}, func(a, b error) bool { return a != nil && b != nil && a.Error() == b.Error() }) {
		if err != nil {
			voice.Say(os.Stderr, "a granted key cannot be used: "+withFix(err))
		}
	}
	var seen []string
	for _, key := range slices.Concat(login, signing) {
		if slices.Contains(seen, key.Name) {
			continue
		}
		if seen = append(seen, key.Name); key.NeedsPassphrase() && !creds.Locked(s.Dirs) {
			askPassphrase(key)
		}
		if err := key.Usable(); err != nil {
			voice.Say(os.Stderr, key.Label()+" cannot sign yet: "+withFix(err))
		}
	}
}

func askPassphrase(key *sshkey.Key) {
	tty, err := ask.OpenTerminal()
	if err != nil {
		return
	}
	defer tty.Close()
	for range passphraseTries {
		passphrase := tty.Secret("cordon: passphrase for " + key.Label() + " (Enter to go on without it):")
		if passphrase == "" {
			return
		}
		if err = key.Unlock([]byte(passphrase)); err == nil {
			return
		}
		voice.Say(tty, "that did not unlock it: "+err.Error())
	}
}

func (s *sshLaunch) gpgGrant() (*policy.Rule, error) {
	if grant := gitsign.Grant(s.servers.Current().Policy); grant != nil {
		return grant, nil
	}
	return nil, voice.Advise(errors.New("no GPG key is granted"), "cordon allow key gpg:FINGERPRINT --sign")
}

func (s *sshLaunch) serveGPG([]string) (func(*net.UnixConn), error) {
	grant, err := s.gpgGrant()
	if err != nil {
		s.ladder.Refuse(creds.Use{Credential: "a GPG key", Target: creds.Commits}, err, policy.Value{})
	}
	return func(conn *net.UnixConn) {
		answer, err := gitsign.Sign(s.ladder, grant, func() *policy.Rule { return gitsign.Grant(s.servers.Current().Policy) }, peerProcess(conn), conn)
		if err != nil {
			answer = voice.Printable(withFix(err))
		}
		_, _ = io.WriteString(conn, answer)
	}, err
}

func (s *sshLaunch) serveGPGPublic([]string) (func(*net.UnixConn), error) {
	grant, err := s.gpgGrant()
	if err != nil {
		return nil, err
	}
	public, err := gitsign.Public(s.Dirs, grant)
	return func(conn *net.UnixConn) { _, _ = io.WriteString(conn, public) }, err
}
