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
	"golang.org/x/sys/unix"

	"cordon/tests/lab"
)

func TestChromiumRunsHeadless(t *testing.T) {
	t.Parallel()
	needPrograms(t, "chromium")
	const flags = " --headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --dump-dom "
	for _, s := range []setup{asUser, asRoot} {
		w := newWorldAs(t, s)
		w.allow("net", "allowed.test")
		w.slowly(confined("sh", "-c", "chromium"+flags+"http://allowed.test/")...).ok().says("hello from allowed.test")
	}
}

func TestPlaywrightDrivesTheBrowserThatItDownloaded(t *testing.T) {
	t.Parallel()
	needPrograms(t, "chromium", "node")
	w := newWorld(t)
	library := w.needInstalled(lab.Tools + "/dev/node_modules/playwright-core")
	w.allow("read", library)
	// Debian's Chromium stands where Playwright would have put its own.
	browser := strings.TrimSpace(w.run("node", "-p", `require("`+library+`").chromium.executablePath()`).ok().out)
	w.script(browser, `exec /usr/bin/chromium "$@"`)
	w.write("~/.cache/ms-playwright/mcp-chrome/Cookies", "hunter2")
	w.write("test.js", `const server = require("http").createServer((_, page) => page.end("<html><button onclick='this.innerText=6*7'>go</button>"))
		server.listen(0, "127.0.0.1", async () => {
			const browser = await require("`+library+`").chromium.launch({channel: "chromium"}), page = await browser.newPage()
			await page.goto("http://localhost:" + server.address().port)
			await page.click("button")
			console.log(await page.innerText("button"))
			await browser.close()
			process.exit()
		})`)
	w.inside("test", "-e", browser).fails()
	w.cordon("allow", "preset", "browser").ok().says("headless browsers", "next launch")
	w.slowly(confined("node", "test.js")...).prints("42\n")
	w.holdsNoSecret()
	w.policy(`deny.preset = ["browser"]`)
	w.inside("test", "-e", browser).fails()
}

func TestHostPostgreSQLIsReachedAtLocalhost(t *testing.T) {
	needPrograms(t, "psql") // not parallel: the preset's test uses the same port
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(servers) == 0 {
		skip(t, "PostgreSQL's server")
	}
	w := newWorld(t).onPath(servers[0])
	w.sh("initdb -NA trust -D ~/data").ok()
	server := w.start("postgres", "-F", "-D", w.path("~/data"), "-k", w.home)
	defer func() { _, _ = server.cmd.Process.Signal(unix.SIGQUIT), server.wait() }()
	eventually(t, func() bool { return strings.Contains(server.err.String(), "ready to accept") }, server.err.String)
	const query = "psql -h localhost -Atc 'select 6*7' postgres"
	w.sh(w.insideSh(query).fails().says("cordon allow tcp localhost:5432").advice("to allow it: ")).ok()
	w.insideSh(query).prints("42\n")
}

func TestRefusedDockerSuggestsComposeOutside(t *testing.T) {
	t.Parallel()
	needPrograms(t, "docker")
	w := newWorld(t)
	socket := w.mkdir("~/run") + "/docker.sock"
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	defer listener.Close()
	w.own(socket)
	go http.Serve(listener, http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { //nolint:errcheck // ends with the listener
		fmt.Fprint(rw, `[{"Id":"c0ffee"}]`)
	}))
	w.write("~/.docker/config.json", `{"note":"hunter2"}`)
	w = w.with("XDG_RUNTIME_DIR=" + w.path("~/run"))
	w.inside("true").ok().omits("cordon:")

	refused := w.insideSh("docker ps -q 2>&1").fails().omits("c0ffee")
	for _, heard := range []string{refused.out, refused.err} { // by the model, and by the user
		require.Regexp(t, "docker compose up. outside.*cordon allow tcp localhost:PORT.*cordon allow preset docker, which amounts to leaving the sandbox", heard)
	}
	w.cordon("log").ok().says("Docker's socket")
	w.cordon("allow", "preset", "docker").ok().says("amounts to leaving the sandbox")
	w.inside("docker", "ps", "-q").prints("c0ffee\n").omits("cordon:")
	w.holdsNoSecret()
	w.cordon("revoke", "preset", "docker").ok()
	w.inside("docker", "ps", "-q").fails()
	w.cordon("allow", "socket", socket).ok().says("amounts to leaving the sandbox")
	w.inside("docker", "ps", "-q").prints("c0ffee\n")
}

func TestPresetNestedLetsSandboxesStartInside(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		needPrograms(t, "bwrap")
		secret, socket := w.write("secret", "hunter2"), w.socket("host.sock")
		w.write("go.mod", "")
		w.write(goCache+"/file", "")
		w.policy(`deny.read = ["` + secret + `"]`)
		const inner = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev echo inner"
		w.insideSh(inner).fails()
		granted := w.cordon("allow", "preset", "nested").ok().says("next launch")
		if w.user == lab.Root {
			granted.says("changes nothing for a launch by root")
			w.insideSh(inner).fails()
			return
		}
		granted.says("can be renamed away")
		w.insideSh(inner).prints("inner\n")
		w.insideSh("unshare -Urm sh -c 'umount secret /.caches; mount -o remount,rw /usr; grep . secret || ls /.caches/own || touch /usr/file'").fails().omits("hunter2")
		w.inside("probe", "unix", socket).exits(1)
	})
}

func TestPresetNestedKeepsTheClientsOwnSandboxOn(t *testing.T) {
	t.Parallel()
	needPrograms(t, "bwrap", "socat")
	for nested, want := range map[bool]string{false: "wrote-home", true: "Read-only file system"} {
		w, mock := newWorld(t).withRealClient(bash("touch ~/file && echo wrote-home"))
		if nested {
			w.allow("preset", "nested")
		}
		w.run("claude", "--dangerously-skip-permissions", "-p", "go").prints("all-steps-done\n")
		results, _ := mock.seen()
		require.Contains(t, results[0], want)
	}
}

