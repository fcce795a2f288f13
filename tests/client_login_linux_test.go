package tests

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

const hostLogin = "~/.claude/.credentials.json"

// loginService plays the vendor's hosts behind the user's own proxy. Like the
// real one, it takes each refresh token once.
type loginService struct {
	api *mockAPI

	mu               sync.Mutex
	issued, rejected int
}

func (s *loginService) counts() (issued, rejected int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.issued, s.rejected
}

func (s *loginService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/v1/oauth/token":
		var grant struct {
			Refresh string `json:"refresh_token"`
			Code    string
		}
		_ = json.NewDecoder(r.Body).Decode(&grant)
		s.mu.Lock()
		defer s.mu.Unlock()
		if grant.Code != "from-the-browser" && grant.Refresh != fmt.Sprint("refresh-", s.issued) {
			s.rejected++
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			return
		}
		s.issued++
		time.Sleep(500 * time.Millisecond) // a distant server, so that clients overlap
		fmt.Fprintf(w, `{"access_token":"access-%d","refresh_token":"refresh-%[1]d","expires_in":28800,"scope":"user:inference user:profile"}`, s.issued)
	case "/api/oauth/profile":
		fmt.Fprint(w, `{"account":{"uuid":"account-1","email":"alice@allowed.test"},"organization":{"uuid":"organization-1","organization_type":"claude_max"}}`)
	case "/api/hello", "/v1/oauth/hello", "/api/oauth/claude_cli/roles":
		fmt.Fprint(w, "{}")
	default:
		s.api.ServeHTTP(w, r)
	}
}

// withLoginService is withRealClient for someone who has a subscription, and no API key.
func (w *world) withLoginService() (*world, *loginService) {
	w, api := w.withRealClient()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(w.t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "login service"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, DNSNames: []string{"api.anthropic.com", "platform.claude.com"},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(w.t, err)
	service := &loginService{api: api}
	server := httptest.NewUnstartedServer(service)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	server.StartTLS()
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(rw).Hijack()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far); near.Close() }()
		_, _ = io.Copy(far, near)
	}))
	w.t.Cleanup(func() { proxy.Close(); server.Close() })
	ca := w.write("~/login-ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	return w.with("ANTHROPIC_API_KEY=", "ANTHROPIC_BASE_URL=", "HTTPS_PROXY="+proxy.URL, "NODE_EXTRA_CA_CERTS="+ca), service
}

func TestRealClientsInTwoLaunchesRefreshOnce(t *testing.T) {
	t.Parallel()
	w, service := newWorld(t).withLoginService()
	w.write(hostLogin, login("0", 1000))
	first, second := w.start("claude", "-p", "go"), w.in("../other").start("claude", "-p", "go")
	first.stdin.Close()
	second.finish().prints("all-steps-done\n")
	first.wait().prints("all-steps-done\n")
	issued, rejected := service.counts()
	require.Equal(t, [2]int{1, 0}, [2]int{issued, rejected})
	require.Contains(t, w.read(hostLogin), "refresh-1")
	require.NoDirExists(t, w.path("~/.claude/.oauth_refresh.lock"))
}

