package tests

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

func TestCurlReachesGrantedNames(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.policy(`allow.net = ["dual.test", "six.test", "missing.test"]`)
		w.sh("head -c 3000000 /dev/urandom > data").ok()
		for args, want := range map[string]string{
			"https://dual.test": "dual.test, got 0", "-4 https://dual.test": "dual.test, got 0", "-6 https://dual.test": "dual.test, got 0",
			"https://six.test": "six.test, got 0", "-0 http://six.test": "six.test, got 0",
			"--data-binary @data http://dual.test http://dual.test": "got 3000000 bytes\nhello from dual.test, got 3000000",
			"-T - http://dual.test/ < data":                         "got 3000000",
			"--http2 http://dual.test":                              "dual.test, got 0",
			"--data-binary @data https://dual.test":                 "got 3000000",
		} {
			w.insideSh("curl -sS " + args).ok().says(want).omits("cordon:")
		}
		w.insideSh("curl -sS https://dual.test/bytes/50000000 | wc -c").prints("50000000\n")
		w.insideSh("curl -sS https://missing.test").fails().says("could not reach missing.test:443", "no such host")
	})
}

func TestRelayKeepsEveryByteAndHalfCloses(t *testing.T) {
	t.Parallel()
	needPrograms(t, "socat")
	w := newWorld(t)
	w.allow("tcp", "allowed.test:7000")
	w.sh("head -c 20000000 /dev/urandom > data").ok()
	w.insideSh("socat -t 30 - tcp:allowed.test:7000 < data | sha256sum").prints(fmt.Sprintf("%x  -\n", sha256.Sum256([]byte(w.read("data")))))
}

func TestWebSocketUpgrade(t *testing.T) {
	t.Parallel()
	needPrograms(t, "socat")
	w := newWorld(t)
	path := "/" + filepath.Base(w.root)
	lab.Web.HandleFunc(path, func(rw http.ResponseWriter, _ *http.Request) {
		conn, in, _ := http.NewResponseController(rw).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
		_, _ = io.Copy(conn, in.Reader)
	})
	w.allow("net", "allowed.test")
	upgrade := func(path, then string) result {
		return w.insideSh(`printf 'GET ` + path + ` HTTP/1.1\r\nHost: allowed.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n` + then + `' | socat -t 30 - tcp:allowed.test:80`)
	}
	upgrade(path, "frames").says("101 Switching", "frames")
	// Asking for an upgrade that the server does not make must not end the checks.
	upgrade("/", `GET / HTTP/1.1\r\nHost: shared.test\r\n\r\n`).says("refused shared.test").omits("hello from shared.test")
}

func TestGitOverHTTPS(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/.gitconfig", "[user]\nname = Alice\nemail = alice@allowed.test\n")
	w.sh("git init -q --bare ~/server/repo.git; git -C ~/server/repo.git config http.receivepack true").ok()
	require.NoError(t, lab.Root.Own(w.path("~/server")))
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	prefix := "/" + filepath.Base(w.root)
	lab.Web.Handle(prefix+"/", &cgi.Handler{Path: git, Args: []string{"http-backend"}, Root: prefix, Env: []string{"GIT_PROJECT_ROOT=" + w.path("~/server"), "GIT_HTTP_EXPORT_ALL=1"}})
	work := "git clone -q https://allowed.test" + prefix + "/repo.git; cd repo; git commit -qm one --allow-empty; git push -qu origin HEAD; git ls-remote --heads"
	w.sh(w.insideSh(work).exits(128).advice("to allow it: ")).ok()
	w.insideSh(work).ok().says("refs/heads/")
}

