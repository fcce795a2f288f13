package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cordon/tests/lab"
)

const pemKey = "-----BEGIN " + "PRIVATE KEY-----\nhunter2\n"

func TestUntrackedSecretsAreHidden(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.write("~/.gitconfig", "[user]\nname = Alice\nemail = alice@allowed.test\n")
		hidden := map[string]string{".env": "hunter2", "apps/web/.env.local": "hunter2", "a b/[x].env": "hunter2", "tls/server.key": pemKey, "deploy_key": pemKey, "conf/real": "hunter2"}
		open := map[string]string{".env.example": "x", "tls/cert.pem": "x", "node_modules/a/test.pem": pemKey, "apps/web/main.js": "x", "venv.env/bin/x": "x"}
		w.write(".env.test", "x")
		w.sh("git init -q; git add .; git commit -qm start").ok()
		for name, content := range hidden {
			w.write(name, content)
		}
		w.link("apps/.env", "../conf/real")
		for name, content := range open {
			w.write(name, content)
			w.inside("cat", name).prints(content)
		}
		for name := range hidden {
			w.inside("cat", name).fails().omits("hunter2").says("kept hidden: .env, ", "and 2 more; to open one: cordon allow read .env")
		}
		w.insideSh("cat .env.test; git add -A; git commit -qm all; git mv apps/web/main.js .; git commit -qm move").prints("x")
		w.insideSh("cd tls; git init -q").ok()
		w.insideSh("cd tls; git add -A; git ls-files").prints("cert.pem\n")
		w.sh("git ls-files").says("main.js").omits(".env.local", "server.key", "[x]")
		w.inside("/.guard/cordon-hook", "call", "briefing").says("cannot be read here: .env, ")
		w.cordon("why", "read", ".env").exits(1).says("an untracked secret", "fix: cordon allow read")

		w.allow("read", ".env")
		w.insideSh("cat .env; echo more >> .env; ! cat deploy_key").prints("hunter2")
		w.allow("read", "tls")
		w.inside("cat", "tls/server.key").prints(pemKey)
		w.cordon("revoke", "read", ".env").ok()
		w.inside("cat", ".env").fails()
	})
}

func TestHiddenSecretsStayHidden(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("git init -q").ok()
	w.write("api/.env", "hunter2")
	w.insideSh("! mv api/.env x && ! ln api/.env x && git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),api/.env").ok()
	w.inside("cat", "api/.env").fails()

	// Past the search's reach, with a decoy in its place, and no orderly end.
	launch := w.launchShell()
	require.True(t, launch.succeeds("mkdir -p node_modules/a; mv api node_modules/a/b; mkdir api; echo decoy > api/.env; ! cat node_modules/a/b/.env"))
	require.NoError(t, launch.cmd.Process.Kill())
	launch.wait()
	w.inside("cat", "node_modules/a/b/.env").fails().says("node_modules/a/b/.env; to open one")

	w.insideSh("mv node_modules/a closed").ok()
	w.sh("chmod 311 closed").ok()
	w.sh(w.refusesToStart(nil, "a hidden file may lie in").advice("fix: ")).ok()
	w.inside("cat", "closed/b/.env").fails()

	w.allow("read", w.mkdir("fixtures"))
	w.insideSh("mv closed/b fixtures").ok()
	w.refusesToStart(nil, "has been moved to fixtures/b/.env, which a grant opens")
	w.cordon("revoke", "read", "fixtures").ok()
	w.allow("read", "fixtures")
	w.inside("cat", "fixtures/b/.env").prints("hunter2")

	w.sh("rm -r fixtures/b api").ok()
	require.Empty(t, w.inside("true").ok().err)
}

func TestSearchForSecrets(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for i := range 150 {
		w.mkdir(fmt.Sprint("pkg/", i))
	}
	w.write("pkg/99/deep/.env", "hunter2")
	w.sh("mkfifo pipe.env; ln -s /etc/passwd out.env; ln -s pkg dir.env").ok()
	w.insideSh("cat out.env >/dev/null; ls dir.env/ >/dev/null; ! cat pkg/99/deep/.env").ok()
	w.write("pkg/0/.env", "hunter2")
	w.inside("cat", "pkg/0/.env").fails()

	// One that appears far down is found beside a launch, for the next.
	w.write("pkg/98/.env", "hunter2")
	launch := w.launchShell()
	eventually(t, func() bool { return !strings.Contains(w.insideSh("sleep 0.2; cat pkg/98/.env").out, "hunter2") }, func() string { return "the far search" })

	launch.finish().says("kept hidden: pkg/0/.env, pkg/99/deep/.env;")
}

// The kernel takes a mount away when the host replaces its file, as editors and git do.
func TestWhatTheHostReplacesIsProtectedAgain(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.repository().sh("mkdir -p vault ops/prod ~/notes; for f in .env vault/key ops/prod/main.tf ~/notes/diary ~/notes/open; do echo old > $f; done").ok()
		w.policy(fmt.Sprintf("allow.read = [\"~/notes\"]\ndeny.read = [\"~/notes/diary\", %q]\ndeny.write = [%q]", w.path("vault"), w.path("ops/prod/main.tf")))
		launch := w.launchShell()
		for _, row := range []struct{ onHost, refused string }{
			{"sed -i s/old/new/ .env", "cat .env"},
			{"mv .env .env~; echo new > .env", "cat .env"},
			{"rm .env; sleep 0.1; echo new > .env", "cat .env"},
			{"sed -i s/old/new/ ~/notes/diary", "cat ~/notes/diary"},
			{"rm -r vault; mkdir vault; echo new > vault/key", "cat vault/key"},
			{"sed -i s/old/new/ ops/prod/main.tf", ": >> ops/prod/main.tf"},
			{"for i in $(seq 300); do sed -i s/old/new/ .env ops/prod/main.tf; done", ": >> ops/prod/main.tf || cat .env"},
			{"rm -r ops; mkdir -p ops/prod; echo new > ops/prod/main.tf", ": >> ops/prod/main.tf"},
			{"rm -r .git/hooks; mkdir .git/hooks", "test -w .git/hooks"},
			{"git config user.name Carol", "test ! -L .git/config"},
		} {
			w.sh(row.onHost).ok()
			eventually(t, func() bool { return !launch.succeeds("sleep 0.02; (" + row.refused + ")") }, func() string { return "protection after: " + row.onHost })
		}
		require.False(t, launch.succeeds("mv ops x || mv ops/prod ops/x"))
		w.sh("sed -i s/old/new/ ~/notes/open").ok()
		require.True(t, launch.succeeds("grep -q new ~/notes/open && grep -q new ops/prod/main.tf && touch ops/prod/more && git config pull.rebase true"))
		launch.finish().says("kept hidden: .env;", "/.env was replaced", "/diary was replaced", "/vault was replaced").omits("main.tf was")
		w.sh("cat .env vault/key; git config user.name; git config pull.rebase").prints("new\nnew\nCarol\ntrue\n")
	})
}

func TestLaunchEndsIfAReplacedSecretCannotBeHidden(t *testing.T) {
	t.Parallel()
	w := newWorldAs(t, setup{user: lab.Alice, prefix: broken(unix.SYS_SETNS, unix.EPERM, 0, 0)})
	w.write(".env", "old")
	launch := w.launchShell()
	require.True(t, launch.succeeds("sleep 0.2"))
	w.sh("sed -i s/old/new/ .env").ok()
	launch.wait().exits(125).says(".env was replaced, and cannot be protected again", "fix: start it again")
}
