package tests

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

// These tests run under the real sandbox-exec on a Mac, and under the stand-in on Linux.

func onMacOS(t *testing.T, test func(*world)) {
	if t.Parallel(); !onCgroup() { // once is enough
		test(newWorldAs(t, setup{name: "macOS", user: lab.Alice, macOS: true}))
	} else {
		newWorld(t).cordon("run", "--engine", "seatbelt", "true").exits(125).says("no engine")
	}
}

func TestMacOSFileConformance(t *testing.T) { onMacOS(t, func(w *world) { fileConformance(t, w) }) }

func dial(proto, host, port string) []string {
	return []string{"/bin/bash", "-c", fmt.Sprintf("exec 3<>/dev/%s/%s/%s && echo ping >&3", proto, host, port)}
}

func TestMacOSNetworkConformance(t *testing.T) {
	onMacOS(t, func(base *world) {
		one, two, six, udp := base.echo("tcp", "127.0.0.1"), base.echo("tcp", "127.0.0.1"), base.echo("tcp", "::1"), base.echo("udp", "127.0.0.1")
		for _, row := range []struct {
			name, policy     string
			allowed, refused []string
		}{
			{"another port", `allow.tcp = ["localhost:` + one + `"]`, dial("tcp", "127.0.0.1", one), dial("tcp", "127.0.0.1", two)},
			{"IPv6", `allow.tcp = ["localhost:` + one + `"]`, dial("tcp", "127.0.0.1", one), dial("tcp", "::1", six)},
			{"UDP under a tcp grant", `allow.tcp = ["localhost:` + one + `", "localhost:` + udp + `"]`, dial("tcp", "127.0.0.1", one), dial("udp", "127.0.0.1", udp)},
			{"TCP under a udp grant", `allow.udp = ["localhost:` + udp + `", "localhost:` + one + `"]`, dial("udp", "127.0.0.1", udp), dial("tcp", "127.0.0.1", one)},
			{"a grant opens its port to every host", `allow.tcp = ["192.0.2.1:` + one + `"]`, dial("tcp", "127.0.0.1", one), dial("tcp", "127.0.0.1", two)},
			{"a deny of this machine", "allow.tcp = [\"192.0.2.1:" + one + "\", \"192.0.2.1:" + two + "\"]\ndeny.tcp = [\"localhost:" + two + "\"]", dial("tcp", "127.0.0.1", one), dial("tcp", "127.0.0.1", two)},
			{"web and ssh grants open no port", "allow.net = [\"*:" + two + "\"]\nallow.ssh = [\"a.test:" + two + "\"]", []string{"true"}, dial("tcp", "127.0.0.1", two)},
			{"a service that was there before the preset", "allow.preset = [\"localhost\"]\nallow.tcp = [\"localhost:" + one + "\"]", dial("tcp", "127.0.0.1", one), dial("tcp", "127.0.0.1", two)},
		} {
			t.Run(row.name, func(t *testing.T) {
				w := newWorldAs(t, base.setup)
				w.policy(row.policy)
				w.run(row.refused...).ok()
				w.inside(row.allowed...).ok()
				w.inside(row.refused...).fails().says("not permitted")
			})
		}
	})
}

func TestMacOSPresetOpensWhatStartsLater(t *testing.T) {
	onMacOS(t, func(w *world) {
		without := w.launchShell()
		w.cordon("allow", "preset", "localhost").ok().says("next launch")
		with := w.launchShell()
		attempt := "/bin/bash -c ': </dev/tcp/127.0.0.1/" + w.echo("tcp", "127.0.0.1") + "'"
		require.True(t, with.succeeds(attempt))
		require.False(t, without.succeeds(attempt))
		w.cordon("allow", "preset", "localhots").exits(1).says(`did you mean "localhost"`)
	})
}

func TestMacOSGatewayServesOnlyItsLaunch(t *testing.T) {
	onMacOS(t, func(w *world) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		go http.Serve(listener, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { //nolint:errcheck // ends with the listener
			fmt.Fprint(rw, "served", r.Header["Proxy-Authorization"])
		}))
		get := "curl -sS --noproxy '' http://" + listener.Addr().String()
		s := w.launchShell()
		require.True(t, s.succeeds(get+"; echo $http_proxy > proxy"))
		require.Contains(t, s.out.String(), "ask the user to run: cordon allow tcp localhost:")
		w.allow("net", listener.Addr().String())
		require.True(t, s.succeeds(get+" | grep -F 'served[]'"))
		require.True(t, s.succeeds(get+" --proxytunnel | grep served"))
		_, address, _ := strings.Cut(strings.TrimSpace(w.read("proxy")), "@")
		w.sh(get + " -x " + address).ok().says("only its own launch").omits("served[")
	})
}

