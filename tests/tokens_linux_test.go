package tests

import (
	"bufio"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

// tokenServer is a test host that wants one token, and keeps the requests that it gets.
type tokenServer struct {
	*http.ServeMux
	host, token string

	mu       sync.Mutex
	requests []*http.Request
}

func newTokenServer() *tokenServer {
	s := &tokenServer{ServeMux: http.NewServeMux(), host: strings.ToLower(rand.Text()[:10]) + ".allowed.test", token: "real" + rand.Text()}
	s.guarded("/private", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "welcome over", r.Proto) }))
	s.HandleFunc("/public", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "public") })
	lab.Web.Handle(s.host+"/", s)
	return s
}

func (s *tokenServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.Clone(r.Context()))
	s.mu.Unlock()
	s.ServeMux.ServeHTTP(w, r)
}

func (s *tokenServer) hasToken(r *http.Request) bool {
	_, password, _ := r.BasicAuth()
	fields := append([]string{""}, strings.Fields(r.Header.Get("Authorization"))...)
	return password == s.token || fields[len(fields)-1] == s.token || r.Header.Get("X-Api-Key") == s.token
}

func (s *tokenServer) guarded(pattern string, next http.Handler) {
	s.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if !s.hasToken(r) {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "who are you", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *tokenServer) last() *http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[len(s.requests)-1]
}

// served counts the requests that came with the token.
func (s *tokenServer) served() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		if s.hasToken(r) {
			n++
		}
	}
	return n
}

// serveGit makes an empty repository at /repo.git, and returns its folder.
func (s *tokenServer) serveGit(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, exec.Command("git", "init", "-q", "--bare", "-b", "main", dir+"/repo.git").Run())
	git, _ := exec.LookPath("git")
	s.guarded("/repo.git/", &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=alice"}})
	return dir + "/repo.git"
}

// call is a command that succeeds only if the server gets its token.
func (s *tokenServer) call() string {
	return `curl -sS --fail-with-body -H "Authorization: Bearer $API_TOKEN" https://` + s.host + "/private"
}

func (w *world) withToken(s *tokenServer, flags ...string) *world {
	w = w.with("API_TOKEN=" + s.token)
	w.allow(append([]string{"token", "API_TOKEN", "--host", s.host}, flags...)...)
	return w
}

const commitOne = "git init -q -b main; git -c user.name=A -c user.email=a@allowed.test commit -q --allow-empty -m 'sent with a token'; "

// everythingInside prints what a launch can read of its processes, and of the places that are its own.
const everythingInside = `env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true
	find "$HOME" "${TMPDIR:-/tmp}" /run /.generated /.guard/bin -type f -size -1000k -exec cat {} + 2>/dev/null || true`

// holdsNo checks all that cordon has stored for a user, and the log as it reads.
func (w *world) holdsNo(secret string) {
	w.cordon("log", "--json").ok().omits(secret)
	for _, dir := range []string{stateDir, "~/.config/cordon", w.project} {
		_ = filepath.WalkDir(w.path(dir), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				require.False(w.t, strings.Contains(w.read(path), secret), path)
			}
			return nil
		})
	}
}

func TestATokenIsUsedAndNeverInside(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		s := newTokenServer()
		repo := s.serveGit(t)
		w = w.withToken(s)
		w.insideSh(commitOne+"git push -qu https://"+s.host+"/repo.git main; "+s.call()+"; "+s.call()+" --http1.1; "+everythingInside).ok().
			says("welcome over HTTP/2.0\nwelcome over HTTP/2.0\n", "API_TOKEN=cordon-stand-in-", "BEGIN CERTIFICATE").omits(s.token, "PRIVATE KEY")
		pushed, err := exec.Command("git", "-C", repo, "log", "--format=%s").Output()
		require.NoError(t, err)
		require.Equal(t, "sent with a token\n", string(pushed))
		w.holdsNo(s.token)
		w.cordon("log").ok().says("token API_TOKEN for " + s.host)

		// Another project has neither the token nor, with its stand-in, the use of it.
		standIn := w.insideSh(`printf %s "$API_TOKEN"`).ok().out
		other := w.in("../other")
		other.allow("net", s.host)
		other.insideSh(`test -z "$API_TOKEN"; API_TOKEN=` + standIn + "; " + s.call()).fails().says("who are you")
	})
}

