package token

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/home"
	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
)

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

func TestOnlyAWholeCredentialIsSwapped(t *testing.T) {
	for text, want := range map[string]string{
		"S": "V", "Bearer S": "Bearer V", "token  S": "token V", "Basic S": "Basic V",
		basic("me:S"): basic("me:V"), basic("S:"): basic("V:"), basic("S:x-oauth-basic"): basic("V:x-oauth-basic"),
		"Bearer Sx": "", "Bearer x S": "", `Digest username="S"`: "", basic("me:xS"): "", basic("S"): "", "Bearer" + basic("me:S")[5:]: "", "": "",
	} {
		got, ok := swapped(text, "S", "V")
		if require.Equal(t, want != "", ok, text); !ok {
			want = text
		}
		require.Equal(t, want, got)
	}
}

// Whatever the launch sends, only credential headers change, each by a swap that can be undone.
func FuzzHeaderRewriting(f *testing.F) {
	const standIn = "stand-in"
	f.Add("GET /stand-in?a=stand-in HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer stand-in\r\nCookie: stand-in\r\n\r\n")
	f.Add("GET / HTTP/1.1\r\nHost: a\r\nx-api-key: stand-in\r\nX-API-KEY:\r\n stand-in\r\nauthorization: " + basic("me:stand-in") + "\r\n\r\n")
	f.Add("POST / HTTP/1.1\r\nHost: a\r\nAuthorization: " + basic("stand-in:stand-in") + "\r\nAuthorization: stand-in stand-in\r\n\r\n")
	hider := (*mask)(nil).with(realValue)
	f.Fuzz(func(t *testing.T, text string) {
		request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(text)))
		if err != nil || hider.text(text) != text {
			return
		}
		before, carried, changed := request.Header.Clone(), carries(request.Header, standIn), false
		replace(request.Header, standIn, realValue)
		require.Len(t, request.Header, len(before))
		for name, values := range request.Header {
			require.Len(t, values, len(before[name]))
			for i, value := range values {
				if value == before[name][i] {
					continue
				}
				changed = true
				require.Contains(t, credentialHeaders, name)
				require.NotContains(t, value, "\n")
				require.NotEqual(t, value, hider.text(value), "an echo of it would not be masked")
				back, ok := swapped(value, realValue, standIn)
				same, _ := swapped(before[name][i], standIn, standIn)
				require.True(t, ok)
				require.Equal(t, same, back)
			}
		}
		require.Equal(t, carried, changed)
		drop(before, standIn)
		require.False(t, carries(before, standIn))
	})
}

func TestAValueIsMaskedInEachFormThatRepeatsAHeader(t *testing.T) {
	const value = `real/0123"4567<89+abcdefghij`
	m := (*mask)(nil).with(value)
	quoted, _ := json.Marshal(value)
	for _, form := range []string{
		value, string(quoted), fmt.Sprintf("%q", value), `real\/0123\"4567<89+abcdefghij`, url.QueryEscape(value), basic("a:" + value), basic("ab:" + value), basic("abc:" + value + "x"),
	} {
		require.Len(t, m.text(form), len(form))
		require.Contains(t, m.text(form), strings.Repeat("*", len(value)), form)
	}
	require.Equal(t, "real/0123 and more", m.text("real/0123 and more"))
	require.Same(t, m, m.with(value))
}

// pieces reads a text in the sizes given, over and over.
type pieces struct {
	text  []byte
	sizes []byte
	turn  int
}

func (p *pieces) Read(buf []byte) (int, error) {
	if len(p.text) == 0 {
		return 0, io.EOF
	}
	p.turn++
	n := copy(buf, p.text[:min(len(p.text), 1+int(p.sizes[p.turn%len(p.sizes)]))])
	p.text = p.text[n:]
	return n, nil
}

