package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const commitNothing = "git commit -q --allow-empty -m work"

func (w *world) readyToCommit() {
	w.write("~/.gitconfig", "[user]\nname = Alice\nemail = alice@allowed.test\n")
	w.sh("git init -q").ok()
}

func TestCommitsAreSignedByAKeyThatCannotLogIn(t *testing.T) {
	w := newSSHWorld(t)
	a := w.sshHost("allowed.test")
	w.readyToCommit()
	w.sh("git config user.signingKey ~/.ssh/id_ed25519.pub").ok()
	w.write("~/signers", "alice@allowed.test "+w.read(sshKey+".pub"))
	const verify = "git -c gpg.ssh.allowedSignersFile=~/signers verify-"
	signs := func(namespace string) string {
		return "ssh-add -L > /tmp/key.pub && echo text | ssh-keygen -Y sign -n " + namespace + " -f /tmp/key.pub"
	}
	w.allow("ssh", a.String())
	w.allow("key", sshKey)
	s := w.launchShell()
	require.True(t, s.succeeds(a.login("alice")+" && "+commitNothing))
	w.sh(verify + "commit HEAD").fails()
	require.False(t, s.succeeds(signs("git")))

	w.cordon("revoke", "key", sshKey).ok()
	w.allow("key", sshKey, "--sign")
	require.True(t, s.succeeds(commitNothing+" && git tag -sm one v1 && git verify-commit HEAD"), s.err.String())
	w.sh(verify + "commit HEAD; " + verify + "tag v1").ok()
	require.False(t, s.succeeds(a.login("alice")))
	require.True(t, s.succeeds(signs("git")))
	require.False(t, s.succeeds(signs("file")))
	require.True(t, s.succeeds("(git init -q /tmp/fixture && cd /tmp/fixture && "+commitNothing+" && ! git cat-file -p HEAD | grep gpgsig)"))

	w.cordon("lock").ok()
	require.False(t, s.succeeds(commitNothing))
	w.cordon("unlock").ok()
	s.finish()
	w.cordon("log").ok().says("for git commits and tags", "ssh-keygen, run by git")

	w.sh("git worktree add -q ~/code/linked").ok()
	w.in("~/code/linked").insideSh(commitNothing + "; git verify-commit HEAD").ok()
	// A key that is gone leaves no commit unsigned.
	w.sh("rm ~/.ssh/id_*").ok()
	w.insideSh(commitNothing).exits(128).says("a granted key cannot be used")
}

func TestGPGSignsOnlyCommitsAndTags(t *testing.T) {
	t.Parallel()
	needPrograms(t, "gpg", "gpgconf")
	w := newWorld(t)
	w.readyToCommit()
	t.Cleanup(func() { w.run("gpgconf", "--kill", "gpg-agent") })
	listing := w.sh("gpg -q --batch --passphrase '' --quick-gen-key alice@allowed.test ed25519 sign; gpg -K --with-colons").ok()
	key := "gpg:" + strings.Trim(listing.advice("fpr:"), ":")
	const raw = "/.guard/cordon-hook call gpg-sign"

	w.cordon("allow", "key", "gpg:"+strings.Repeat("A", 40)).fails().says("No secret key", "--list-secret-keys")
	s := w.launchShell()
	require.False(t, s.succeeds(raw))
	w.cordon("allow", "key", key).ok().says("--sign")
	require.True(t, s.succeeds(commitNothing+" && git tag -sm one v1 && git verify-commit HEAD && git verify-tag v1"), s.err.String())
	w.sh("git verify-commit HEAD; git verify-tag v1").ok()
	require.True(t, s.succeeds("git cat-file -p HEAD | "+raw+" | grep -q 'BEGIN PGP SIGNATURE'"))
	require.True(t, s.succeeds("echo 'Source: a package' | "+raw+" | grep -q 'signs only git commits and tags'"))
	require.True(t, s.succeeds("{ git cat-file -p HEAD; head -c 2000000 /dev/zero; } | "+raw+" | grep -q 'at most 1 MiB'"))
	require.True(t, s.succeeds("test -z \"$(find ~ -name '*.key'; gpg --no-autostart -K)\""))
	w.sh("test -n \"$(find ~/.gnupg -name '*.key')\"").ok()

	w.allow("key", key, "--ask", "always")
	require.True(t, s.succeeds(commitNothing+" & asker=$!"))
	q := w.sshQuestion()
	require.Contains(t, q.Lines(), "  process     gpg, run by git")
	w.cordon("requests", "deny", q.ID).ok()
	require.False(t, s.succeeds("wait $asker"))
	w.allow("key", key)
	w.cordon("lock").ok()
	require.False(t, s.succeeds(commitNothing))
	w.cordon("unlock").ok()
	require.True(t, s.succeeds(commitNothing))
	require.True(t, s.succeeds("mkfifo /tmp/late; { cat /tmp/late; git cat-file -p HEAD; } | "+raw+" > /tmp/answer & opened=$!; sleep 0.2"))
	w.cordon("revoke", "key", key).ok()
	require.False(t, s.succeeds("git cat-file -p HEAD | "+raw))
	require.False(t, s.succeeds(": > /tmp/late; wait $opened; grep -q 'PGP SIGNATURE' /tmp/answer"), "on a connection from before the revoke")
}
