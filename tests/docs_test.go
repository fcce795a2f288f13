package tests

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func readAll(t *testing.T, patterns ...string) string {
	var all strings.Builder
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			all.Write(data)
		}
	}
	return all.String()
}

func TestDocsNameTestsAndPagesThatExist(t *testing.T) {
	docs, tests := readAll(t, "../README.md", "../docs/*.md"), readAll(t, "*_test.go", "../internal/*/*_test.go", "../internal/*/*/*_test.go")
	names := regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(docs, -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		require.True(t, strings.Contains(tests, "func "+name[1]+"("), name[1])
	}
	for _, page := range regexp.MustCompile(`(?:docs/|\]\()(\w+\.md)`).FindAllStringSubmatch(docs+readAll(t, "../internal/*/*.go", "../wrapper/*.go"), -1) {
		require.FileExists(t, "../docs/"+page[1])
	}
}

func TestDocumentedPolicyLoads(t *testing.T) {
	_, example, _ := strings.Cut(readAll(t, "../docs/policy.md"), "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	w := newWorld(t)
	w.write("~/.config/cordon/policy.toml", example)
	w.cordon("why", "net", "docs.python.org").ok()
	w.cordon("why", "read", "~/notes/private/a").exits(1)
}
