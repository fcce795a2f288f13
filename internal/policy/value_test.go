package policy

import (
	"testing"

	"github.com/stretchr/testify/require"
)

var base = Base{Home: "/home/u", Dir: "/home/u/app"}

func TestValuesAsPeoplePasteThem(t *testing.T) {
	for _, c := range []struct {
		kind       Kind
		text, want string
	}{
		{Net, " Docs.Example.COM. ", "docs.example.com"},
		{Net, "https://me:secret@example.com:8443/a?b#c", "example.com:8443"},
		{Net, "example.com/docs/a:b", "example.com"},
		{Net, "bücher.example", "xn--bcher-kva.example"},
		{Net, "*.Example.com:81", "*.example.com:81"},
		{Net, "http://127.0.0.1:3000", "localhost:3000"},
		{Net, "app.localhost:3000", "localhost:3000"},
		{Net, "2001:DB8::1", "2001:db8::1"},
		{TCP, "[::1]:5432", "localhost:5432"},
		{TCP, "[::ffff:192.0.2.1]:1", "192.0.2.1:1"},
		{TCP, "10.1.2.3/8:22", "10.0.0.0/8:22"},
		{TCP, "[2001:db8::/32]:22", "[2001:db8::/32]:22"},
		{TCP, "postgres://me:secret@db_1.example:5432/app", "db_1.example:5432"},
		{SSH, "example.com:22", "example.com"},
		{SSH, "git@Example.com:me/repo.git", "git@example.com"},
		{SSH, "ssh://git@example.com:2222/repo", "git@example.com:2222"},
		{Read, "~", "/home/u"},
		{Read, "~/a b/", "/home/u/a b"},
		{Write, "../lib/./x", "/home/u/lib/x"},
		{Env, "APP_*", "APP_*"},
	} {
		v, err := ParseGrant(c.kind, c.text, base)
		require.NoError(t, err, c.text)
		require.Equal(t, c.want, v.String())
	}
}

func TestBadValuesNameTheirCause(t *testing.T) {
	for _, c := range []struct {
		kind        Kind
		text, cause string
	}{
		{Net, "", "empty"},
		{Net, "a..b", "1 to 63"},
		{Net, "good.example\x00.evil.example", "control character"},
		{Net, "a b.example", "only letters"},
		{Net, "ex*.com", "only letters"},
		{Net, "2130706433", "ends in a number"},
		{Net, "0x7f.0x1", "ends in a number"},
		{Net, "127.1", "ends in a number"},
		{Net, "0.0.0.0", "not the address of one host"},
		{Net, "fe80::1%eth0", "not the address of one host"},
		{Net, "example.com:0", "1 to 65535"},
		{TCP, "example.com", "needs a port"},
		{TCP, "*:22", "only for net"},
		{TCP, "127.0.0.0/8:22", "name localhost"},
		{TCP, "10.0.0.0/33:22", "not a range"},
		{UDP, "*.example.com:53", "no wildcard"},
		{SSH, "-oProxyCommand=x@example.com", "not a user name"},
		{Read, "~other/x", "only ~/"},
		{Read, "$HOME/x", "only ~/"},
		{Read, "**/.env", "no wildcards"},
		{Env, "*", "every secret"},
		{Env, "A*B", "not a variable"},
	} {
		_, err := ParseGrant(c.kind, c.text, base)
		require.ErrorContains(t, err, c.cause, c.text)
	}
}

// What is stored is read back as the same value.
func FuzzParseValue(f *testing.F) {
	for i, seed := range []string{"*.a.b:1", "[::1]:2", "10.0.0.0/8:3", "u@h:r/x", "~/a", "../b", "A*", "/s", "http://ü.x/"} {
		f.Add(uint8(i), seed)
	}
	f.Fuzz(func(t *testing.T, n uint8, text string) {
		kind := Kinds()[int(n)%len(Kinds())]
		if v, err := ParseValue(kind, text, base); err == nil && len(text) < 2000 {
			again, err := ParseValue(kind, v.String(), base)
			require.NoError(t, err, v.String())
			require.Equal(t, v, again)
		}
	})
}