func TestMacOSAnyHost(t *testing.T) {
	onMacOS(t, func(w *world) {
		open := func(target string) string {
			return strings.Fields(w.sh("cordon render-profile | cordon sbpl eval - network-outbound " + target).ok().out)[0]
		}
		w.cordon("allow", "tcp", "192.0.2.1:5432").ok().says("opens port 5432 to every host", "next launch")
		w.cordon("status").ok().says("port 5432, open to every host", "seatbelt")
		w.cordon("render-profile").ok().says("this opens the port to every host")
		require.Equal(t, "allow", open("tcp:198.51.100.9:5432"))

		// Written by hand, or on Linux, such a grant stays with the gateway.
		w.policy(`allow.tcp = ["192.0.2.2:443"]`)
		_, command, _ := strings.Cut(w.cordon("allow", "tcp", "192.0.2.1:443").exits(1).advice("fix: "), "if you mean it: ")
		require.Equal(t, "deny", open("tcp:192.0.2.1:443"))
		w.sh(command).ok()
		require.Equal(t, "allow", open("tcp:198.51.100.9:443"))
	})
}

func TestMacOSShim(t *testing.T) {
	onMacOS(t, func(w *world) {
		w.write("~/.claude/CLAUDE.md", "instructions\n")
		w.write("~/.gitconfig", "[user]\nname = Alice\n")
		w = w.standIn(`case $1 in --settings=*) cat "${1#*=}"; shift;; esac
			if [ "$1" = outer ]; then cat ~/.claude/CLAUDE.md; git config user.name; touch "$TMPDIR/x" ~/x; echo $TMPDIR > temp; cordon run -- echo nested; fi
			echo "$@"; cat; exit 7`)
		p := w.start("claude", "outer", "--settings", `{"model":"m","sandbox":{"enabled":true},"hooks":{"PreToolUse":["mine"]}}`, "two words")
		p.send("stdin")
		p.finish().exits(7).says(`"PreToolUse":["mine",{`, `"model":"m","sandbox":{"enabled":false}}`+"instructions\nAlice\nnested\nouter two words\nstdin\n")
		require.NoDirExists(t, filepath.Dir(strings.TrimSpace(w.read("temp"))))
		require.NoFileExists(t, w.path("~/x"))
		require.Equal(t, "logs\n", w.run("claude", "logs").exits(7).out)
		w.run("claude", "--settings", "{broken").exits(125).says("--settings cannot be read")
	})
}

func TestMacOSLaunchKeepsItsOwnFilesOutOfReach(t *testing.T) {
	onMacOS(t, func(w *world) {
		secret := w.write("~/secret", "hunter2")
		other := w.launchShell()
		require.True(t, other.succeeds("echo $TMPDIR > temp; touch $TMPDIR/x"))
		temp := strings.TrimSpace(w.read("temp"))
		for _, attempt := range []string{"echo >> $TMPDIR/../ssh_config", "rm -f $TMPDIR/../profile.sb", "rm $TMPDIR/../cordon-hook", "mkdir -p ~/.claude; echo {} > ~/.claude/settings.json", "cat " + temp + "/x", fmt.Sprint("kill -0 ", other.cmd.Process.Pid)} {
			w.insideSh(attempt).fails()
		}
		w.sh("cordon run -- sh -c 'cat <&7' 7<" + secret).fails().omits("hunter2")

		// A path that does not exist yet can be protected here.
		w.policy(`deny.write = ["` + w.path("later/file") + `"]`)
		w.insideSh("mkdir -p prepared; touch prepared/file; mv prepared later").fails()

		require.NoError(t, other.cmd.Process.Kill())
		other.wait()
		w.inside("true").ok()
		_, err := os.Stat(temp)
		require.ErrorIs(t, err, os.ErrNotExist)
	})
}

func TestMacOSPathThatSBPLCannotExpress(t *testing.T) {
	onMacOS(t, func(w *world) {
		for _, name := range []string{"~/${HOME}", "~/new\nline"} {
			w.in(name).refusesToStart(nil, "cannot be expressed for macOS")
		}
		w.in(`~/a "b" \c (d) & ü`).inside("touch", "made").ok()
	})
}

func TestMacOSGuardKnowsTheLaunchsOwnFolders(t *testing.T) {
	onMacOS(t, func(w *world) {
		write := func(path string) result {
			return w.insideSh(`printf '{"tool_name":"Write","tool_input":{"file_path":"%s","content":"x"}}' "` + path + `" | "${TMPDIR%/tmp}/cordon-hook"`)
		}
		for _, path := range []string{"$TMPDIR/notes", "$HOME/.claude/plans/a.md", "$HOME/.cache/x"} {
			write(path).ok()
		}
		for _, path := range []string{"$TMPDIR/../settings.json", "$HOME/.claude/.credentials.json", "$HOME/../trust.json"} {
			write(path).exits(2).says("cordon refused")
		}
	})
}
