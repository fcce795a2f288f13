package tests

import (
	"archive/zip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

// behindCompanyProxy sends all of a user's web traffic to a proxy that answers
// for every host, with a root of its own. It returns that root's file.
func (w *world) behindCompanyProxy(hosts http.Handler) (_ *world, root string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(w.t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "the company"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		DNSNames: []string{"github.com", "*.github.com", "*.githubusercontent.com", "api.anthropic.com", "proxied.test"},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(w.t, err)
	far := httptest.NewUnstartedServer(hosts)
	far.TLS, far.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}, log.New(io.Discard, "", 0)
	far.StartTLS()
	w.t.Cleanup(far.Close)
	_, port := w.onLoopback(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6aHVudGVyMg==" {
			rw.WriteHeader(http.StatusProxyAuthRequired)
		} else if r.Method != http.MethodConnect {
			hosts.ServeHTTP(rw, r)
		} else if server, err := net.Dial("tcp", far.Listener.Addr().String()); err == nil {
			client, _, _ := http.NewResponseController(rw).Hijack()
			defer client.Close()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(server, client); server.Close() }()
			_, _ = io.Copy(client, server)
		}
	}))
	proxy := "http://me:hunter2@127.0.0.1:" + port
	return w.with("https_proxy="+proxy, "http_proxy="+proxy), w.write("~/company.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
}

func TestATokenTravelsWithoutTLSOnlyWhereTheGrantSays(t *testing.T) {
	t.Parallel()
	s := newTokenServer()
	s.host = "http://proxied.test"
	w, _ := newWorld(t).behindCompanyProxy(s)
	w.withToken(s).insideSh(strings.Replace(s.call(), "https://", "", 1)).prints("welcome over HTTP/1.1\n")
}

// Each program reaches the token's host, and two others: by the system's roots and by the company's.
func TestProgramsTrustTheLaunchsCABesideTheirOwnRoots(t *testing.T) {
	t.Parallel()
	needPrograms(t, "node", "python3", "java", "wget")
	s := newTokenServer()
	w, root := newWorld(t).behindCompanyProxy(lab.Web)
	w = w.with("no_proxy=allowed.test", "NODE_EXTRA_CA_CERTS="+w.write("~/both.pem", w.read(root)+w.read("/etc/ssl/certs/ca-certificates.crt"))).withToken(s)
	w.policy(`allow.net = ["allowed.test", "proxied.test"]`)
	w.write("Get.java", `class Get { public static void main(String[] urls) throws Exception { for (String url : urls) {
		var c = new java.net.URL(url).openConnection(); c.setRequestProperty("x-api-key", System.getenv("API_TOKEN")); c.getInputStream().transferTo(System.out); } } }`)
	programs := []string{
		`curl -fsS -H "x-api-key: $API_TOKEN"`,
		`wget -qO- --header "x-api-key: $API_TOKEN"`,
		`node -e '(async () => { for (const u of process.argv.slice(1)) process.stdout.write(await (await fetch(u, {headers: {"x-api-key": process.env.API_TOKEN}})).text()) })()'`,
		`python3 -c 'import os, sys, urllib.request as r; [print(r.urlopen(r.Request(u, headers={"x-api-key": os.environ["API_TOKEN"]})).read().decode(), end="") for u in sys.argv[1:]]'`,
	}
	if !onCgroup() { // it is slow, and the same on both
		programs = append(programs, "java -XX:TieredStopAtLevel=1 Get.java")
	}
	for _, program := range programs {
		w.insideSh(program + " https://" + s.host + "/private https://allowed.test https://proxied.test").
			prints("welcome over HTTP/2.0\nhello from allowed.test, got 0 bytes\nhello from proxied.test, got 0 bytes\n")
	}
}

func zipOf(files map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		archive := zip.NewWriter(w)
		defer archive.Close()
		for name, content := range files {
			f, _ := archive.Create(name)
			fmt.Fprint(f, content)
		}
	}
}

func answering(kind, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind)
		fmt.Fprint(w, text)
	}
}

