package tests

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/launch"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/render"
	"cordon/sbpl"
)

func TestSBPLCommands(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("bad.sb", "(version 1)\n(deny default)\n(allow network-outbound (remote ip4 \"192.0.2.3:22\"))\n")
	w.cordon("sbpl", "check", "bad.sb").exits(65).says("bad.sb:3:37", "host must be * or localhost", "^", "hint:")
	w.cordon("sbpl", "check", "--json", "bad.sb").exits(65).says(`"loads": false`)
	w.cordon("sbpl", "eval", "bad.sb", "signal", "self").exits(65)
	w.cordon("sbpl", "check", "missing.sb").exits(65)

	w.write("good.sb", "(version 1)\n(deny default)\n(allow file-read* (subpath (param \"DIR\")))\n")
	w.cordon("sbpl", "check", "good.sb").exits(65)
	w.cordon("sbpl", "check", "good.sb", "-D", "DIR=/a,b").ok().omits("warning")
	w.cordon("sbpl", "check", "good.sb", "-D", "DIR=/tmp/x").ok().says("warning")
	require.Regexp(t, "^allow\n.*good.sb:3", w.cordon("sbpl", "eval", "good.sb", "file-read-data", "/a/b", "-D", "DIR=/a").ok().out)
	require.Regexp(t, "^deny\n.*good.sb:2", w.cordon("sbpl", "eval", "good.sb", "file-read-data", "/ab", "-D", "DIR=/a").ok().out)
	w.cordon("sbpl", "eval", "good.sb", "file-raed-data", "/a").exits(2).says("file-read-data")

	profile := w.cordon("render-profile", "--os", "macos").ok().out
	w.cordon("render-profile", "--os", "macos").prints(profile)
	w.cordon("sbpl", "check", w.write("ours.sb", profile)).ok().omits("warning")
	w.cordon("render-profile", "--os", "linux").ok().says("table inet cordon")
}

// compile runs cordon's own steps in this process, so tests that use it are not parallel.
func (w *world) compile() (*launch.Access, func(sbpl.Operation, string) bool) {
	w.t.Setenv("HOME", w.home)
	w.t.Chdir(w.project)
	scope, err := launch.Here()
	require.NoError(w.t, err)
	p, err := scope.Preview(plan.Seatbelt)
	require.NoError(w.t, err)
	built, err := render.Seatbelt(p)
	require.NoError(w.t, err)
	profile, err := sbpl.Load("profile", built.Text, sbpl.Options{})
	require.NoError(w.t, err)
	require.Empty(w.t, profile.Warnings)
	access, err := scope.Load()
	require.NoError(w.t, err)
	return access, func(op sbpl.Operation, target string) bool {
		asked, err := sbpl.ParseAccess(op, target)
		require.NoError(w.t, err)
		return profile.Eval(asked).Allowed
	}
}