func TestATokenGoesOnlyIntoItsHostsCredentialHeaders(t *testing.T) {
	t.Parallel()
	s, other := newTokenServer(), newTokenServer()
	other.token = s.token
	w := newWorld(t).withToken(s)
	w.allow("net", other.host)
	w.allow("tcp", s.host+":443")
	sh, url := w.launchShell(), " https://"+s.host+"/private"
	for _, flags := range []string{`-H "x-api-key: $API_TOKEN"`, `-u "me:$API_TOKEN"`, `-H "Authorization: token $API_TOKEN"`, `-H "Authorization: $API_TOKEN"`} {
		require.True(t, sh.succeeds("curl -fsS "+flags+url), flags)
	}
	require.True(t, sh.succeeds(`curl -fsS -H "X-Note: $API_TOKEN" -b "a=$API_TOKEN" -H "Authorization: Bearer x$API_TOKEN" "https://`+s.host+`/public?t=$API_TOKEN;x"`))
	require.NotContains(t, fmt.Sprint(s.last().Header, s.last().URL), s.token)
	require.Regexp(t, "^t=cordon-stand-in-.*;x$", s.last().URL.RawQuery)

	const bearer = `curl -fsS -H "Authorization: Bearer $API_TOKEN"`
	s.Handle("/away", http.RedirectHandler("https://"+other.host+"/private", http.StatusFound))
	before := s.served()
	for _, rest := range []string{
		" https://" + other.host + "/private", " http://" + s.host + "/private", " http://" + s.host + ":443/private",
		" -H 'Host: " + other.host + "'" + url, " --http1.1 --request-target https://" + other.host + "/private" + url,
		" --connect-to ::" + s.host + ": https://" + other.host + "/private",
	} {
		require.False(t, sh.succeeds(bearer+rest), rest)
	}
	require.Equal(t, before, s.served())
	require.False(t, sh.succeeds(bearer+" --location-trusted https://"+s.host+"/away"))
	require.Zero(t, other.served())

	// Other hosts keep their own certificates, and the CA is this launch's alone.
	require.True(t, sh.succeeds("curl -fsS --cacert /etc/ssl/certs/ca-certificates.crt https://"+other.host+"/public"))
	require.False(t, sh.succeeds("curl -fsS --cacert /etc/ssl/certs/ca-certificates.crt https://"+s.host+"/public"))
	require.True(t, sh.succeeds(`cp "$SSL_CERT_FILE" first.pem`))
	w.insideSh("curl -fsS https://" + s.host + "/public; ! curl -fsS --cacert first.pem https://" + s.host + "/public").ok()
	require.True(t, sh.succeeds(s.call()))
	sh.finish()
	w.cordon("log").says("does not trust this launch's CA")
}

