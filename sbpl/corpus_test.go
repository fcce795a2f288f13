package sbpl

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The corpus is other projects' work, so it stays outside the repository.
const corpusDir = "../../shared/sbpl"

func corpusFile(t *testing.T, name string) string {
	t.Helper()
	if _, err := os.Stat(corpusDir); err != nil && os.Getenv("CI") == "" {
		t.Skipf("the corpus of public profiles is absent: %v", err)
	}
	data, err := os.ReadFile(filepath.Join(corpusDir, name))
	require.NoError(t, err)
	return string(data)
}

// corpusRows returns the rows of a tab-separated file, without its heading.
func corpusRows(t *testing.T, name string) [][]string {
	var rows [][]string
	for line := range strings.Lines(corpusFile(t, name)) {
		rows = append(rows, strings.Split(strings.TrimRight(line, "\r\n"), "\t"))
	}
	require.Greater(t, len(rows), 1)
	return rows[1:]
}

func TestCorpusLoadsAndPrints(t *testing.T) {
	for _, row := range corpusRows(t, "corpus/SOURCES.tsv") {
		name, needs := row[0], row[5]
		t.Run(name, func(t *testing.T) {
			text, params := corpusFile(t, "corpus/"+name), Params{}
			if base, ok := strings.CutPrefix(needs, "append to "); ok {
				text = corpusFile(t, filepath.Join("corpus", filepath.Dir(name), base)) + "\n" + text
			}
			if keys, ok := strings.CutPrefix(needs, "params: "); ok {
				for key := range strings.FieldsSeq(keys) {
					params[key] = "/Users/me/" + key
				}
				_, err := Load(name, text, Options{})
				assert.Contains(t, diagnosticOf(t, err).Hint, "is not set; pass -D")
			}
			p, err := Load(name, text, Options{Params: params})
			require.NoError(t, err)
			require.NotEmpty(t, p.rules)

			printed, err := format(p.version, "", p.rules)
			require.NoError(t, err)
			requireRoundTrip(t, p, printed)

			crlf, err := Load(name, strings.ReplaceAll(text, "\n", "\r\n"), Options{Params: params})
			require.NoError(t, err)
			requireRoundTrip(t, crlf, printed)
		})
	}
}

func TestCorpusRejects(t *testing.T) {
	for _, row := range corpusRows(t, "rejects.tsv") {
		t.Run(row[0], func(t *testing.T) {
			assert.Contains(t, mustReject(t, row[1]).Message, row[3])
		})
	}
}