func TestProfileKeepsEveryWayOutClosed(t *testing.T) {
	w := newWorld(t)
	w.write("deep/er/key", "")
	w.policy("allow.preset = [\"localhost\"]\ndeny.read = [\"" + w.path("deep/er/key") + "\"]")
	_, allows := w.compile()
	for _, closed := range []string{
		"lsopen", "appleevent-send com.apple.finder", "job-creation", "authorization-right-obtain system.privilege.admin", "user-preference-write com.apple.dock", "file-mount " + w.project,
		"mach-lookup com.apple.coreservices.launchservicesd", "mach-lookup com.apple.CoreServices.coreservicesd", "mach-lookup com.apple.lsd.mapdb",
		"mach-lookup com.apple.coreservices.quarantine-resolver", "mach-lookup com.apple.coreservices.appleevents", "mach-lookup com.apple.pasteboard.1",
		"mach-lookup xpc:com.apple.anything", "mach-lookup com.apple.SecurityServer", "mach-lookup com.apple.dnssd.service",
		"network-outbound /private/var/run/mDNSResponder", "network-outbound /var/run/docker.sock", "network-outbound " + w.path("host.sock"),
		"network-outbound tcp:192.0.2.1:443", "network-outbound udp:192.0.2.1:53", "network-outbound udp:localhost:53",
		"process-info-pidinfo others", "signal others", "sysctl-read kern.procargs2", "system-fcntl 80", "system-fcntl 110",
		"file-ioctl /dev/tty:2147578994", "file-write-data /dev/ttys009", "file-read-data /System/Volumes/Data" + w.path("~/.ssh/id"),
		"file-write-create " + w.path("~/Library/LaunchAgents/a.plist"), "file-write-data " + w.path("~/.zshrc"), "file-write-data /usr/local/bin/git",
		"file-write-unlink " + w.project, "file-write-unlink " + w.path("deep"), "file-write-create " + w.path("deep/er"),
		"file-link " + w.path("deep/er/key"), "file-clone " + w.path("deep/er/key"), "file-read-metadata " + w.path("deep/er/KEY"),
	} {
		op, target, _ := strings.Cut(closed, " ")
		require.False(t, allows(sbpl.Operation(op), target), closed)
	}
	for _, needed := range []string{
		"process-fork", "process-exec /bin/sh", "signal same-sandbox", "process-info-pidinfo self", "file-read-data /", "file-read-data " + filepath.Dir(w.project),
		"file-map-executable /usr/lib/dyld", "file-read-data /etc/ssl/cert.pem", "file-read-data /Library/Developer/CommandLineTools/usr/bin/git",
		"file-write-data /dev/null", "file-ioctl /dev/tty", "pseudo-tty", "sysctl-read hw.ncpu", "sysctl-write kern.tcsm_enable", "ipc-posix-sem-create /mp",
		"mach-lookup com.apple.system.opendirectoryd.libinfo", "mach-lookup com.apple.trustd.agent", "mach-lookup com.apple.FSEvents",
		"network-inbound tcp:localhost:3000", "network-outbound tcp:localhost:3000", "file-write-unlink " + w.path("deep/er/other"), "file-link " + w.path("a"),
	} {
		op, target, _ := strings.Cut(needed, " ")
		require.True(t, allows(sbpl.Operation(op), target), needed)
	}
}

func TestProfileAgreesWithThePolicy(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	hosts, ports := []string{"localhost", "192.0.2.1", "192.0.2.2", "[2001:db8::1]"}, []string{"22", "53", "443", "5432"}
	verdicts := map[bool]int{}
	for range 40 {
		w := newWorld(t)
		path := func() string {
			p := pick(w.project, w.path("~/data"), w.path("~/.ssh"), w.path("~/.config"))
			for range random.IntN(3) {
				p += "/" + pick("a", "a b", `q"uote`, `back\slash`, "(pa)ren;", "a&b", "ünï🙂")
			}
			return p
		}
		lists := map[string][]string{}
		for range 12 {
			key := pick("allow", "allow", "deny") + "." + pick("read", "write", "tcp", "udp", "net", "ssh")
			value := pick(hosts...) + ":" + pick(ports...)
			if strings.HasSuffix(key, "read") || strings.HasSuffix(key, "write") {
				if value = path(); key[0] == 'a' || random.IntN(2) == 0 {
					w.mkdir(value)
				}
			}
			lists[key] = append(lists[key], "'"+value+"'")
		}
		var text strings.Builder
		for key, values := range lists {
			fmt.Fprintf(&text, "%s = [%s]\n", key, strings.Join(values, ", "))
		}
		w.policy(text.String())
		access, allows := w.compile()
		for range 60 {
			file := path() + "/file"
			for op, kind := range map[sbpl.Operation]policy.Kind{sbpl.FileReadData: policy.Read, sbpl.FileWriteData: policy.Write, sbpl.FileWriteCreate: policy.Write} {
				want := access.File(kind, file).Allowed
				require.Equal(t, want, allows(op, file), "%s %s under\n%s", op, file, &text)
				verdicts[want]++
			}
			kind, target := policy.Kind(pick("tcp", "udp")), pick(hosts...)+":"+pick(ports...)
			asked, err := policy.ParseValue(kind, target, policy.Base{})
			require.NoError(t, err)
			verdict, local := access.Decide(asked), asked.Host.Name == policy.Localhost
			// The documented differences: a raw grant opens its port to every host, except
			// ports 53, 80 and 443, which like web and ssh grants stay with the gateway.
			widened := slices.ContainsFunc(access.Rules, func(r policy.Rule) bool {
				return r.Kind == kind && r.Port == asked.Port && r.OpensPort() && !r.NeedsAnyHost() && access.Decide(r.Value).Allowed
			})
			want := widened
			if local {
				want = verdict.Allowed || widened && verdict.Grantable()
			}
			require.Equal(t, want, allows(sbpl.NetworkOutbound, string(kind)+":"+target), "%s %s under\n%s", kind, target, &text)
		}
	}
	require.Greater(t, min(verdicts[true], verdicts[false]), 1000)
}