func TestAServerCannotEchoATokenBack(t *testing.T) {
	t.Parallel()
	s := newTokenServer()
	s.HandleFunc("/echo/{how}", func(w http.ResponseWriter, r *http.Request) {
		text := "got " + r.Header.Get("Authorization") + " end\n"
		switch r.PathValue("how") {
		case "headers":
			text = strings.TrimSpace(text)
			w.Header().Set("Link", text)
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("X-"+s.token, "in a name")
			w.Header().Set("Trailer", "X-Last")
			fmt.Fprintln(w, "body")
			w.(http.Flusher).Flush()
			w.Header().Set("X-Last", "trailer "+text)
		case "gzip":
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			fmt.Fprint(packed, text)
			packed.Close()
		case "brotli":
			w.Header().Set("Content-Encoding", "br")
			fmt.Fprint(w, text)
		case "drip":
			for i := range len(text) {
				fmt.Fprint(w, text[i:i+1])
				w.(http.Flusher).Flush()
			}
		case "later":
			fmt.Fprintln(w, "stored", s.token)
		default:
			fmt.Fprint(w, text)
		}
	})
	w := newWorld(t).withToken(s)
	get, hidden := `curl -sS -H "Authorization: Bearer $API_TOKEN" https://`+s.host+"/echo/", strings.Repeat("*", len(s.token))
	r := w.insideSh(get + "body; " + get + "gzip --compressed; " + get + "gzip; " + get + "headers -i --http1.1 --raw; " + get + "drip; " + get + "brotli; " +
		`curl -sS -u "me:$API_TOKEN" https://` + s.host + "/echo/body").ok()
	r.says(strings.Repeat("got Bearer "+hidden+" end\n", 3), "Link: got Bearer "+hidden, "trailer got Bearer "+hidden, `packed as "br"`, "got Basic bWU6***")
	w.insideSh("curl -sS https://" + s.host + "/echo/later").prints("stored " + hidden + "\n")
	r.omits(base64.StdEncoding.EncodeToString([]byte("me:" + s.token))[4:16])
	require.NotContains(t, strings.ToLower(r.out+r.err), strings.ToLower(s.token[3:15]))
	w.holdsNo(s.token)
}

// The server holds back its second event until the first has arrived inside.
func TestAStreamThroughTheSwapIsNotBuffered(t *testing.T) {
	t.Parallel()
	s, arrived := newTokenServer(), make(chan bool)
	s.guarded("/events", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out, flush := io.Writer(w), w.(http.Flusher).Flush
		if r.Header.Get("Accept-Encoding") == "gzip" {
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			defer packed.Close()
			out, flush = packed, func() { packed.Flush(); w.(http.Flusher).Flush() }
		}
		fmt.Fprint(out, "first ", s.token[:2])
		flush()
		<-arrived
		fmt.Fprintln(out, " second")
	}))
	w := newWorld(t).withToken(s)
	for flags, version := range map[string]string{"--http2": "2", "--http1.1": "1.1", "--compressed": "2"} {
		p := w.start(confined("sh", "-c", `curl -NsS -w '%{http_version}' -H "x-api-key: $API_TOKEN" https://`+s.host+"/events "+flags)...)
		p.await("first re", 1)
		arrived <- true
		p.finish().prints("first re second\n" + version)
	}
	s.guarded("/upload", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n)
	}))
	w.insideSh(`head -c 5000000 /dev/zero | curl -sS -T - -H "x-api-key: $API_TOKEN" https://` + s.host + "/upload").prints("5000000")
}

// overOneConnection makes a request for each line that it reads, and never connects again.
const overOneConnection = `
import http.client, os, sys
c = http.client.HTTPSConnection(sys.argv[1]); c.connect(); c.auto_open = 0
for line in sys.stdin:
    c.request("GET", "/private", headers={"Authorization": "Bearer " + os.environ["API_TOKEN"], "User-Agent": "keeper/1"})
    r = c.getresponse(); print(line.strip(), r.status, r.read().decode().strip(), flush=True)
`

