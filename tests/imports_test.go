package tests

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// importGraph maps each of cordon's packages to what it imports on any system.
func importGraph(t *testing.T) map[string][]string {
	graph := map[string][]string{}
	require.NoError(t, filepath.WalkDir("..", func(dir string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(dir, "../")
		if err != nil || !entry.IsDir() || dir == ".." {
			return err
		}
		if name == "tests" || name[0] == '.' {
			return filepath.SkipDir
		}
		for _, system := range []string{"linux", "darwin"} {
			context := build.Default
			context.GOOS = system
			pkg, _ := context.ImportDir(dir, 0) // a folder with no Go files imports nothing
			for _, path := range pkg.Imports {
				graph[name] = append(graph[name], strings.TrimPrefix(path, "cordon/"))
			}
		}
		return nil
	}))
	return graph
}

func reaches(graph map[string][]string, from, prefix string) bool {
	return slices.ContainsFunc(graph[from], func(next string) bool {
		return next == prefix || strings.HasPrefix(next, prefix+"/") || reaches(graph, next, prefix)
	})
}

func TestImportsFlowOneWay(t *testing.T) {
	graph := importGraph(t)
	require.True(t, reaches(graph, "cmd/cordon", "internal/wire"))
	features := []string{
		"internal/gateway", "internal/claude", "internal/toolchain", "internal/install", "internal/home", "internal/launch", "internal/identity", "internal/guard",
		"internal/creds", "internal/review", "internal/snapshot", "internal/secrets", "internal/survey",
	}
	for _, rule := range []struct {
		pkg, why string
		never    []string
	}{
		{"wrapper", "it knows only a plan", features},
		{"render", "it is pure, and builds everywhere", append(features, "linuxnet", "internal/host", "golang.org/x/sys")},
		{"sbpl", "it knows nothing of cordon", []string{"internal", "render"}},
		{"internal/plan", "it is plain data", []string{"os", "internal", "render"}},
		{"internal/policy", "it only decides", []string{"os", "internal/host", "internal/plan"}},
		{"pathcheck", "it comes first", append(features, "wrapper", "render")},
		{"cmd/cordon-netd", "it runs as root", append(features, "net/http", "os/exec", "github.com/pelletier", "mvdan.cc", "internal/policy", "internal/host")},
		{"cmd/cordon", "only root loads eBPF", []string{"github.com/cilium"}},
		{"cmd/cordon", "the SDK would slow every launch", []string{"github.com/modelcontextprotocol"}},
		{"cmd/cordon-mcp", "it decides nothing", append(features, "internal/policy", "internal/host")},
		{"cmd/cordon-guest", "it must start fast", append(features, "net/http", "os/exec", "encoding/json", "github.com/google/nftables", "github.com/modelcontextprotocol", "internal/policy")},
	} {
		require.NotEmpty(t, graph[rule.pkg], rule.pkg)
		for _, banned := range rule.never {
			require.False(t, reaches(graph, rule.pkg, banned), "%s must not import %s: %s", rule.pkg, banned, rule.why)
		}
	}
	for pkg, imports := range graph {
		require.NotContains(t, imports, "C", pkg)
	}
}
