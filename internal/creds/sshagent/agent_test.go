package sshagent

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/creds"
	"cordon/internal/creds/sshhost"
	"cordon/internal/creds/sshkey"
	"cordon/internal/host"
	"cordon/internal/policy"
)

// fixture grants a key for git@a.test. b.test is known too, and not approved.
type fixture struct {
	*Agent
	t          testing.TB
	user, a, b ssh.Signer
	events     []audit.Event
}

// seeded keys let a fuzzer's corpus hold proofs that verify.
func seeded(t testing.TB, seed byte) (ssh.Signer, ed25519.PrivateKey) {
	private := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
	signer, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	return signer, private
}

func newFixture(t testing.TB) *fixture {
	t.Setenv("SSH_AUTH_SOCK", "")
	dirs := host.Dirs{Home: t.TempDir(), State: t.TempDir()}
	f := &fixture{t: t}
	f.Agent = &Agent{&sshhost.Directory{Dirs: dirs}, &sshkey.Ring{Dirs: dirs}, &creds.Ladder{
		Dirs: dirs, Record: func(e audit.Event) { f.events = append(f.events, e) }, Granted: func(*policy.Rule) bool { return true },
	}}
	var private ed25519.PrivateKey
	f.user, private = seeded(t, 1)
	f.a, _ = seeded(t, 2)
	f.b, _ = seeded(t, 3)
	block, err := ssh.MarshalPrivateKey(private, "")
	require.NoError(t, err)
	f.write("key", pem.EncodeToMemory(block))
	f.write("known_hosts", []byte("a.test "+string(ssh.MarshalAuthorizedKey(f.a.PublicKey()))+"b.test "+string(ssh.MarshalAuthorizedKey(f.b.PublicKey()))))
	f.grant("~/.ssh/key", policy.Terms{}, "git@a.test")
	return f
}

func (f *fixture) write(name string, data []byte) {
	require.NoError(f.t, host.WriteFile(filepath.Join(f.Ring.Dirs.Home, ".ssh", name), data, 0o600))
}

func (f *fixture) grant(key string, terms policy.Terms, servers ...string) {
	rule := func(kind policy.Kind, text string) policy.Rule {
		v, err := policy.ParseGrant(kind, text, policy.Base{Home: f.Ring.Dirs.Home})
		require.NoError(f.t, err)
		return policy.Rule{Value: v}
	}
	rules := []policy.Rule{rule(policy.Key, key).With(terms)}
	for _, server := range servers {
		rules = append(rules, rule(policy.SSH, server))
	}
	f.Servers.SetPolicy(policy.New(rules, time.Now()))
}

func (f *fixture) proof(claimed, signer ssh.Signer, id string, forwarded bool) []byte {
	signature, err := signer.Sign(rand.Reader, []byte(id))
	require.NoError(f.t, err)
	return ssh.Marshal(struct {
		Key, ID, Signature []byte
		Forwarded          bool
	}{claimed.PublicKey().Marshal(), []byte(id), ssh.Marshal(signature), forwarded})
}

func loginData(id, user string, key, hostKey ssh.PublicKey) []byte {
	l := login{[]byte(id), userAuthType, user, "ssh-connection", "publickey", true, key.Type(), key.Marshal(), nil}
	if hostKey != nil {
		l.Method, l.Rest = "publickey-hostbound-v00@openssh.com", ssh.Marshal(struct{ Key []byte }{hostKey.Marshal()})
	}
	return ssh.Marshal(l)
}

func sshsig(namespace string) []byte {
	return append([]byte("SSHSIG"), ssh.Marshal(struct{ Namespace, Reserved, Algorithm, Hash string }{namespace, "", "sha512", strings.Repeat("h", 64)})...)
}

// signs speaks through the library's client.
func (f *fixture) signs(key ssh.PublicKey, data []byte, proofs ...[]byte) bool {
	near, far := net.Pipe()
	defer near.Close()
	go f.Serve(far, "test")
	client := agent.NewClient(near)
	for _, proof := range proofs {
		_, _ = client.Extension(sshkey.SessionBind, proof) // a refusal shows in what follows
	}
	signature, err := client.Sign(key, data)
	if err == nil {
		require.NoError(f.t, key.Verify(data, signature))
	}
	return err == nil
}

func TestOnlyTheProvedLoginIsSigned(t *testing.T) {
	f := newFixture(t)
	key, a, b := f.user.PublicKey(), f.a.PublicKey(), f.b.PublicKey()
	good, atA := loginData("one", "git", key, a), f.proof(f.a, f.a, "one", false)
	for _, row := range []struct {
		name, refusal string
		data          []byte
		proofs        [][]byte
	}{
		{"a login", "", good, [][]byte{atA}},
		{"at a server without host binding", "", loginData("one", "git", key, nil), [][]byte{atA}},
		{"the same proof twice", "", good, [][]byte{atA, atA}},
		{"no proof", "OpenSSH 8.9", good, nil},
		{"another server", "not that of an approved", loginData("one", "git", key, b), [][]byte{f.proof(f.b, f.b, "one", false)}},
		{"a proof by another key", "does not hold", good, [][]byte{f.proof(f.a, f.b, "one", false)}},
		{"another session", "not part of the session", loginData("two", "git", key, nil), [][]byte{atA}},
		{"another host key", "not part of the session", loginData("one", "git", key, b), [][]byte{atA}},
		{"another user key", "not part of the session", loginData("one", "git", b, a), [][]byte{atA}},
		{"another user", "user is not approved", loginData("one", "root", key, a), [][]byte{atA}},
		{"a second session", "does not hold", good, [][]byte{f.proof(f.b, f.b, "two", false), atA}},
		{"forwarded", "not forwarded", good, [][]byte{f.proof(f.a, f.a, "zero", true), atA}},
		{"more after the login", "other than a login", append(slices.Clone(good), 0), [][]byte{atA}},
		{"a commit", "--sign", sshsig("git"), nil},
	} {
		f.events = nil
		require.Equal(t, row.refusal == "", f.signs(key, row.data, row.proofs...), row.name)
		require.Len(t, f.events, 1, row.name)
		require.Contains(t, f.events[0].Subject+f.events[0].Detail, row.refusal, row.name)
		require.Equal(t, "test", f.events[0].Program, row.name)
	}

	f.grant("~/.ssh/key", policy.Terms{Key: policy.KeyTerms{Sign: true}}, "git@a.test")
	require.True(t, f.signs(key, sshsig("git")))
	require.False(t, f.signs(key, sshsig("git"), atA))
	require.False(t, f.signs(key, sshsig("file")))
	require.False(t, f.signs(key, good, atA))
}