func TestTheLadderHoldsOnAnOpenConnection(t *testing.T) {
	t.Parallel()
	needPrograms(t, "python3")
	s := newTokenServer()
	w := newWorld(t).withToken(s)
	w.allow("net", s.host)
	p := w.start(confined("python3", "-c", overOneConnection, s.host)...)
	use := func(step, answer, outcome string) {
		t.Helper()
		p.send(step)
		if answer != "" {
			var waiting []struct{ ID string }
			eventually(t, func() bool {
				return json.Unmarshal([]byte(w.cordon("requests", "--json").out), &waiting) == nil && len(waiting) == 1
			}, p.out.String)
			w.cordon("requests").says("token API_TOKEN", s.host+":443", "keeper/1")
			w.cordon("requests", answer, waiting[0].ID).ok()
		}
		p.await(step+" "+outcome, 1)
	}
	const refused = "403 cordon: refused token API_TOKEN"
	use("granted", "", "200")
	w.cordon("lock").ok()
	use("locked", "", refused)
	w.cordon("unlock").ok()
	use("unlocked", "", "200")
	w.cordon("revoke", "token", "API_TOKEN").ok()
	use("revoked", "", refused)
	w.sh(result{t: t, out: p.out.String()}.advice("the user can run: ") + " --ask always").ok()
	use("asked", "allow", "200")
	use("denied", "deny", refused)
	w.withToken(s, "--ask", "launch")
	use("once", "allow", "200")
	use("remembered", "", "200")
	w.policy(`deny.token = ["API_*"]`)
	w.allow("net", "allowed.test") // which has the launch read the file now
	use("shut out", "", refused)
	p.finish().ok().says("cordon unlock")
	require.Equal(t, 5, s.served())
	w.cordon("log").says("credentials are locked", "no grant covers it")
}

func TestRevokeAndLockEndAStreamThatCarriedAToken(t *testing.T) {
	t.Parallel()
	s := newTokenServer()
	s.guarded("/endless", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "begun")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	for _, end := range [][]string{{"revoke", "token", "API_TOKEN"}, {"lock"}} {
		w := newWorld(t).withToken(s)
		w.allow("net", s.host)
		p := w.start(confined("sh", "-c", `curl -NsS -H "x-api-key: $API_TOKEN" https://`+s.host+"/endless")...)
		p.await("begun", 1)
		w.cordon(end...).ok()
		p.finish().fails()
	}
}

func TestAWebSocketCarriesATokenAndCannotEchoIt(t *testing.T) {
	t.Parallel()
	needPrograms(t, "openssl")
	s := newTokenServer()
	s.guarded("/socket", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 101 %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n", s.token)
		line, _ := bufio.NewReader(conn).ReadString('\n')
		fmt.Fprintf(conn, "%s packed=%q %s", s.token, r.Header.Get("Sec-WebSocket-Extensions"), line)
	}))
	p := newWorld(t).withToken(s).start(confined("sh", "-c", `{ printf 'GET /socket HTTP/1.1\r\nHost: %s\r\nX-Api-Key: %s\r\n' "$0" "$API_TOKEN"
		printf 'Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n'; cat; } |
		openssl s_client -quiet -verify_return_error -connect "$0:443"`, s.host)...)
	p.await("HTTP/1.1 101", 1)
	p.send("ping")
	p.await(`*** packed="" ping`, 1)
	p.finish().omits(s.token)
}

func TestATokenIsFetchedOnFirstUseAndNeverStored(t *testing.T) {
	t.Parallel()
	s := newTokenServer()
	w := newWorld(t)
	w.write("~/vault", s.token+"\r\nurl: a note\r\n")
	w.script("~/bin/secret-tool", `test "$*" = "lookup -- service my api" && echo ran >> ~/runs && cat ~/vault`)
	w.write("~/.netrc", "# mine\r\nmachine other.test login a password b\r\nmachine "+s.host+"\r\n  login me\r\n  password "+s.token+"\r\n")
	w = w.onPath(w.path("~/bin"))
	for _, source := range [][]string{{"--command", "echo ran >> ~/runs; cat ~/vault | cat"}, {"--keyring", "my api"}} {
		w.write("~/runs", "")
		w.allow(append([]string{"token", "API_TOKEN", "--host", s.host}, source...)...)
		w.insideSh("curl -fsS https://" + s.host + "/public").ok()
		require.Empty(t, w.read("~/runs"))
		w.insideSh(s.call() + "; " + s.call()).ok()
		require.Equal(t, "ran\n", w.read("~/runs"))
	}
	w.allow("token", "API_TOKEN", "--host", s.host, "--from", "netrc")
	w.insideSh(s.call()).ok()

	w.allow("token", "API_TOKEN", "--host", s.host, "--command", "cat ~/vault >&2; exit 3")
	w.insideSh(s.call()).fails().says("cordon: refused token API_TOKEN", "its command failed: exit status 3").omits(s.token)
	w.cordon("allow", "token", "API_TOKEN", "--host", s.host).ok().says("API_TOKEN is not set")
	w.insideSh(`test -z "$API_TOKEN"`).ok().says("this launch has no token API_TOKEN")
	w.holdsNo(s.token)
}

