package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/ask"
	"cordon/tests/lab"
)

const sshKey = "~/.ssh/id_ed25519"

// sshHost is a real sshd that takes every key in ~/authorized, for any user.
type sshHost struct {
	name, port string
	hostKey    string // the public half
}

func (h sshHost) String() string { return h.name + ":" + h.port }

// login is a command that prints "in" once it has logged in.
func (h sshHost) login(user string) string {
	return fmt.Sprintf("ssh -o BatchMode=yes -p %s %s@%s echo in", h.port, user, h.name)
}

// stranger is login for an agent that will take any host key.
func (h sshHost) stranger(user string) string {
	return strings.Replace(h.login(user), "ssh", "ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null", 1)
}

func (h sshHost) knownAs(name string) string { return name + " " + h.hostKey }
func (h sshHost) known() string              { return h.knownAs("[" + h.name + "]:" + h.port) }

func newSSHWorld(t *testing.T) *world {
	t.Parallel()
	return newWorld(t).withSSHKey()
}

func (w *world) withSSHKey() *world {
	needRoot(w.t)
	needPrograms(w.t, "sshd", "ssh", "ssh-agent")
	w.write("~/.ssh/known_hosts", "")
	w.write("~/authorized", "")
	w.sshKeygen(sshKey)
	return w
}

// sshKeygen makes a key that every test server accepts, and returns its fingerprint.
func (w *world) sshKeygen(name string, args ...string) string {
	w.run(append([]string{"ssh-keygen", "-qt", "ed25519", "-N", "", "-f", w.path(name)}, args...)...).ok()
	w.appendLine("~/authorized", w.read(name+".pub"))
	return strings.Fields(w.run("ssh-keygen", "-lf", w.path(name)+".pub").ok().out)[1]
}

// unknownSSHHost starts allowed.test or other.test, which the user has never seen.
// certify may put a certificate beside the host key.
func (w *world) unknownSSHHost(name string, certify func(public string), options ...string) sshHost {
	key := w.t.TempDir() + "/host"
	require.NoError(w.t, lab.Root.Command("/", w.env, "ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key).Run())
	if certify != nil {
		certify(key + ".pub")
		options = append(options, "HostCertificate "+key+"-cert.pub")
	}
	addr := map[string]string{"allowed.test": lab.AllowedAddr, "other.test": lab.OtherAddr, "127.0.0.1": "127.0.0.1"}[name]
	authorized := w.root + "/authorized" // where any user can read it
	if _, err := os.Lstat(authorized); err != nil {
		require.NoError(w.t, os.Link(w.path("~/authorized"), authorized))
	}
	server, err := lab.StartSSHD(addr, key, append(options, "AuthorizedKeysFile "+authorized, "KexAlgorithms curve25519-sha256")...)
	require.NoError(w.t, err)
	w.t.Cleanup(server.Stop)
	return sshHost{name, server.Port, strings.TrimSpace(w.read(key + ".pub"))}
}

func (w *world) sshHost(name string, options ...string) sshHost {
	h := w.unknownSSHHost(name, nil, options...)
	w.appendLine("~/.ssh/known_hosts", h.known())
	return h
}

// sshConfig also tells the user's own ssh where its files are, since the lab's users have no home.
func (w *world) sshConfig(format string, args ...any) {
	w.write("~/.ssh/config", fmt.Sprintf(format, args...)+"\nHost *\n UserKnownHostsFile "+w.path("~/.ssh/known_hosts")+"\n")
}

// withSSHAgent starts the user's own agent.
func (w *world) withSSHAgent() *world {
	socket := w.root + "/home/agent"
	w.start("ssh-agent", "-Da", socket).await("SSH_AUTH_SOCK", 1)
	return w.with("SSH_AUTH_SOCK=" + socket)
}

// sshQuestion waits for the one question that is open.
func (w *world) sshQuestion() ask.Question {
	w.t.Helper()
	var open []ask.Question
	eventually(w.t, func() bool {
		require.NoError(w.t, json.Unmarshal([]byte(w.cordon("requests", "--json").ok().out), &open))
		return len(open) == 1
	}, func() string { return "a question" })
	return open[0]
}

// holdsNoPartOf checks all that a launch can read of itself, and the log, for a private key.
func (w *world) holdsNoPartOf(key string, launch *shell) {
	w.t.Helper()
	lines := strings.Split(w.read(key), "\n")
	secret := lines[len(lines)-4] // near the end, past the public half
	search := func(text string) bool {
		return launch.succeeds("{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rsah '' ~ /tmp /run /.generated; } > /dev/shm/all; grep -qaF -e " + text + " /dev/shm/all")
	}
	require.False(w.t, search(secret))
	require.False(w.t, launch.succeeds("cat "+w.path(key)))
	w.write("copied", secret)
	require.True(w.t, search(secret))
	w.cordon("log", "--json").ok().omits(secret)
}
