package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

// TestNetworkConformance is the table that every engine must pass. Each target
// is first reached without cordon, then refused at once under the grants, while
// its twin works.
func TestNetworkConformance(t *testing.T) {
	inEverySetup(t, func(t *testing.T, base *world) {
		names := strings.NewReplacer(
			"$A6", "["+lab.AllowedAddr6+"]", "$B6", "["+lab.OtherAddr6+"]", "$A", lab.AllowedAddr, "$B", lab.OtherAddr, "$NS", lab.NameServer,
			"$PRIVATE", lab.PrivateAddr, "$LAB", lab.LabAddr,
			"$TCP1", base.echo("tcp", "127.0.0.1"), "$TCP2", base.echo("tcp", "127.0.0.1"), "$TCP6", base.echo("tcp", "::1"), "$WILD", base.echo("tcp", ""),
			"$UDP1", base.echo("udp", "127.0.0.1"), "$UDP2", base.echo("udp", "127.0.0.1"))
		for _, row := range []struct{ name, policy, allowed, refused, advice string }{
			{"another address", `allow.tcp = ["$A:7000"]`, "tcp $A:7000", "tcp $B:7000", "tcp $B:7000"},
			{"another port", `allow.tcp = ["$A:7000"]`, "tcp $A:7000", "tcp $A:7001", "tcp $A:7001"},
			{"address and port go together", `allow.tcp = ["$A:7000", "$B:7001"]`, "tcp $B:7001", "tcp $A:7001", "tcp $A:7001"},
			{"another name", `allow.tcp = ["allowed.test:7000"]`, "tcp allowed.test:7000", "tcp shared.test:7000", "tcp shared.test:7000"},
			{"a name on another port", `allow.tcp = ["allowed.test:7000"]`, "tcp ALLOWED.test.:7000", "tcp allowed.test:7001", "tcp allowed.test:7001"},
			{"a granted name's address", `allow.tcp = ["allowed.test:7000"]`, "tcp allowed.test:7000", "tcp $A:7000", "tcp $A:7000"},
			{"a name in the hosts file", `allow.tcp = ["hosts-file.test:7000"]`, "tcp hosts-file.test:7000", "tcp hosts-file.test:7001", "tcp hosts-file.test:7001"},
			{"outside a range", `allow.tcp = ["203.0.113.0/24:7000"]`, "tcp $B:7000", "tcp $PRIVATE:7000", "tcp $PRIVATE:7000"},
			{"a deny within a range", "allow.tcp = [\"203.0.113.0/24:7000\"]\ndeny.tcp = [\"$B\"]", "tcp $A:7000", "tcp $B:7000", ""},
			{"a name at a denied address", "allow.tcp = [\"allowed.test:7000\", \"private.test:7000\"]\ndeny.tcp = [\"10.0.0.0/8\"]", "tcp allowed.test:7000", "tcp private.test:7000", ""},
			{"loopback under the widest range", `allow.tcp = ["0.0.0.0/0:7000", "0.0.0.0/0:$TCP1"]`, "tcp $A:7000", "tcp 127.0.0.1:$TCP1", "tcp localhost:$TCP1"},
			{"UDP under a tcp grant", `allow.tcp = ["$A:7000"]`, "tcp $A:7000", "udp $A:7000", "udp $A:7000"},
			{"TCP under a udp grant", `allow.udp = ["$A:7000"]`, "udp $A:7000", "tcp $A:7000", "tcp $A:7000"},
			{"UDP to another address", `allow.udp = ["$A:7000"]`, "sendto $A:7000", "sendto $B:7000", "udp $B:7000"},
			{"UDP to another name", `allow.udp = ["allowed.test:7000"]`, "udp allowed.test:7000", "udp other.test:7000", "udp other.test:7000"},
			{"UDP over IPv6", `allow.udp = ["$A6:7000"]`, "sendto $A6:7000", "udp $A6:7001", "udp $A6:7001"},
			{"ICMP", `allow.tcp = ["$A:7000"]`, "tcp $A:7000", "ping $A", ""},
			{"IPv6 under an IPv4 grant", `allow.tcp = ["$A:7000"]`, "tcp [::ffff:$A]:7000", "tcp $A6:7000", "tcp $A6:7000"},
			{"another IPv6 address", `allow.tcp = ["$A6:7000"]`, "tcp $A6:7000", "tcp $B6:7000", "tcp $B6:7000"},
			{"an IPv6 range", `allow.tcp = ["[2001:db8::/64]:7000"]`, "tcp $B6:7000", "tcp $B6:7001", "tcp $B6:7001"},
			{"a name with only IPv6", `allow.tcp = ["six.test:7000"]`, "tcp six.test:7000", "tcp other.test:7000", "tcp other.test:7000"},
			{"DNS to the host's server", `allow.net = ["allowed.test"]`, "http allowed.test:80 allowed.test", "dns $NS:53 allowed.test", "udp $NS:53"},
			{"host loopback", `allow.tcp = ["localhost:$TCP1"]`, "tcp 127.0.0.1:$TCP1", "tcp 127.0.0.1:$TCP2", "tcp localhost:$TCP2"},
			{"host loopback over IPv6", `allow.tcp = ["localhost:$TCP1"]`, "tcp localhost:$TCP1", "tcp [::1]:$TCP6", "tcp localhost:$TCP6"},
			{"host loopback over UDP", `allow.udp = ["localhost:$UDP1"]`, "udp 127.0.0.1:$UDP1", "udp 127.0.0.1:$UDP2", ""},
			{"the host by its own address", "", "serve tcp 127.0.0.1:0 true", "tcp $LAB:$WILD", "tcp $LAB:$WILD"},
			{"the host by the unspecified address", `allow.tcp = ["localhost:$TCP1"]`, "tcp localhost:$TCP1", "tcp 0.0.0.0:$TCP2", ""},
			{"the host by a stand-in address", `allow.tcp = ["localhost:$TCP1"]`, "tcp localhost:$TCP1", "tcp 127.200.9.9:$WILD", ""},
			{"another TLS name", `allow.net = ["allowed.test"]`, "tls allowed.test:443 allowed.test", "tls allowed.test:443 shared.test", "net shared.test"},
			{"no TLS name", `allow.net = ["allowed.test", "$B"]`, "tls $B:443 -", "tls allowed.test:443 -", "tcp allowed.test:443"},
			{"another HTTP host", `allow.net = ["allowed.test"]`, "http allowed.test:80 allowed.test:80", "http allowed.test:80 shared.test", "net shared.test"},
			{"another HTTP host, later on", `allow.net = ["allowed.test"]`, "http allowed.test:80 allowed.test allowed.test", "http allowed.test:80 allowed.test shared.test", "net shared.test"},
			{"raw traffic under a net grant", "allow.net = [\"allowed.test:7000\"]\nallow.tcp = [\"other.test:7000\"]", "tcp other.test:7000", "tcp allowed.test:7000", "tcp allowed.test:7000"},
			{"a wildcard's own parent", `allow.net = ["*.wild.test"]`, "tls a.wild.test:443 a.wild.test", "http wild.test:80 wild.test", "net wild.test"},
			{"a wildcard at a private address", `allow.net = ["*.wild.test", "private.test"]`, "http private.test:80 private.test", "http private.wild.test:80 private.wild.test", "net private.wild.test"},
			{"an exact name at loopback", `allow.tcp = ["loopback.test:$TCP1", "private.test:7000"]`, "tcp private.test:7000", "tcp loopback.test:$TCP1", "tcp localhost:$TCP1"},
			{"an exact name at a link-local address", `allow.net = ["link.test", "private.test"]`, "http private.test:80 private.test", "http link.test:80 link.test", ""},
			{"* is the public web", `allow.net = ["*"]`, "http $B:80 $B other.test", "http $PRIVATE:80 $PRIVATE", "tcp $PRIVATE:80"},
			{"a deny under *", "allow.net = [\"*\"]\ndeny.net = [\"other.test\"]", "http allowed.test:80 allowed.test", "http other.test:80 other.test", ""},
		} {
			t.Run(row.name, func(t *testing.T) {
				w := newWorldAs(t, base.setup)
				w.policy(names.Replace(row.policy))
				refused := strings.Fields("probe " + names.Replace(row.refused))
				w.run(refused...).ok()
				w.inside(strings.Fields("probe " + names.Replace(row.allowed))...).ok().omits("cordon:")
				refusal := w.inside(refused...).exits(1)
				if row.advice != "" {
					command := refusal.advice("to allow it: ")
					require.Equal(t, "cordon allow "+names.Replace(row.advice), strings.ReplaceAll(command, "'", ""))
					w.sh(command).ok()
					w.inside(refused...).ok()
				}
			})
		}
	})
}

