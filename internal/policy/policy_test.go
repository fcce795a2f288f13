package policy

import (
	"flag"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

// rules reads lines such as "allow net a.test" and "default deny read /a".
func rules(t *testing.T, lines ...string) *Policy {
	var all []Rule
	for _, line := range lines {
		rule := Rule{Source: Source{Layer: User}}
		if rest, ok := strings.CutPrefix(line, "default "); ok {
			line, rule.Source.Layer = rest, Default
		}
		words := strings.Fields(line)
		var err error
		rule.Deny = words[0] == "deny"
		rule.Value, err = ParseValue(Kind(words[1]), words[2], base)
		require.NoError(t, err)
		all = append(all, rule)
	}
	return New(all, time.Now())
}

func TestDecisions(t *testing.T) {
	for _, c := range []struct{ rules, allowed, refused string }{
		{"allow net a.test", "tcp a.test:443", "tcp a.test:22"},
		{"allow net a.test", "net a.test", "net b.a.test"},
		{"allow net a.test:443", "net a.test:443", "net a.test"},
		{"allow net *.a.test", "net c.b.a.test", "net evila.test"},
		{"allow net *", "net 203.0.113.1", "net 169.254.0.1"},
		{"allow net *", "net a.test", "net localhost"},
		{"allow ssh a.test; allow net a.test:8443; deny net a.test", "ssh a.test", "net a.test:8443"},
		{"allow tcp a.test:443; allow tcp a.test:1; deny net a.test", "tcp a.test:1", "tcp a.test:443"},
		{"allow net a.test; allow udp a.test:443; deny tcp a.test", "udp a.test:443", "net a.test"},
		{"allow tcp 10.0.0.0/16:1", "tcp 10.0.1.0/24:1", "tcp 10.0.0.0/8:1"},
		{"allow tcp localhost:1; allow tcp a.test:1; deny tcp 0.0.0.0/0", "tcp a.test:1", "tcp localhost:1"},
		{"allow write /a", "read /a/b", "read /ab"},
		{"allow write /a; deny write /a/b", "read /a/b", "write /a/b/c"},
		{"allow write /a; default deny read /a/b; allow read /a/b", "read /a/b/c", "write /a/b/c"},
		{"default allow read /a; default deny read /a; default allow read /a/b", "read /a/b", "read /a"},
		{"allow write /a; allow socket /a/s", "socket /a/s", "socket /a/t"},
		{"allow socket /a/s; allow socket /b/s; deny read /a", "socket /b/s", "socket /a/s"},
		{"default allow env A_*; default deny env A_B; default deny env A_C; allow env A_C", "env A_C", "env A_B"},
		{"allow env A_B; allow env B; deny env A_*", "env B", "env A_B"},
	} {
		p := rules(t, strings.Split(c.rules, "; ")...)
		for ask, want := range map[string]bool{c.allowed: true, c.refused: false} {
			kind, text, _ := strings.Cut(ask, " ")
			v, err := ParseValue(Kind(kind), text, base)
			require.NoError(t, err)
			require.Equal(t, want, p.Decide(v).Allowed, "%s under %s", ask, c.rules)
		}
	}
}

func TestWhereANameMayResolve(t *testing.T) {
	p := rules(t, "allow net a.test", "allow net *.test")
	for addr, want := range map[string][2]bool{ // exact, wildcard
		"203.0.113.1": {true, true}, "64:ff9b::cb00:7101": {true, true},
		"10.0.0.1": {true, false}, "100.100.1.1": {true, false}, "fd00::1": {true, false}, "64:ff9b::a00:1": {true, false},
		"127.0.0.1": {}, "127.9.9.9": {}, "::ffff:127.0.0.1": {}, "0.0.0.0": {}, "::": {}, "169.254.7.7": {}, "fe80::1": {}, "224.0.0.1": {},
	} {
		for i := range want {
			require.Equal(t, want[i], p.Resolved(&p.Rules[i], Endpoint{Port: 443}, netip.MustParseAddr(addr)).Allowed, "%s under %s", addr, p.Rules[i])
		}
	}
}

func TestExpiry(t *testing.T) {
	now := time.Now()
	grant := []Rule{{Value: Value{Kind: Env, Name: "A"}, Until: now}}
	require.True(t, New(grant, now.Add(-1)).Variable("A").Allowed)
	require.Equal(t, now, New(grant, now.Add(-1)).NextExpiry())
	require.False(t, New(grant, now).Variable("A").Allowed)
}

// The indexed decision agrees with reading the rules one by one, in any order.
func TestFileAgreesWithANaiveModel(t *testing.T) {
	path := rapid.StringMatching(`(/(a|b|ab)){1,3}`)
	kind := rapid.SampledFrom([]Kind{Read, Write})
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Rule {
			return Rule{Value: Value{Kind: kind.Draw(t, "kind"), Path: path.Draw(t, "path")}, Deny: rapid.Bool().Draw(t, "deny"), Source: Source{Layer: rapid.SampledFrom([]Layer{Default, User}).Draw(t, "layer")}}
		}), 0, 6).Draw(t, "rules")
		access, target := kind.Draw(t, "access"), path.Draw(t, "target")
		covers := func(r Rule) bool { return strings.HasPrefix(target+"/", r.Path+"/") }
		want := false
		for _, allow := range all {
			stands := !allow.Deny && covers(allow) && (access == Read || allow.Kind == Write)
			for _, deny := range all {
				opened := deny.Source.Layer == Default && (len(allow.Path) > len(deny.Path) || allow.Path == deny.Path && allow.Source.Layer == User)
				stands = stands && (!deny.Deny || !covers(deny) || access == Read && deny.Kind == Write || opened)
			}
			want = want || stands
		}
		require.Equal(t, want, New(all, time.Now()).File(access, target).Allowed)
	})
}
