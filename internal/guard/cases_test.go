package guard

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// testCase is a shell command, or another tool's input, and the verdict on it.
type testCase struct {
	Reason  string `toml:"reason"`
	Verdict string `toml:"verdict"` // "allow", or the rule that refuses
	Command string `toml:"command"`
	Tool    string `toml:"tool"`
	Input   string `toml:"input"`
}

func parseCases(text string) ([]testCase, error) {
	var file struct {
		Cases []testCase `toml:"case"`
	}
	err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&file)
	return file.Cases, err
}

func loadCases(t testing.TB) (all []testCase) {
	files, err := filepath.Glob("testdata/*.toml")
	require.NoError(t, err)
	for _, name := range files {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		cases, err := parseCases(string(text))
		require.NoError(t, err, name)
		all = append(all, cases...)
	}
	return all
}

func (w *world) casePayload(c testCase) []byte {
	places := strings.NewReplacer("{{home}}", w.Dirs.Home, "{{project}}", w.Dir)
	if c.Tool != "" {
		return w.payload(c.Tool, fill(places.Replace(c.Input)))
	}
	return w.bashPayload(fill(places.Replace(c.Command)))
}

func TestCases(t *testing.T) {
	w := newWorld(t)
	seen, allowed := map[string]bool{}, 0
	for _, c := range loadCases(t) {
		input := c.Command + c.Tool + c.Input
		require.True(t, c.Reason != "" && (c.Command == "") != (c.Tool == "") && !seen[input], "incomplete or repeated: %+v", c)
		seen[input] = true
		verdict := w.Decide(w.casePayload(c), w.policy)
		if got := cmp.Or(string(verdict.Rule), "allow"); got != c.Verdict || verdict.Allowed != (got == "allow") {
			t.Errorf("%s: want %s, got %s\n%s\n%s", c.Reason, c.Verdict, got, input, verdict.Reason)
		}
		assert.NotContains(t, verdict.Reason, "has a fault", c.Reason)
		assert.NotContains(t, strings.ToLower(verdict.Reason+verdict.Grant.String()), strings.ToLower(dummy(36, mixed)), c.Reason)
		if verdict.Allowed {
			allowed++
		}
	}
	t.Logf("%d refused, %d allowed", len(seen)-allowed, allowed)
	assert.GreaterOrEqual(t, allowed, 300)
	assert.GreaterOrEqual(t, len(seen)-allowed, 500)
}

func TestCasesRejectUnknownFields(t *testing.T) {
	_, err := parseCases("[[case]]\nverdikt = 'allow'\n")
	require.Error(t, err)
}