func TestPrivateRegistriesGetTheirTokens(t *testing.T) {
	t.Parallel()
	t.Run("npm", func(t *testing.T) {
		needPrograms(t, "npm")
		s, w := newTokenServer(), newWorld(t)
		s.guarded("/npm/widget", answering("application/json", `{"name":"widget","dist-tags":{"latest":"1.2.3"},"versions":{"1.2.3":{"name":"widget","version":"1.2.3"}}}`))
		w.write("~/.npmrc", "\uFEFFregistry=https://"+s.host+"/npm/\r\n//"+s.host+`/npm/:_authToken = "`+s.token+"\"\r\n")
		w.allow("token", "NPM_TOKEN", "--host", s.host, "--from", "npmrc")
		w.insideSh("npm view widget version --no-update-notifier; " + everythingInside).ok().says("1.2.3\n").omits(s.token)
	})
	t.Run("pip", func(t *testing.T) {
		needPrograms(t, "pip3")
		s := newTokenServer()
		s.guarded("/simple/widget/", answering("text/html", `<a href="/widget-1.2.3-py3-none-any.whl">w</a>`))
		s.guarded("/widget-1.2.3-py3-none-any.whl", zipOf(map[string]string{
			"widget-1.2.3.dist-info/METADATA": "Metadata-Version: 2.1\nName: widget\nVersion: 1.2.3\n", "widget-1.2.3.dist-info/WHEEL": "Wheel-Version: 1.0\n",
		}))
		w := newWorld(t).with("PIP_INDEX_URL=https://me:"+s.token+"@"+s.host+"/simple").withToken(s, "--user", "me")
		w.insideSh("pip3 download --no-input --disable-pip-version-check widget; env").ok().says("Successfully downloaded widget").omits(s.token)
	})
	t.Run("go", func(t *testing.T) {
		s := newTokenServer()
		const module = "/corp.test/widget/@v/v1.2.3"
		s.guarded(module+".info", answering("application/json", `{"Version":"v1.2.3"}`))
		s.guarded(module+".mod", answering("text/plain", "module corp.test/widget\n"))
		s.guarded(module+".zip", zipOf(map[string]string{"corp.test/widget@v1.2.3/go.mod": "module corp.test/widget\n"}))
		w := newWorld(t)
		w = w.onPath(filepath.Dir(w.needInstalled("/usr/local/go/bin/go"))).with("GOPROXY=https://"+s.host, "GOSUMDB=off", "GOFLAGS=-modcacherw").withToken(s, "--user", "me")
		w.insideSh("go mod download -json corp.test/widget@v1.2.3").ok().says("v1.2.3.zip")
	})
	t.Run("cargo", func(t *testing.T) {
		s, w := newTokenServer(), newWorldAs(t, asRoot)
		w = w.onPath(filepath.Dir(w.needInstalled("/root/.cargo/bin/cargo"))).with("RUSTUP_HOME=/root/.rustup")
		s.guarded("/index/config.json", answering("application/json", `{"dl":"https://`+s.host+`/dl","auth-required":true}`))
		s.guarded("/index/wi/dg/widget", answering("text/plain", `{"name":"widget","vers":"1.2.3","deps":[],"features":{},"cksum":"`+strings.Repeat("0", 64)+`"}`))
		w.write("Cargo.toml", "[package]\nname = \"app\"\nversion = \"0.1.0\"\n[dependencies]\nwidget = { version = \"1\", registry = \"corp\" }\n")
		w.write("src/lib.rs", "")
		w.write(".cargo/config.toml", "[registries.corp]\nindex = \"sparse+https://"+s.host+"/index/\"\n")
		w = w.with("CARGO_REGISTRIES_CORP_TOKEN=" + s.token)
		w.allow("token", "CARGO_REGISTRIES_CORP_TOKEN", "--host", s.host)
		w.insideSh("cargo generate-lockfile; cat Cargo.lock").ok().says(`version = "1.2.3"`)
	})
}

// gitHub stands in for it behind the company's proxy, for a user who has allowed the preset.
func (w *world) gitHub() (*world, *tokenServer) {
	s := newTokenServer()
	s.guarded("api.github.com/user", answering("application/json", `{"login":"alice"}`))
	s.guarded("api.github.com/asset", http.RedirectHandler("https://objects.githubusercontent.com/public", http.StatusFound))
	w, root := w.behindCompanyProxy(s)
	w.allow("preset", "github")
	return w.with("SSL_CERT_FILE="+root, "GIT_SSL_CAINFO="+root), s
}