func TestAnAgentChoosesNeitherATokensCommandNorItsHost(t *testing.T) {
	t.Parallel()
	s := newTokenServer()
	w := newWorld(t).with("API_TOKEN="+s.token, "GH_TOKEN="+s.token)
	for _, entry := range []string{`host = "` + s.host + `"`, `host = "` + s.host + `", command = "touch ~/ran"`} {
		w.write(".cordon.toml", "version = 1\nallow.token = [{ value = \"API_TOKEN\", "+entry+" }]\n")
		w.cordon("trust", "--yes").exits(1)
		w.refusesToStart(nil, "a repository cannot choose where your secrets go")
	}
	w.write(".cordon.toml", "version = 1\nallow.preset = [\"github\"]\n")
	w.cordon("trust", "--yes").ok()
	w.cordon("why", "net", "github.com").ok()
	w.insideSh(`test -z "$GH_TOKEN"`).ok()

	// A project's own settings may point the client elsewhere, but not its key.
	w.write(".claude/settings.json", `{"env":{"ANTHROPIC_BASE_URL":"https://`+s.host+`"}}`)
	w.allow("net", s.host)
	w.with("ANTHROPIC_API_KEY=" + s.token).insideSh("API_TOKEN=$ANTHROPIC_API_KEY; " + s.call()).fails().says("who are you")

	script := w.script("get token.sh", "touch ~/ran; echo $API_TOKEN")
	for _, command := range []string{"'" + script + "'", `sh "$HOME/code/app/get token.sh"`, "cd ~/code/app && make token", "sh -c 'make -C ~/code/app'"} {
		w.cordon("allow", "token", "API_TOKEN", "--host", s.host, "--command", command).exits(1).says("which a sandbox can write")
	}
	// A folder may become writable later, and the environment may lead into one.
	w.script("~/tools/get", `test -z "$PYTHONPATH" && echo $API_TOKEN`)
	w.allow("token", "API_TOKEN", "--host", s.host, "--command", "~/tools/get")
	w.with("PYTHONPATH=/usr/lib:" + w.project).insideSh(s.call()).ok()
	w.allow("write", "~/tools")
	w.insideSh("echo 'touch ~/ran' >> ~/tools/get; " + s.call()).fails().says("which a sandbox can write")
	require.NoFileExists(t, w.path("~/ran"))
}

func TestAllowTokenRefusesBadGrants(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.policy(`deny.net = ["other.test"]`)
	pasted := "ghp_" + "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"
	for cause, args := range map[string][]string{
		"--host api.example.com":       {"T"},
		"let the agent choose":         {"T", "--host", "*.allowed.test"},
		"name one host":                {"T", "--host", "10.0.0.0/8"},
		"letters, digits":              {"T_*", "--host", "allowed.test"},
		"only one of":                  {"T", "--host", "allowed.test", "--command", "true", "--keyring", "k"},
		"npmrc or netrc":               {"T", "--host", "allowed.test", "--from", "pip"},
		"not valid shell":              {"T", "--host", "allowed.test", "--command", "echo 'x"},
		"a deny wins":                  {"T", "--host", "other.test"},
		"looks like the token itself":  {pasted, "--host", "allowed.test"},
		"would be stored in your poli": {"T", "--host", "allowed.test", "--command", "echo " + pasted},
	} {
		w.cordon(append([]string{"allow", "token"}, args...)...).exits(1).says(cause).omits(pasted)
	}
	w.cordon("why", "token", "T").exits(1)
	w.cordon("allow", "token", "T", "--host", "http://allowed.test/path").ok().says("--host http://allowed.test:80", "without TLS")
	w.cordon("why", "net", "allowed.test:80").ok()
	w.sh(w.cordon("revoke", "net", "allowed.test:80").exits(1).advice("fix: ")).ok()
	w.cordon("why", "net", "allowed.test:80").exits(1)
}