// However a stream is cut up, it comes out as the whole would, but for the first letters of a value.
func FuzzMaskedStream(f *testing.F) {
	f.Add("abababab", "xx$ab$$abababa", []byte{0, 2})
	f.Add(realValue, "real/01$real", []byte{6})
	f.Fuzz(func(t *testing.T, value, text string, sizes []byte) {
		if value == "" || len(sizes) == 0 || len(value)*len(text) > 1<<16 {
			return
		}
		m, text := (*mask)(nil).with(value), strings.ReplaceAll(text, "$", value)
		var reader io.Reader = &masked{from: &pieces{text: []byte(text), sizes: sizes}, current: func() *mask { return m }}
		if sizes[0]%2 == 0 {
			reader = iotest.HalfReader(reader)
		}
		got, err := io.ReadAll(reader)
		require.NoError(t, err)
		require.Len(t, got, len(text))
		whole, must := m.text(text), []byte(text)
		for at := range len(text) {
			for _, form := range m.forms {
				if strings.HasPrefix(text[at:], string(form)) {
					spared := min(shortestHeld, len(form)) - 1
					copy(must[at+spared:], strings.Repeat("*", len(form)-spared))
				}
			}
		}
		for i := range got {
			require.True(t, got[i] == whole[i] || got[i] == must[i], "%q from %q", got, text)
		}
	})
}

func TestTheCAVouchesOnlyForItsHosts(t *testing.T) {
	for granted, others := range map[string][]string{
		"api.example.com": {"example.com", "xapi.example.com", "192.0.2.1", "2001:db8::1", "localhost"},
		"192.0.2.1":       {"192.0.2.2", "example.com"},
		"localhost":       {"example.com", "127.0.0.2"},
	} {
		s, _ := swapFor(t, map[string]string{"T": realValue}, grantOf(t, granted, policy.TokenTerms{}))
		a, err := s.authority()
		require.NoError(t, err)
		for _, name := range append(others, granted) {
			host, err := policy.ParseHost(name)
			require.NoError(t, err)
			issued, err := a.issue(host)
			require.NoError(t, err)
			leaf, err := x509.ParseCertificate(issued.Certificate[0])
			require.NoError(t, err)
			_, err = leaf.Verify(x509.VerifyOptions{Roots: poolOf(t, s), DNSName: name})
			require.Equal(t, name == granted, err == nil, "%s under a CA for %s: %v", name, granted, err)
		}
	}
}

func TestStoredCredentialsAreReadAsTheirToolsDo(t *testing.T) {
	t.Setenv("MINE", "from-env")
	require.Equal(t, []stored{{server: "a.test", value: "x=="}, {server: "b.test:8443", value: "from-env", variable: "MINE"}, {server: "c.test", value: "y;z"}},
		parseNpmrc("registry=https://a.test\r\n//a.test/npm/:_authToken=x== ; mine\r\n;//old.test/:_authToken=o\n\"//b.test:8443/:_authToken\" = ${MINE?}\n//c.test/:_authToken='y;z'\n//d.test/:username=me"))
	require.Equal(t, []stored{{server: "a.test", user: "me", value: "machine"}, {server: "b.test", value: "y"}},
		parseNetrc("# mine\nmachine a.test login me password machine\nmacdef init\nmachine no.test\n\nmachine b.test\n\tpassword \"y\"\ndefault login guest password z\n"))
}

func FuzzStoredFiles(f *testing.F) {
	f.Add("//a.test/:_authToken=\"x\"\nmachine a login b password \"\nmacdef\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, entry := range append(parseNpmrc(text), parseNetrc(text)...) {
			require.True(t, entry.variable != "" || strings.Contains(text, entry.value))
			require.NotContains(t, entry.server+entry.user, "\n")
		}
		for _, der := range forJavaIn([]byte(text)) {
			require.Equal(t, len(der), derLength(der))
		}
	})
}