func TestPresetGitHubSetsUpGitAndGh(t *testing.T) {
	t.Parallel()
	needPrograms(t, "gh")
	w, s := newWorld(t).gitHub()
	s.serveGit(t)
	const ownCertificate = `; curl -fsS --cacert ~/company.pem https://github.com/public`
	w.insideSh(`test -z "$GH_TOKEN"` + ownCertificate).prints("public\n") // with no token, nothing is in between

	w.write("~/.config/gh/hosts.yml", "github.com:\n    user: alice\n    oauth_token: "+s.token+"\n")
	w.insideSh(commitOne + "git push -q https://github.com/repo.git main; gh api user --jq .login; gh api asset; gh auth token; " + everythingInside).ok().
		says("alice\npublic\ncordon-stand-in-GH_TOKEN").omits(s.token)
	w.holdsNo(s.token)

	// Logged out, requests go on without a login.
	w.write("~/.config/gh/hosts.yml", "github.com:\n    user: alice\n")
	w.insideSh(`curl -fsS -H "Authorization: Bearer $GH_TOKEN" https://github.com/public`).prints("public\n").says("its command failed")
	require.Empty(t, s.last().Header.Get("Authorization"))
	w.with("GITHUB_TOKEN=" + s.token).insideSh("gh api user --jq .login").prints("alice\n")
	w.policy(`deny.token = ["GH_TOKEN"]`)
	w.with("GITHUB_TOKEN=" + s.token).insideSh(`test -z "$GH_TOKEN$GITHUB_TOKEN"` + ownCertificate).prints("public\n")
}

// As on a Mac, gh is left with no file of roots and no proxy.
func TestMacOSGhUsesASocket(t *testing.T) {
	needPrograms(t, "gh")
	onMacOS(t, func(w *world) {
		w, s := w.gitHub()
		const gh = "env -u SSL_CERT_FILE -u https_proxy -u HTTPS_PROXY gh api "
		w = w.with("GH_TOKEN=" + s.token)
		w.insideSh(gh + "user --jq .login; " + gh + "asset").prints("alice\npublic\n")
		w.insideSh(gh + "https://other.test/").fails().says("cordon allow net other.test")
		w.insideSh(`curl -fsS -u "me:$GH_TOKEN" https://github.com/private`).says("welcome")
		w.cordon("lock").ok()
		w.insideSh(gh + "user").fails().says("credentials are locked")
	})
}

// wantingKey puts a server that insists on the dummy key in front of the mock.
func wantingKey(mock http.Handler) *tokenServer {
	s := newTokenServer()
	s.token = dummyKey
	s.guarded("/", mock)
	return s
}