func TestServerRevokedWhileTheQuestionWaits(t *testing.T) {
	f := newFixture(t)
	key, terms := f.user.PublicKey(), policy.Terms{Ask: policy.AskAlways}
	for _, remaining := range []string{"a.test", "b.test"} {
		f.grant("~/.ssh/key", terms, "a.test")
		f.Ladder.Ask = func(context.Context, ask.Question) (ask.Answer, error) {
			f.grant("~/.ssh/key", terms, remaining)
			return ask.Once, nil
		}
		require.Equal(t, remaining == "a.test", f.signs(key, loginData("one", "git", key, nil), f.proof(f.a, f.a, "one", false)))
	}
}

// token is a user's agent that holds a security key, and signs as PROTOCOL.u2f says.
type token struct {
	agent.Agent
	public  ssh.PublicKey
	private ed25519.PrivateKey
}

func (k token) List() ([]*agent.Key, error) {
	return []*agent.Key{{Format: k.public.Type(), Blob: k.public.Marshal()}}, nil
}

func (k token) Sign(_ ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	application, message, touched := sha256.Sum256([]byte("ssh:")), sha256.Sum256(data), []byte{1, 0, 0, 0, 7}
	return &ssh.Signature{Format: k.public.Type(), Blob: ed25519.Sign(k.private, slices.Concat(application[:], touched, message[:])), Rest: touched}, nil
}

func TestSecurityKeySignsThroughTheUsersAgent(t *testing.T) {
	f := newFixture(t)
	_, private := seeded(t, 4)
	key, err := ssh.ParsePublicKey(ssh.Marshal(struct{ Type, Key, Application string }{ssh.KeyAlgoSKED25519, string(private[32:]), "ssh:"}))
	require.NoError(t, err)
	head := ssh.Marshal(struct {
		Cipher, KDF, Options string
		Count                uint32
		Public, Handle       []byte
	}{"none", "none", "", 1, key.Marshal(), []byte("only the token can use this")})
	f.write("sk", pem.EncodeToMemory(&pem.Block{Type: "OPENSSH PRIVATE KEY", Bytes: append([]byte("openssh-key-v1\x00"), head...)}))
	f.grant("~/.ssh/sk", policy.Terms{}, "a.test")
	signs := func() bool { return f.signs(key, loginData("one", "git", key, nil), f.proof(f.a, f.a, "one", false)) }
	require.False(t, signs())
	require.Contains(t, f.events[0].Detail, "fix: ssh-add ")

	dir, err := os.MkdirTemp("", "agent") // short enough for a socket
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	listener, err := net.Listen("unix", dir+"/socket")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = errors.Join(agent.ServeAgent(token{public: key, private: private}, conn), conn.Close())
		}
	}()
	f.write("config", []byte("Host a.test\n IdentityAgent "+dir+"/socket\n"))
	require.True(t, signs())
}

func frame(parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// Whatever comes in, answers are whole, and a signature is only ever for the one approved login.
func FuzzFraming(f *testing.F) {
	x := newFixture(f)
	key := x.user.PublicKey()
	bind := func(server ssh.Signer, id string) []byte {
		return frame([]byte{extension}, frame([]byte(sshkey.SessionBind)), x.proof(server, server, id, false))
	}
	sign := func(data []byte) []byte {
		return frame([]byte{signRequest}, frame(key.Marshal()), frame(data), make([]byte, 4))
	}
	f.Add(slices.Concat(bind(x.a, "one"), frame([]byte{listRequest}), sign(loginData("one", "git", key, x.a.PublicKey()))))
	f.Add(slices.Concat(bind(x.b, "two"), sign(loginData("two", "git", key, nil))))
	f.Add(slices.Concat(sign(sshsig("git")), frame([]byte{17}), frame(), []byte{0, 255, 255, 255}))
	f.Fuzz(func(t *testing.T, input []byte) {
		var out bytes.Buffer
		x.events = nil
		x.Serve(struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(input), &out}, "")
		for in := bytes.NewReader(input); ; {
			request, answer := readFrame(in), readFrame(&out)
			require.Equal(t, request == nil, answer == nil)
			if answer == nil {
				return
			}
			require.Contains(t, []byte{failure, success, listAnswer, 14}, answer[0])
			if answer[0] == 14 {
				require.True(t, bytes.Contains(request, slices.Concat(frame([]byte("one")), []byte{userAuthType}, frame([]byte("git")))))
				require.True(t, slices.ContainsFunc(x.events, func(e audit.Event) bool { return e.Outcome == audit.Allowed }))
			}
		}
	})
}
