package policyfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/project"
	"cordon/internal/voice"
)

var userFile = File{"policy.toml", policy.User, policy.Base{Home: "/home/u"}}

func newLayers(t *testing.T) Layers {
	home, root := t.TempDir(), t.TempDir()
	return Layers{host.Dirs{Home: home, Config: home + "/config", State: home + "/state"}, project.Project{Root: root, Main: root}}
}

func grant(name string) policy.Rule {
	return policy.Rule{Value: policy.Value{Kind: policy.Net, Host: policy.Host{Name: name}}}
}

func summary(t *testing.T, text string) (lines []string) {
	d, err := parse(userFile, []byte(text))
	require.NoError(t, err, text)
	for _, r := range d.rules() {
		lines = append(lines, r.Effect()+" "+string(r.Kind)+" "+r.Value.String()+" "+r.Until.UTC().Format("2006-01-02T15"))
	}
	return lines
}

// This is format version 1. Every later release must read it the same.
func TestEverySpellingReadsTheSame(t *testing.T) {
	const clean = "version = 1\n[allow]\nnet = [\"a.test\", { value = \"b.test\", until = 2030-01-01T12:00:00Z }]\n[deny]\nread = [\"~/x\"]\n"
	for _, text := range []string{
		clean,
		"\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.TrimSpace(strings.ReplaceAll(clean, ".test", ".TEST.")),
		"# note\nversion=1\n\"allow\".net=[ # why\n\t'a.test',\n\t{until=2030-01-01 14:00:00+02:00,value='b.test'},\n]\ndeny.read=['/home/u/x/']",
	} {
		require.Equal(t, []string{"allow net a.test 0001-01-01T00", "allow net b.test 2030-01-01T12", "deny read /home/u/x 0001-01-01T00"}, summary(t, text))
	}
	require.Empty(t, summary(t, "# nothing yet\n"))
}

func TestErrorsGiveLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"[allow]\nnet = []":                            ":1: the format version is missing",
		"version = \"1\"":                              ":1: this cordon reads only",
		"versino = 1":                                  `:1: unknown key "versino"; did you mean "version"?`,
		"version = 1\nnet = []":                        `:2: unknown key "net"; did you mean "allow.net"?`,
		"version = 1\n[Deny]":                          `:2: unknown table "Deny"; did you mean [deny]?`,
		"version = 1\n[[deny]]":                        ":2: unknown table",
		"version = 1\n[deny]\nraed = []":               `:3: unknown key "deny.raed"; did you mean "deny.read"?`,
		"version = 1\n[deny]\nnet = \"a\"":             ":3: deny.net must be a list",
		"version = 1\n[deny]\nnet = []\nnet = []":      ":4: ",
		"version = 1\n[deny]\n[deny]":                  ":3: ",
		"version = 1\ndeny = { net = [] }":             ":2: write deny as a table",
		"version = 1\n[deny]\nnet = [[\"a\"]]":         ":3: each net entry must be a string",
		"version = 1\n[deny]\nnet = [\n\n\"a b\"]":     `:5: "a b" is not a host name`,
		"version = 1\ndeny.net = [{ valeu = 'a' }]":    `did you mean "value"?`,
		"version = 1\ndeny.net = [{}]":                 "is empty",
		"version = 1\ndeny.read = ['.env']":            "is relative",
		"version = 1\nallow.tcp = ['a.test']":          "needs a port",
		"\xff\xfev\x00":                                "UTF-16",
		"version = 1\nx = " + strings.Repeat("[", 1e6): "policy.toml:2",

		"version = 1\ndeny.net = [{ value = 'a', until = 2030-01-01T12:00:00 }]": "with a time zone",
	} {
		_, err := parse(userFile, []byte(text))
		require.ErrorContains(t, err, want, "%.80s", text)
		require.Contains(t, voice.Fix(err), "policy.toml")
	}
}

