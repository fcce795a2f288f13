package sshhost

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"cordon/internal/creds/sshkey"
	"cordon/internal/host"
	"cordon/internal/policy"
)

func home(t *testing.T, files map[string]string) host.Dirs {
	resolved, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	dirs := host.Dirs{Home: resolved, State: t.TempDir()}
	for name, text := range files {
		require.NoError(t, host.WriteFile(filepath.Join(dirs.Home, ".ssh", name), []byte(strings.ReplaceAll(text, "HOME", dirs.Home)), 0o600))
	}
	return dirs
}

func value(t *testing.T, text string) policy.Value {
	v, err := policy.ParseValue(policy.SSH, text, policy.Base{})
	require.NoError(t, err)
	return v
}

const config = `Include "HOME/.ssh/with space/*"
Host plain
  HostName real.test
  User "deploy" # a comment
  Port=2222
Host web-*
  HostName %h.corp.test
Host behind
  HostName 10.0.0.5
  ProxyJump bastion.test
Host forge.test
  HostName ssh.forge.test
  Port 443
Host ssh.forge.test
  ProxyCommand connect %h %p
Host odd
  User me@corp
Match originalhost matched user root
  Port 2200
Match originalhost maybe !exec "exit 1"
  Port 2201
Match host real.test
  ServerAliveInterval 5
`

var files = map[string]string{"config": config, "with space/more": "Host included\r\n\tHostName more.test\r\n"}

func TestGrantStoresTheRealHostWhereThatIsEnough(t *testing.T) {
	c := Load(home(t, files))
	require.NoError(t, c.Distrust)
	for typed, stored := range map[string]string{
		"plain": "deploy@real.test:2222", "root@plain:23": "root@real.test:23", "included": "more.test", "other.test": "other.test",
		"behind": "behind", "web-1": "web-1", "git@forge.test": "git@forge.test", "odd": "odd", "maybe": "maybe",
		"root@matched": "root@matched:2200", "me@matched": "me@matched", "*.corp.test": "*.corp.test",
	} {
		got, _, err := c.Grant(value(t, typed))
		require.NoError(t, err)
		require.Equal(t, stored, got.String(), typed)
		again, _, _ := c.Grant(got)
		require.Equal(t, got, again)
	}
	_, _, err := Load(home(t, map[string]string{"config": "Port many"})).Grant(value(t, "a.test"))
	require.ErrorContains(t, err, `the port "many"`)
}

func TestNamesLeadWhereSSHLeadsThem(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip("needs ssh")
	}
	dirs := home(t, files)
	for _, name := range []string{"plain", "included", "web-1", "behind", "forge.test", "odd", "matched", "maybe", "other.test"} {
		s, err := Load(dirs).resolve(policy.Host{Name: name}, 0, "", true)
		require.NoError(t, err)
		out, err := exec.Command("ssh", "-GF", dirs.Home+"/.ssh/config", name).Output()
		require.NoError(t, err)
		require.Contains(t, string(out), "\nhostname "+s.Host.String()+"\nport "+strconv.Itoa(int(s.Port))+"\n", name)
	}
}

func TestWhatAGrantApproves(t *testing.T) {
	d := &Directory{Dirs: home(t, files)}
	for _, row := range []struct{ allow, deny, approved, refused string }{
		{"real.test:2222", "", "plain:2222 real.test:2222", "plain real.test behind"},
		{"plain", "", "plain:2222", "plain real.test:2222"},
		{"plain", "real.test:2222", "", "plain:2222"},
		{"behind", "", "behind", "behind:23 10.0.0.5 bastion.test"},
		{"10.0.0.5", "", "10.0.0.5", "behind"}, // another machine, at the same address
		{"*.corp.test", "db.corp.test", "a.corp.test web-1", "db.corp.test a.corp.test:23 corp.test"},
	} {
		rules := []policy.Rule{{Value: value(t, row.allow)}}
		if row.deny != "" {
			rules = append(rules, policy.Rule{Value: value(t, row.deny), Deny: true})
		}
		d.SetPolicy(policy.New(rules, time.Now()))
		for name := range strings.FieldsSeq(row.approved + " " + row.refused) {
			_, err := d.Find(policy.Endpoint{Host: value(t, name).Host, Port: value(t, name).Port})
			require.Equal(t, strings.Contains(" "+row.approved+" ", " "+name+" "), err == nil, "%s under %s", name, row.allow)
		}
	}
	d.SetPolicy(policy.New([]policy.Rule{{Value: value(t, "real.test:2222")}}, time.Now()))
	inside := d.Current().Files("/a b", "/stub", &sshkey.Ring{Dirs: d.Dirs})[ConfigName]
	require.Contains(t, inside, "Match originalhost plain\n  Port 2222\n  HostName real.test\n  User \"deploy\"\n")
	require.Contains(t, inside, "serveraliveinterval 5\n")
	require.NotContains(t, inside, "behind")
}

