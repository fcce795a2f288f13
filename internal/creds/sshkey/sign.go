package sshkey

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"cordon/internal/ask"
	"cordon/internal/voice"
)

// SessionBind is the extension by which ssh tells an agent which server it has reached.
const SessionBind = "session-bind@openssh.com"

func (k *Key) onToken() bool { return strings.HasPrefix(k.Public.Type(), "sk-") }

func (k *Key) loaded() ssh.Signer {
	k.ring.mu.Lock()
	defer k.ring.mu.Unlock()
	return k.ring.signers[string(k.file.private)]
}

// NeedsPassphrase reports whether Unlock would make the key usable.
func (k *Key) NeedsPassphrase() bool {
	return k.held == nil && k.file.encrypted && !k.onToken() && k.loaded() == nil
}

// Usable says why the key cannot sign now, if it cannot.
func (k *Key) Usable() error {
	addIt := "ssh-add " + voice.Word(k.Name)
	if k.file.exposed {
		addIt = "move it to ~/.ssh, and grant it there"
	}
	switch {
	case k.held != nil:
		return nil
	case k.file.private == nil:
		return voice.Advise(errors.New("only its public half is on disk, and your ssh agent does not sign for it"), "unlock the agent that holds it, and keep the file in ~/.ssh")
	case k.onToken():
		return voice.Advise(errors.New("a security key signs only through your ssh agent"), addIt)
	case k.NeedsPassphrase():
		return voice.Advise(errors.New("it needs its passphrase"), addIt)
	}
	return nil
}

// Unlock loads the private key for the rest of the launch.
func (k *Key) Unlock(passphrase []byte) (err error) {
	var signer ssh.Signer
	if k.file.encrypted {
		signer, err = ssh.ParsePrivateKeyWithPassphrase(k.file.private, passphrase)
	} else {
		signer, err = ssh.ParsePrivateKey(k.file.private)
	}
	if err != nil {
		return err
	}
	if !same(signer.PublicKey(), k.Public) {
		return errors.New("its private half does not match its public half")
	}
	k.ring.mu.Lock()
	defer k.ring.mu.Unlock()
	if k.ring.signers == nil {
		k.ring.signers = map[string]ssh.Signer{}
	}
	k.ring.signers[string(k.file.private)] = signer
	return nil
}

// Sign goes through the user's agent if that has the key, so that its own
// conditions hold too. It passes on the session's binding, if there is one.
func (k *Key) Sign(data []byte, flags agent.SignatureFlags, binding []byte) (*ssh.Signature, error) {
	if err := k.Usable(); err != nil {
		return nil, err
	}
	if k.held != nil {
		return k.signInAgent(data, flags, binding)
	}
	if k.loaded() == nil {
		if err := k.Unlock(nil); err != nil {
			return nil, err
		}
	}
	signer, algorithm := k.loaded(), ssh.KeyAlgoRSASHA256
	if flags&agent.SignatureFlagRsaSha512 != 0 {
		algorithm = ssh.KeyAlgoRSASHA512
	}
	if rsa, ok := signer.(ssh.AlgorithmSigner); ok && k.Public.Type() == ssh.KeyAlgoRSA && flags != 0 {
		return rsa.SignWithAlgorithm(rand.Reader, data, algorithm)
	}
	return signer.Sign(rand.Reader, data)
}

func (k *Key) signInAgent(data []byte, flags agent.SignatureFlags, binding []byte) (*ssh.Signature, error) {
	conn, err := k.ring.dial(k.agent, ask.Patience) // it may wait for a touch
	if err != nil {
		return nil, fmt.Errorf("your ssh agent: %w", err)
	}
	defer conn.Close()
	client := agent.NewClient(conn)
	if binding != nil {
		_, _ = client.Extension(SessionBind, binding) // not every agent knows it
	}
	signature, err := client.SignWithFlags(k.held, data, flags)
	if err != nil {
		return nil, fmt.Errorf("your own ssh agent did not sign: %w", err)
	}
	return signature, nil
}