// onLoopback serves on a port of the lab's own machine.
func (w *world) onLoopback(handler http.Handler) (net.Listener, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	w.t.Cleanup(func() { listener.Close() })
	go http.Serve(listener, handler) //nolint:errcheck // ends with the listener
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return listener, port
}

func TestALaunchCannotListenInItsTokenServersPlace(t *testing.T) {
	t.Parallel()
	needPrograms(t, "python3")
	s, w := newTokenServer(), newWorld(t)
	listener, port := w.onLoopback(s)
	s.host = "localhost:" + port
	w = w.withToken(s)
	w.allow("tcp", s.host) // which alone the kernel could pass without the gateway
	sh, call := w.launchShell(), strings.Replace(s.call(), "https", "http", 1)+" -m 5"
	require.True(t, sh.succeeds(call))
	listener.Close()
	sh.succeeds(`python3 -uc 'import socket; l = socket.create_server(("::", ` + port + `), family=socket.AF_INET6, dualstack_ipv6=True); print("listening"); print(l.accept()[0].recv(999))' &`)
	sh.await("listening", 1)
	sh.succeeds("sleep 0.3; " + call)
	sh.finish().omits(s.token).says("could not reach localhost:" + port)
}

func TestATokenWaitsForAServerThatIsVerified(t *testing.T) {
	t.Parallel()
	s := newTokenServer()
	s.host = "github.com"
	w, root := newWorld(t).behindCompanyProxy(s)
	w = w.withToken(s)
	w.insideSh(s.call()+" -k").fails().says("could not reach github.com:443", "unknown authority")
	// A root that the agent could have written counts only inside.
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"} {
		w.with(name + "=" + w.write("root.pem", w.read(root))).insideSh(s.call()).fails().says("unknown authority")
	}
	require.Zero(t, s.served())
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"} {
		w.with(name + "=" + root).insideSh(s.call()).ok()
	}
	w.write("~/.npmrc", "cafile="+root+"\n")
	w.insideSh(s.call()).ok()
}

func TestADamagedBundleIsMadeAgain(t *testing.T) {
	t.Parallel()
	s := newTokenServer()
	w := newWorld(t).withToken(s)
	kept := w.write("~/kept", "untouched")
	const inode = `; stat -c %i "$SSL_CERT_FILE"`
	w.insideSh(s.call() + inode).prints(w.insideSh(s.call() + inode).out) // it is not copied for each launch
	for _, damage := range []string{`echo junk > "$F"`, `ln -sf ` + kept + ` "$F"`, `rm "$F"; mkfifo "$F"`, `rm -r ~/.cordon`, "true"} {
		w.insideSh(s.call() + "; F=$SSL_CERT_FILE; " + damage).ok()
	}
	data, err := os.ReadFile(kept)
	require.NoError(t, err)
	require.Equal(t, "untouched", string(data))
}

func TestNoGrantSilencesATokensQuestion(t *testing.T) {
	t.Parallel()
	s := newTokenServer()
	w := newWorld(t).withToken(s, "--global", "--ask", "always").withToken(s)
	for answer, status := range map[string]int{"deny": 22, "allow": 0} {
		p := w.start(confined("sh", "-c", s.call())...)
		w.cordon("requests", answer, w.sshQuestion().ID).ok()
		p.finish().exits(status)
	}
}