func TestRealClientGoesOnAfterAnotherLaunchRefreshes(t *testing.T) {
	t.Parallel()
	w, service := newWorld(t).withLoginService()
	w.write(hostLogin, login("0", time.Now().Add(time.Hour).UnixMilli()))
	running := w.start("claude", "-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
	turn := func(n int) (authorization string) {
		running.send(`{"type":"user","message":{"role":"user","content":"go"}}`)
		running.await(`"type":"result"`, n)
		_, authorization = service.api.seen()
		return authorization
	}
	require.Equal(t, "Bearer access-0", turn(1))
	w.write(hostLogin, login("0", 1000)) // the hour has passed
	w.in("../other").run("claude", "-p", "go").prints("all-steps-done\n")
	eventually(t, func() bool {
		return strings.Contains(readAll(t, w.path(stateDir+"/projects/app-*/home/.claude/.credentials.json")), "access-1")
	}, func() string { return "the new login, which a launch fetches once a second" })
	require.Equal(t, "Bearer access-1", turn(2))
	running.finish().ok()
	issued, rejected := service.counts()
	require.Equal(t, [2]int{1, 0}, [2]int{issued, rejected})
}

// withBrowser gives the host a browser that notes each address, and consents to any sign-in.
func (w *world) withBrowser() *world {
	return w.with("BROWSER=" + w.script("~/browser", `printf '%s\n' "$1" >> ~/opened
		case "$1" in *redirect_uri=*)
			port=${1#*localhost%3A}; state=${1#*state=}
			curl -s --noproxy '*' "http://localhost:${port%%\%*}/callback?code=from-the-browser&state=${state%%&*}" >> ~/landed
		esac`))
}

func TestRealClientLogsInFromInside(t *testing.T) {
	t.Parallel()
	w, service := newWorld(t).withLoginService()
	w.write("~/.claude.json", "{\n\t\"mine\": 1\n}\n")
	w.withBrowser().start("claude", "auth", "login").wait().ok().says("Login successful").omits("cordon:")
	require.True(t, strings.HasPrefix(w.read("~/opened"), "https://claude.com/cai/oauth/authorize?"))
	require.Contains(t, w.read(hostLogin), "refresh-1")
	require.True(t, strings.HasPrefix(w.read("~/.claude.json"), "{\n\t\"mine\": 1,\n"))
	for _, client := range []string{"claude", lab.Tools + "/node_modules/.bin/claude"} {
		w.in("../other").run(client, "auth", "status").ok().says("alice@allowed.test")
	}
	w.in("../other").run("claude", "-p", "go").prints("all-steps-done\n")
	_, authorization := service.api.seen()
	require.Equal(t, "Bearer access-1", authorization)
}

// answerWaiting answers the one question that a launch has put.
func (w *world) answerWaiting(answer, shows string) {
	w.t.Helper()
	var questions []struct{ ID string }
	var listed string
	eventually(w.t, func() bool {
		listed = w.cordon("requests", "--json").ok().out
		return json.Unmarshal([]byte(listed), &questions) == nil && len(questions) > 0
	}, func() string { return "a question in " + listed })
	require.Contains(w.t, listed, shows)
	w.cordon("requests", answer, questions[0].ID).ok()
}

func TestOtherPagesOpenOnlyWithTheUsersConsent(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withBrowser()
	w.policy(`deny.net = ["other.test"]`)
	for address, cause := range map[string]string{
		"file:///etc/passwd": "not an http or https address", "README.md": "serve the file", "--version": "not an http", "javascript:alert(1)": "not an http",
		"https://claude.ai@allowed.test/": "user name", "https://other.test/": "refused by deny net other.test",
	} {
		w.inside("xdg-open", address).fails().says(cause)
	}
	declined := w.start(confined("open", "https://claude.ai/oauth/authorize?client_id=another")...)
	w.answerWaiting("deny", "client_id=another")
	declined.finish().fails().says("the user said no")
	require.NoFileExists(t, w.path("~/opened"))

	// A tool's sign-in: the page opens, and the browser's answer gets back in.
	needPrograms(t, "node")
	tool := w.start(confined("node", "-e", `const server = require("http").createServer((request, response) => {
			console.log(request.url); response.end("welcome"); server.close()
		}).listen(0, "127.0.0.1", () => require("child_process").execFile(process.env.BROWSER,
			["https://allowed.test/a b?redirect_uri=http%3A%2F%2Flocalhost%3A" + server.address().port + "%2Fcallback&state=abc"], () => {}))`)...)
	w.answerWaiting("allow", "allowed.test:443")
	tool.finish().prints("/callback?code=from-the-browser&state=abc\n")
	require.Contains(t, w.read("~/opened"), "https://allowed.test/a%20b?")
	require.Equal(t, "welcome", w.read("~/landed"))
}

// keychainStandIn keeps each item in a file, and reads commands as security(1) does.
const keychainStandIn = `#!/bin/sh
cd ~/Library/Keychains || exit 1
echo "$*" >> calls
test -e locked && exit 36
if [ "$1" = -i ]; then read -r line; eval "set -- $line"; fi
verb=$1; shift
while getopts a:s:X:wU flag; do case $flag in a) account=$OPTARG;; s) service=$OPTARG;; X) data=$OPTARG;; esac; done
case $verb in
find-generic-password) cat "$account $service" 2>/dev/null || exit 44;;
add-generic-password) echo "$data" > "$account $service"; echo >> login.keychain-db;;
*) exit 2
esac
`

func TestMacOSCarriesTheOneKeychainItem(t *testing.T) {
	// Not parallel yet, since a fork that holds the file open would keep it from running.
	require.NoError(t, os.WriteFile("/mnt/macos/usr/bin/security", []byte(keychainStandIn), 0o755))
	onMacOS(t, func(w *world) {
		const item, calls = "~/Library/Keychains/alice Claude Code-credentials", "~/Library/Keychains/calls"
		w.write("~/Library/Keychains/login.keychain-db", "")
		w.write(item, login("one", 1<<42)+"\n")
		w.insideSh("grep -q access-one " + hostLogin + "; ! cat '" + w.path(item) + "'; echo '" + login("two", 1<<43) + "' > " + hostLogin).ok()
		saved, err := hex.DecodeString(strings.TrimSpace(w.read(item)))
		require.NoError(t, err)
		require.JSONEq(t, login("two", 1<<43), string(saved))
		require.NoFileExists(t, w.path(hostLogin))
		require.NotContains(t, w.read(calls), hex.EncodeToString([]byte("access-two")), "it was in the list of processes")
		w.in("../other").insideSh("grep -q access-two " + hostLogin).ok()

		// While nothing changes, a launch asks the Keychain nothing.
		w.inside("true").ok()
		before := w.read(calls)
		w.inside("true").ok()
		require.Equal(t, before, w.read(calls))

		w.write("~/Library/Keychains/locked", "")
		w.write("~/Library/Keychains/login.keychain-db", "changed")
		w.insideSh("grep -q access-two "+hostLogin).ok().says("the Keychain did not answer", "security unlock-keychain")
	})
}

func TestSignInsToMCPServersOutlastARefresh(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	with := func(login, servers string) string {
		return strings.TrimSuffix(login, "}") + `,"mcpOAuth":{` + servers + `}}`
	}
	w.write(hostLogin, with(login("one", 1<<42), `"outside":{"accessToken":"a"}`))
	w.insideSh("echo '" + with(login("one", 1<<42), `"outside":{"accessToken":"a"},"inside":{"accessToken":"b"}`) + "' > " + hostLogin).ok()
	w.write(hostLogin, login("two", 1<<43))
	require.JSONEq(t, with(login("two", 1<<43), `"inside":{"accessToken":"b"}`), w.inside("cat", w.path(hostLogin)).ok().out)
	require.Equal(t, login("two", 1<<43), w.read(hostLogin))
}

func TestMacOSRealClientLogsInFromInside(t *testing.T) {
	onMacOS(t, func(w *world) {
		w, _ = w.withLoginService()
		w.withBrowser().start("claude", "auth", "login").wait().ok().says("Login successful")
		require.Contains(t, w.read(hostLogin), "refresh-1")
	})
}

func TestMacOSListensOnlyForALogin(t *testing.T) {
	needPrograms(t, "node")
	onMacOS(t, func(w *world) {
		port := w.echo("tcp", "127.0.0.1")
		w = w.standIn(`curl -s -m 1 telnet://127.0.0.1:` + port + `; echo "curl $?"
			node -e 'const s = require("net").createServer().listen(0, "127.0.0.1", () => s.close())'`)
		w.run("claude").ok().says("curl 7")
		w.run("claude", "-p", "go").fails()
		w.write("~/.claude.json", `{"hasCompletedOnboarding":true}`)
		w.insideSh(`echo '{"hasCompletedOnboarding":false}' > ~/.claude.json`).ok()
		w.run("claude").fails()
		w.run("claude", "setup-token").ok()
	})
}

func TestMacOSPassesInOnlyACopiedImage(t *testing.T) {
	require.NoError(t, os.WriteFile("/mnt/macos/usr/bin/osascript", []byte("#!/bin/sh\ncat ~/pasteboard\n"), 0o755))
	defer os.Remove("/mnt/macos/usr/bin/osascript") // so not parallel: other tests would take it for their dialog
	w := newWorldAs(t, setup{name: "macOS", user: lab.Alice, macOS: true})
	w.allow("preset", "clipboard")
	w.write("~/pasteboard", fmt.Sprintf("«data PNGf%X»\n", smallPNG(t)))
	w.insideSh("xclip -o -t image/png").prints(smallPNG(t))
	w.write("~/pasteboard", "hunter2\n")
	w.insideSh("xclip -o -t image/png").fails().omits("hunter2")
}

// Someone who has never used the client, from its first screen to an answer in another project.
func TestRealClientsFirstRun(t *testing.T) {
	t.Parallel()
	w, _ := newWorld(t).withLoginService()
	w.sh("rm -r ~/.claude ~/.claude.json").ok()
	term := w.withBrowser().with("CI=1").bashTerminal()
	term.enter("claude")
	for _, screen := range []string{"text style", "Select login method", "Login successful", "Security notes"} {
		term.await(screen)
		term.press("Enter")
	}
	term.await("trust")
	eventually(t, func() bool {
		data, _ := os.ReadFile(w.path("~/.claude.json"))
		return strings.Contains(string(data), "hasCompletedOnboarding") && strings.Contains(string(data), "alice@allowed.test")
	}, term.screen)
	w.in("../other").run("claude", "-p", "go").prints("all-steps-done\n")
}