func TestNetworkWorksWithoutIPv6Sockets(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.prefix = []string{lab.Bin + "/probe", "break", fmt.Sprint(unix.SYS_SOCKET), fmt.Sprint(int(unix.EAFNOSUPPORT)), "0", fmt.Sprint("=", unix.AF_INET6)}
	w.policy(`allow.net = ["dual.test"]`)
	w.sh("curl -sS -6 https://dual.test").fails()
	w.insideSh("curl -sS https://dual.test").prints("hello from dual.test, got 0 bytes\n").omits("cordon:")
}

// The host's own resolver alone knows the name, as with a VPN, and later the name moves.
func TestNamesAreResolvedOutsideAtEachConnection(t *testing.T) {
	w := newWorld(t) // not parallel: it changes the lab's /etc
	hosts := w.read("/etc/hosts")
	place := func(line string) { require.NoError(t, os.WriteFile("/etc/hosts", []byte(hosts+line), 0o644)) }
	defer place("")
	path := "/" + filepath.Base(w.root)
	lab.Web.HandleFunc(path, func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprint(rw, r.Context().Value(http.LocalAddrContextKey))
	})
	w.allow("net", "moving.test")
	s := w.launchShell()
	for _, addr := range []string{lab.PrivateAddr, lab.OtherAddr} {
		place(addr + " moving.test\n")
		eventually(t, func() bool { return s.succeeds("sleep 0.3; curl -s http://moving.test" + path + " | grep -q " + addr) }, s.out.String)
	}
}

func TestDenyOfOneToolSparesThoseThatShareItsProgram(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	program := w.script("~/bin/box", `echo "I am ${0##*/}"`)
	for _, name := range []string{"ls", "cat", "shred"} {
		w.link("~/bin/"+name, "box")
	}
	w.link("~/bin/alias", w.script("~/bin/single", "true"))
	w = w.onPath(w.path("~/bin"))
	w.policy(`deny.read = ["~/bin/shred", "~/bin/alias"]`)
	w.insideSh("ls; ! ~/bin/shred; ! ~/bin/single").prints("I am ls\n").says("only the name is hidden")
	w.policy(`deny.read = ["` + program + `"]`)
	w.refusesToStart(nil, "also ls, cat and other basic tools")
}

func TestDeniesNeitherWalkNorMarkTheProject(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("go.mod", "")
	w.mkdir(goCache)
	var denied []string
	for i := range 15 {
		denied = append(denied, fmt.Sprintf("%q", w.write(fmt.Sprintf("part%d/private", i), "hunter2")))
	}
	watch, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	require.NoError(t, err)
	defer unix.Close(watch)
	_, err = unix.InotifyAddWatch(watch, w.mkdir("part0/a/b/c"), unix.IN_OPEN|unix.IN_CLOSE)
	require.NoError(t, err)
	events := func(command ...string) int {
		buffer := make([]byte, 64<<10)
		_, _ = unix.Read(watch, buffer)
		w.run(command...).ok()
		n, _ := unix.Read(watch, buffer)
		return max(n, 0)
	}
	require.Positive(t, events("find", "."))
	plain := events(confined("true")...)
	w.policy("deny.read = [" + strings.Join(denied, ",") + "]")
	w.leavesAlone(".", func() {
		require.LessOrEqual(t, events(confined("sh", "-c", "! grep hunter2 part*/private")...), plain)
	})
}

func TestMacOSRulesForEverydayTools(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	check := func(verdict string, accesses ...string) {
		profile := w.write("profile.sb", w.cordon("render-profile", "--os", "macos").ok().out)
		for _, access := range accesses {
			answer := w.cordon(append([]string{"sbpl", "eval", profile}, strings.Fields(access)...)...).ok().out
			require.True(t, strings.HasPrefix(answer, verdict+"\n"), "%s: %s", access, answer)
		}
	}
	browser := []string{
		"mach-register org.chromium.Chromium.MachPortRendezvousServer.596", "mach-lookup org.chromium.Chromium.MachPortRendezvousServer.596",
		"mach-register com.google.chrome.for.testing.MachPortRendezvousServer.596", "mach-register com.google.Chrome.MachPortRendezvousServer.596",
		"mach-register org.chromium.crashpad.child_port_handshake.1", "iokit-open-user-client RootDomainUserClient",
	}
	check("allow", "mach-lookup com.apple.trustd.agent")
	check("deny", browser...)
	w.allow("preset", "browser")
	check("allow", browser...)
	check("deny", "mach-register com.apple.pasteboard.1", "mach-lookup com.apple.windowserver.active", "mach-lookup com.apple.coreservices.launchservicesd", "lsopen", "iokit-open-user-client IOHIDParamUserClient")
}

func TestMacOSSuppliesOptOuts(t *testing.T) {
	onMacOS(t, func(w *world) {
		for _, tool := range []string{"swift", "xcodebuild", "chromium"} {
			w.script("~/my tools/"+tool, `echo "$@"`)
		}
		w = w.onPath(w.path("~/my tools"))
		w.insideSh("swift build -c release; swift --version; chromium page; xcodebuild test; echo $HOMEBREW_AVOID_NESTED_SANDBOXING").
			prints("build --disable-sandbox -c release\n--version\npage\n-IDEPackageSupportDisableManifestSandbox=YES -IDEPackageSupportDisablePluginExecutionSandbox=YES test\n1\n")
		w.allow("preset", "browser")
		w.inside("chromium", "page").prints("--no-sandbox page\n")
	})
}