func TestGitIdentityWithoutCredentials(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/.gitconfig", "\uFEFF[user]\r\n\tname = \"Alice \\\"Al\\\" Ü\"\r\n\temail = home@allowed.test\r\n[alias]\r\n\thi = \"!echo a; echo b\"\r\n"+
		"[includeIf \"gitdir:~/code/\"]\n\tpath = work.inc\n[http]\n\textraHeader = Authorization: hunter2\n[url \"https://me:hunter2@a.test/\"]\n\tinsteadOf = https://a.test/\n"+
		"[commit]\n\tgpgSign\n[core]\n\texcludesFile = ~/.gitignore\n")
	w.write("~/work.inc", "[user]\nemail = work@allowed.test\n[github]\ntoken = hunter2\n")
	w.write("~/.gitignore", "*.swp\n")
	w.insideSh("git init -q; touch a.swp; git commit -qm one --allow-empty; git log --format='%an %ae'; git hi; git status -s; ! grep -r hunter2 ~").prints("Alice \"Al\" Ü work@allowed.test\na\nb\n")
	w.write("~/work.inc", "[user]\nemail = moved@allowed.test\n")
	w.insideSh("git config user.email").prints("moved@allowed.test\n")
}

// sshServer starts a real sshd on the remote side, which takes the key in the project.
func (w *world) sshServer(port string) {
	needRoot(w.t)
	needPrograms(w.t, "sshd", "ssh")
	w.sh("ssh-keygen -qt ed25519 -N '' -f key").ok()
	dir := w.t.TempDir()
	require.NoError(w.t, os.MkdirAll("/run/sshd", 0o755))
	require.NoError(w.t, exec.Command("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", dir+"/host").Run())
	program, _ := exec.LookPath("sshd")
	sshd := exec.Command(program, "-De", "-f", "/dev/null", "-h", dir+"/host", "-p", port, "-o", "PidFile=none", "-o", "StrictModes=no", "-o", "AuthorizedKeysFile="+w.path("key.pub"))
	var log syncBuffer
	sshd.Stderr = &log
	require.NoError(w.t, lab.OnRemote(sshd.Start))
	w.t.Cleanup(func() { _, _ = sshd.Process.Kill(), sshd.Wait() })
	eventually(w.t, func() bool { return strings.Contains(log.String(), "listening") }, log.String)
}

func TestSSHReachesAGrantedServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sshServer("22")
	ssh := func(host string) string {
		return "ssh -i key -o StrictHostKeyChecking=accept-new alice@" + host + " echo logged in"
	}
	w.sh(w.insideSh(ssh("allowed.test")).exits(255).says("cordon allow ssh allowed.test").advice("to allow it: ")).ok()
	w.insideSh(ssh("allowed.test")).prints("logged in\n")
	w.sh(ssh("other.test") + " -o UserKnownHostsFile=/dev/null").ok()
	w.insideSh(ssh("other.test")).exits(255)
}

func TestUsersOwnProxyIsUsed(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var seen []string
	toRemote := func(port string) (net.Conn, error) { return net.Dial("tcp", lab.AllowedAddr+":"+port) }
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Host, r.Out.Host = lab.AllowedAddr, r.In.Host }}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // ends with the listener
		mu.Lock()
		seen = append(seen, r.Method+" "+r.RequestURI)
		mu.Unlock()
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6aHVudGVyMg==" {
			w.WriteHeader(http.StatusProxyAuthRequired)
		} else if r.Method != http.MethodConnect {
			forward.ServeHTTP(w, r)
		} else if server, err := toRemote("443"); err == nil {
			client, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			go io.Copy(server, client) //nolint:errcheck // the test reads the result
			_, _ = io.Copy(client, server)
			client.Close()
		}
	}))
	proxy := "http://me:hunter2@" + listener.Addr().String()
	w := newWorld(t).with("https_proxy="+proxy, "http_proxy="+proxy, "no_proxy=allowed.test")
	w.policy(`allow.net = ["proxied.test", "allowed.test", "*.wild.test"]`)
	w.insideSh("curl -sS https://proxied.test http://proxied.test/a https://allowed.test; env").ok().says("hello from proxied.test", "hello from allowed.test").omits("hunter2")
	w.insideSh("curl -s https://other.test || curl -s http://private.wild.test").fails()
	mu.Lock()
	require.Equal(t, []string{"CONNECT proxied.test:443", "GET http://proxied.test:80/a"}, seen)
	mu.Unlock()
	w.with("https_proxy=" + listener.Addr().String()).insideSh("curl -s https://proxied.test").fails().says("your proxy answered 407")
}