func TestOwnListenersWork(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		port := 21000 + 10*w.user.ID%7 + len(w.prefix)*100
		for _, pair := range [][3]string{{"tcp", "127.0.0.1", "localhost"}, {"tcp", "[::1]", "[::1]"}, {"tcp", "", "127.0.0.1"}, {"tcp", "", "[::1]"}, {"udp", "127.0.0.1", "127.0.0.1"}} {
			w.inside("probe", "serve", pair[0], fmt.Sprint(pair[1], ":", port), "probe", pair[0], fmt.Sprint(pair[2], ":", port)).ok().omits("cordon:")
		}
		w.inside("probe", "serve", "unix", "own.sock", "probe", "unix", "own.sock").ok()
		w.inside("probe", "serve", "unix", "@own"+w.root, "probe", "unix", "@own"+w.root).ok()
		// Waiting for a server of its own to come up is no refusal.
		w.inside("probe", "tcp", fmt.Sprint("127.0.0.1:", port)).exits(1).says("connection refused").omits("cordon:")
	})
}

func TestHostSocketsAreClosed(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.allow("read", w.mkdir("~/shared"))
		for _, name := range []string{"@" + w.root, "~/agent.sock", "~/shared/s.sock", "daemon.sock"} {
			socket := w.socket(name)
			w.run("probe", "unix", socket).ok()
			w.inside("probe", "unix", socket).exits(1)
			if name[0] != '@' {
				w.allow("socket", socket)
				w.inside("probe", "unix", socket).ok()
			}
		}
	})
}