func TestOffersHoldNoSecretAndNothingThatAnAgentChose(t *testing.T) {
	dirs := host.Dirs{Home: t.TempDir(), State: t.TempDir()}
	for _, name := range strings.Fields("GH_TOKEN GITHUB_TOKEN GH_CONFIG_DIR XDG_CONFIG_HOME GITLAB_TOKEN OPENAI_API_KEY GEMINI_API_KEY NETRC npm_config_userconfig NPM_CONFIG_USERCONFIG") {
		t.Setenv(name, "")
	}
	t.Setenv("HF_TOKEN", realValue)
	t.Setenv("MINE", realValue)
	require.NoError(t, os.WriteFile(dirs.Home+"/.npmrc", []byte("//a.test/x/:_authToken="+realValue+"\n//a.test/y/:_authToken=2\n//b.test/:_authToken=${MINE}\n//c.test/:_authToken=${UNSET_HERE}\n"), 0o600))
	require.NoError(t, os.WriteFile(dirs.Home+"/.netrc", []byte("machine pip.test login me password "+realValue), 0o600))
	offered := func(rules ...policy.Rule) (lines []string) {
		for _, offer := range Offers(dirs, policy.New(rules, time.Now())) {
			require.NotContains(t, offer.Label, realValue)
			lines = append(lines, offer.Rule.Name+offer.Rule.Flags())
		}
		return lines
	}
	all := []string{"NPM_TOKEN --host a.test --from npmrc", "MINE --host b.test", "TOKEN_PIP_TEST --host pip.test --from netrc --user me", "HF_TOKEN --host huggingface.co"}
	require.Equal(t, all, offered())
	require.Equal(t, all[1:3], offered(grantOf(t, "a.test", policy.TokenTerms{}), policy.Rule{Value: policy.Value{Kind: policy.Token, Name: "HF_*"}, Deny: true}))
	t.Setenv("GITHUB_TOKEN", realValue)
	require.NoError(t, dirs.MarkWritable(dirs.Home+"/.npmrc"))
	require.Equal(t, append(slices.Clone(all[2:]), "github"), offered())
}

func TestABadValueIsRefusedWithoutBeingQuoted(t *testing.T) {
	dirs := host.Dirs{Home: t.TempDir(), State: t.TempDir()}
	for command, cause := range map[string]string{`printf 'sec\001ret'`: "control character", "true": "empty", "yes secret": "limit of 16 KiB", "echo secret; false": "exit status 1"} {
		_, err := origin{command: command}.fetch(dirs)
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "sec")
	}
}

func TestAProxyInsideIsNotUsedForATokensHost(t *testing.T) {
	s, _ := swapFor(t, map[string]string{"T": realValue}, grantOf(t, "a.test", policy.TokenTerms{}))
	with, without := plan.Command{Env: []string{"HTTPS_PROXY=http://proxy.test", "NO_PROXY=b.test"}}, plan.Command{}
	s.avoidProxy(&with)
	s.avoidProxy(&without)
	require.Equal(t, "b.test,a.test", with.Getenv("no_proxy"))
	require.Empty(t, without.Env)
}

// What a launch with the client's key pays, all of it beside the building of the sandbox.
func BenchmarkFurnish(b *testing.B) {
	private := home.Home{State: b.TempDir()}
	require.NoError(b, os.Mkdir(private.Dir(), 0o700))
	grant := grantOf(b, "a.test", policy.TokenTerms{})
	grant.Source.Layer = policy.Default
	_, p := swapFor(b, nil, grant)
	for b.Loop() {
		s := New(Config{Getenv: func(string) string { return realValue }, Ending: func(_, _ string) string { return "" }}, p)
		files, err := s.Furnish(&plan.Command{}, private, "")
		require.NoError(b, err)
		require.NoError(b, files.Wait())
		files.Release()
	}
	require.FileExists(b, filepath.Join(private.Dir(), ".cordon/0/roots.pem"))
}

func BenchmarkMask(b *testing.B) {
	m, text := (*mask)(nil).with(realValue), make([]byte, 1<<20)
	_, _ = rand.Read(text)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, _ = io.Copy(struct{ io.Writer }{io.Discard}, &masked{from: bytes.NewReader(text), current: func() *mask { return m }})
	}
}