func TestEditsTouchOnlyTheirEntry(t *testing.T) {
	const head = "version = 1\n[allow]\n"
	for _, c := range []struct{ before, added, removed string }{
		{"", "version = 1\n\n[allow]\nnet = [\n  \"new\",\n]\n", "version = 1\n\n[allow]\nnet = [\n]\n"},
		{"# mine", "# mine\nversion = 1\n\n[allow]\nnet = [\n  \"new\",\n]\n", "# mine\nversion = 1\n\n[allow]\nnet = [\n]\n"},
		{head + "net = [] # none", head + `net = ["new"] # none`, head + "net = [] # none"},
		{head + "net = ['a']", head + `net = ['a', "new"]`, head + "net = ['a', ]"},
		{head + "net = [\n  'a' # why, ]\n  # more\n]", head + "net = [\n  'a', # why, ]\n  # more\n  \"new\",\n]", head + "net = [\n  'a', # why, ]\n  # more\n]"},
		{head + "env = ['A'] # x\n\n# next\n[deny]", head + "env = ['A'] # x\nnet = [\n  \"new\",\n]\n\n# next\n[deny]", head + "env = ['A'] # x\nnet = [\n]\n\n# next\n[deny]"},
		{"version = 1\r\nallow.env = []\r\n", "version = 1\r\nallow.env = []\r\nallow.net = [\r\n  \"new\",\r\n]\r\n", "version = 1\r\nallow.env = []\r\nallow.net = [\r\n]\r\n"},
		{head + "net = [\n  'NEW', # why\n]", head + "net = [\n  'NEW', # why\n]", head + "net = [\n  # why\n]"},
		{head + "net = [{ value = 'old', until = 2001-01-01T00:00:00Z }, 'a']", head + `net = ['a', "new"]`, head + "net = ['a', ]"},
	} {
		l := newLayers(t)
		require.NoError(t, host.WriteFile(l.User().Path, []byte(c.before), 0o600))
		saved := func() string {
			data, err := os.ReadFile(l.User().Path)
			require.NoError(t, err)
			return string(data)
		}
		require.NoError(t, l.Allow(l.User(), grant("new")))
		require.Equal(t, c.added, saved())
		found, err := l.Revoke(l.User(), grant("new"))
		require.NoError(t, err)
		require.True(t, found)
		require.Equal(t, c.removed, saved())
	}
}

func TestABrokenFileIsNeverOverwritten(t *testing.T) {
	l := newLayers(t)
	require.NoError(t, host.WriteFile(l.User().Path, []byte("version = 1\n[allow\n"), 0o600))
	require.ErrorContains(t, l.Allow(l.User(), grant("new")), "policy.toml:2")
	data, _ := os.ReadFile(l.User().Path)
	require.Equal(t, "version = 1\n[allow\n", string(data))
}

func TestTrustCoversOnlyWhatWasShown(t *testing.T) {
	l := newLayers(t)
	write := func(name string) {
		require.NoError(t, os.WriteFile(filepath.Join(l.Project.Root, repositoryFile), []byte("version = 1\nallow.net = ['"+name+"']"), 0o600))
	}
	write("shown")
	offer, err := l.Offer()
	require.NoError(t, err)
	write("swapped")
	require.ErrorContains(t, l.Trust(offer), "changed after it was shown")
	write("shown")
	require.NoError(t, l.Trust(offer))

	require.NoError(t, os.WriteFile(l.recordPath(l.Project.Root), []byte("{"), 0o600))
	_, err = l.Load()
	require.Contains(t, voice.Fix(err), "cordon trust")
}

// Whatever parses can be edited, and the edit changes nothing else.
func FuzzEdit(f *testing.F) {
	f.Add("version = 1\n[allow]\nnet = [ 'a', # x\n { value = 'b', until = 2030-01-01T00:00:00Z } ]\n[deny]\nread = ['/a']")
	f.Add("version = 1\r\nallow.env = [\"\"\"A\"\"\"]")
	f.Fuzz(func(t *testing.T, text string) {
		before, err := parse(userFile, []byte(text))
		if err != nil {
			return
		}
		added := grant("added.by.the.fuzzer")
		added.Until = time.Unix(1<<32, 0)
		with, err := before.with(added)
		require.NoError(t, err)
		without, err := with.without(func(e entry) bool { return e.Value == added.Value })
		require.NoError(t, err)
		require.Equal(t, summary(t, text), summary(t, string(without.text)))
		none, err := with.without(func(entry) bool { return true })
		require.NoError(t, err)
		require.Empty(t, none.entries)
	})
}