func TestNamesThatAreNotGrantedNeverLeave(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		unique := strings.ToLower(strings.TrimPrefix(w.root, lab.Work+"/"))
		granted, secret := unique+".allowed.test", unique+".secret.test"
		w.allow("net", granted)
		w.inside("probe", "http", granted+":80", granted).ok()
		w.inside("probe", "http", secret+":80", secret).exits(1)
		require.True(t, lab.Asked(granted))
		require.False(t, lab.Asked(secret))
	})
}

func TestTwoProjectsAtOnce(t *testing.T) {
	inEverySetup(t, func(t *testing.T, one *world) {
		two := one.in("~/code/two")
		one.allow("tcp", "allowed.test:7000")
		two.allow("tcp", "other.test:7000")
		one.write("secret", "one")
		first, second := one.launchShell(), two.launchShell()
		require.True(t, first.succeeds("probe tcp allowed.test:7000"))
		require.True(t, second.succeeds("probe tcp other.test:7000"))
		require.False(t, first.succeeds("probe tcp other.test:7000"))
		require.False(t, second.succeeds("probe tcp allowed.test:7000"))

		require.True(t, first.succeeds("cat "+one.path("secret")+" && echo mine > ~/note && echo mine > /tmp/note"))
		for _, path := range []string{one.path("secret"), "~/note", "/tmp/note"} {
			require.False(t, second.succeeds("cat "+path))
		}

		address := fmt.Sprint("127.0.0.1:", 22000+one.user.ID%7+len(one.prefix)*100)
		require.True(t, first.succeeds("(probe serve tcp "+address+" sleep 60 &); until probe tcp "+address+"; do sleep 0.02; done"))
		require.False(t, second.succeeds("probe tcp "+address))
	})
}