func TestTheClientsKeyIsNeverInside(t *testing.T) {
	t.Parallel()
	ending := dummyKey[len(dummyKey)-20:]
	check := func(t *testing.T, w *world, mock *mockAPI) {
		t.Helper()
		w.run("claude", "--dangerously-skip-permissions", "-p", "go").prints("all-steps-done\n")
		results, _ := mock.seen()
		require.Len(t, results, 1)
		require.Contains(t, results[0], "sk-ant-cordon-stand-in-ANTHROPIC_")
		w.holdsNo(ending)
	}
	start := func(w *world) (*world, *mockAPI, *tokenServer) {
		look := "env | grep ANTHROPIC_"
		if !w.macOS {
			look += `; cat /proc/[0-9]*/environ 2>/dev/null | tr '\0' '\n' | grep sk-ant | sort -u`
		}
		w, mock := w.withRealClient(bash(look))
		return w, mock, wantingKey(mock)
	}
	onLoopback := func(w *world) {
		w, mock, s := start(w)
		_, port := w.onLoopback(s)
		check(w.t, w.with("ANTHROPIC_BASE_URL=http://127.0.0.1:"+port), mock)
	}
	t.Run("plain HTTP on loopback", func(t *testing.T) { onLoopback(newWorld(t)) })
	t.Run("the same on macOS", func(t *testing.T) { onMacOS(t, onLoopback) })
	t.Run("a bearer token for the company's endpoint", func(t *testing.T) {
		w, mock, s := start(newWorld(t))
		check(t, w.with("ANTHROPIC_API_KEY=", "ANTHROPIC_AUTH_TOKEN="+dummyKey, "ANTHROPIC_BASE_URL=https://"+s.host), mock)
	})
	t.Run("the key, the proxy and its root in the settings", func(t *testing.T) {
		w, mock, s := start(newWorld(t))
		proxied, root := w.behindCompanyProxy(s)
		w.write("~/.claude/settings.json", fmt.Sprintf("\uFEFF"+`{"env":{"ANTHROPIC_API_KEY":%q,"NODE_EXTRA_CA_CERTS":%q,"HTTPS_PROXY":%q}}`,
			dummyKey, root, strings.TrimPrefix(proxied.env[len(proxied.env)-1], "http_proxy=")))
		check(t, w.with("ANTHROPIC_API_KEY=an-older-key", "ANTHROPIC_BASE_URL="), mock)
	})
	t.Run("the key of a Console login", func(t *testing.T) {
		w, mock := newWorld(t).withRealClient(bash("grep -h primaryApiKey ~/.claude.json"))
		s, other := wantingKey(mock), wantingKey(mock)
		w = w.with("ANTHROPIC_API_KEY=", "ANTHROPIC_BASE_URL=https://"+s.host)
		w.run("claude", "-p", "go").fails()
		w.write("~/.claude.json", strings.Replace(w.read("~/.claude.json"), "{", `{"primaryApiKey":"`+dummyKey+`",`, 1))
		w.run("claude", "--dangerously-skip-permissions", "-p", "go").prints("all-steps-done\n")
		results, _ := mock.seen()
		require.Contains(t, results[0], "sk-ant-cordon-stand-in-CORDON_CONSOLE_KEY")
		w.holdsNo(ending)
		require.Contains(t, w.read("~/.claude.json"), dummyKey)

		ask := `curl -sS -d {} -H "x-api-key: $CORDON_CONSOLE_KEY" -o /dev/null -w '%{http_code}' https://` + other.host + "/v1/messages"
		w.allow("net", other.host)
		w.insideSh(ask + " -k").prints("401")
		w.allow("token", "CORDON_CONSOLE_KEY", "--host", other.host)
		w.insideSh(ask).prints("200")
	})
	t.Run("a subscription's token", func(t *testing.T) {
		w, mock, s := start(newWorld(t))
		w.with("ANTHROPIC_API_KEY=", "CLAUDE_CODE_OAUTH_TOKEN="+dummyKey, "ANTHROPIC_BASE_URL=https://"+s.host).
			run("claude", "--dangerously-skip-permissions", "-p", "go").prints("all-steps-done\n")
		_, authorization := mock.seen()
		require.Equal(t, "Bearer "+dummyKey, authorization)
		w.holdsNo(ending)
	})
}

func TestTheClientsKeyFollowsThePolicy(t *testing.T) {
	t.Parallel()
	s := newTokenServer()
	w := newWorld(t).with("ANTHROPIC_API_KEY="+s.token, "ANTHROPIC_BASE_URL=https://"+s.host+"/v1")
	call := "API_TOKEN=$ANTHROPIC_API_KEY; " + s.call()
	w.insideSh(call+"; env").ok().omits(s.token, "JAVA_TOOL_OPTIONS")
	w.cordon("status").ok().says("ANTHROPIC_API_KEY").omits(s.token, "ANTHROPIC_API_KEY --host api.anthropic.com")
	w.cordon("lock").ok()
	w.insideSh(call).fails().says("cordon unlock")
	w.cordon("unlock").ok()
	for _, closed := range []string{`deny.token = ["ANTHROPIC_API_KEY"]`, `deny.env = ["ANTHROPIC_API_KEY"]`} {
		w.policy(closed)
		w.insideSh("env").ok().omits("ANTHROPIC_API_KEY")
	}
	w.policy(`allow.env = ["ANTHROPIC_*"]`)
	w.insideSh("env").ok().omits(s.token)
	w.policy(`allow.env = ["ANTHROPIC_API_KEY"]`)
	w.insideSh(call + "; env").ok().says(s.token)
}

func TestTheClientsKeyGoesToTheMachinesEndpoint(t *testing.T) {
	const dir = "/etc/claude-code" // not parallel: it changes the lab's /etc
	s := newTokenServer()
	require.NoError(t, os.MkdirAll(dir, 0o755))
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, os.WriteFile(dir+"/managed-settings.json", []byte(`{"env":{"ANTHROPIC_BASE_URL":"https://`+s.host+`"}}`), 0o644))
	w := newWorld(t).with("ANTHROPIC_API_KEY="+s.token, "ANTHROPIC_BASE_URL=https://other.test")
	w.allow("net", s.host)
	w.insideSh("API_TOKEN=$ANTHROPIC_API_KEY; " + s.call()).ok()
}