func TestCommandsThatNameAWritablePathAreDistrusted(t *testing.T) {
	for command, distrusted := range map[string]bool{
		"~/bin/proxy %h": false, `sh -c "/bin/proxy ` + strings.Repeat("--flag ", 50) + `"`: false,
		`"HOME/my app/proxy" %h`: true, `sh -c "proxy --config=%d/code/settings"`: true, "cd ~/code;./proxy": true,
	} {
		dirs := home(t, map[string]string{"config": "Host unused\n ProxyCommand " + command})
		require.NoError(t, errors.Join(dirs.MarkWritable(dirs.Home+"/my app"), dirs.MarkWritable(dirs.Home+"/code")))
		require.Equal(t, distrusted, Load(dirs).Distrust != nil, command)
	}
}

func TestRemotes(t *testing.T) {
	for text, want := range map[string]string{
		"git@Forge.test:me/app.git": "git@forge.test", "forge.test:2222": "forge.test", "me@box": "me@box", "ssh://git@forge.test:2222/app": "git@forge.test:2222",
		"git+ssh://[::1]/app": "localhost", "[git@forge.test:2222]:app": "git@forge.test:2222", "git@[2001:db8::1]:app": "git@2001:db8::1",
	} {
		got, err := ParseRemote(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got.String())
	}
	for _, text := range []string{"https://forge.test/app", "/srv/app.git", "../app", "./a:b", "ext::sh -c x", "file:///app"} {
		_, err := ParseRemote(text)
		require.ErrorIs(t, err, ErrNotSSH, text)
	}
	for _, text := range []string{"", "-oProxyCommand=x:app", "ssh://-x/app", "a;b@forge.test:app", "ssh://a%7Cb@forge.test/app", "$(x):app", "*.test:app", "ssh://*.test/app", "a\x1b@b:c"} {
		_, err := ParseRemote(text)
		require.Error(t, err, text)
	}
}

func FuzzRemotesStayText(f *testing.F) {
	f.Add("git@forge.test:me/app.git")
	f.Add("ssh://git@[::1]:2222/app")
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := ParseRemote(text); err == nil {
			require.Regexp(t, `^([\w.+=,][\w.+=,-]*@)?[\w:\[][\w.:\]-]*$`, v.String())
		}
	})
}

func TestHostKeys(t *testing.T) {
	newKey := func() ssh.Signer {
		_, private, _ := ed25519.GenerateKey(nil)
		signer, err := ssh.NewSignerFromKey(private)
		require.NoError(t, err)
		return signer
	}
	key, ca := newKey().PublicKey(), newKey()
	certify := func(change func(*ssh.Certificate)) ssh.PublicKey {
		cert := &ssh.Certificate{Key: key, CertType: ssh.HostCert, ValidPrincipals: []string{"a.test"}, ValidBefore: ssh.CertTimeInfinity}
		change(cert)
		require.NoError(t, cert.SignCert(rand.Reader, ca))
		return cert
	}
	cert := certify(func(*ssh.Certificate) {})
	forged := *cert.(*ssh.Certificate)
	forged.Key = newKey().PublicKey()
	const trusted = "@cert-authority * CA"
	for i, row := range []struct {
		known  string
		shown  ssh.PublicKey
		proves bool
	}{
		{"[a.test]:2222 KEY", key, true},
		{"b.test,A.test KEY", key, true},
		{knownhosts.HashHostname("[a.test]:2222") + " KEY", key, true},
		{knownhosts.HashHostname("b.test") + " KEY", key, false},
		{"[a.test]:2222 CA\na.test KEY", key, false},
		{"*.test,!a.test KEY", key, false},
		{"#a.test KEY\n@other a.test KEY", key, false},
		{"a.test KEY\n@revoked * KEY", key, false},
		{"a.test KEY", cert, true},
		{trusted, cert, true},
		{trusted, &forged, false},
		{trusted, ca.PublicKey(), false},
		{"* CA", cert, false},
		{trusted + "\n@revoked * CA", cert, false},
		{trusted, certify(func(c *ssh.Certificate) { c.ValidPrincipals = []string{"b.test"} }), false},
		{trusted, certify(func(c *ssh.Certificate) { c.ValidBefore = 1 }), false},
		{trusted, certify(func(c *ssh.Certificate) { c.CertType = ssh.UserCert }), false},
	} {
		known := strings.NewReplacer("KEY", string(ssh.MarshalAuthorizedKey(key)), "CA", string(ssh.MarshalAuthorizedKey(ca.PublicKey()))).Replace(row.known)
		s, err := Load(home(t, map[string]string{"known_hosts": strings.ReplaceAll(known, "\n", "\r\n")})).Resolve(policy.Host{Name: "a.test"}, 2222, "")
		require.NoError(t, err)
		require.Equal(t, row.proves, s.HostKeys().Proves(row.shown), "%d: %s", i, row.known)
	}
}
