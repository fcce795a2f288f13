package survey

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const compose = `# development
services:
  db:
    image: postgres:16
    environment:
      - TIME=10:30
    ports:
      - "5432:5432" # the database
      - 127.0.0.1:${ADMIN:-8081}:80/tcp
      - "9000"
      - "53:53/udp"
      - "99999:1"
  "cache":
    ports: ["6379:6379", '[::1]:6380:6379']
    expose: ["1:1"]
  web:
    ports:
    - target: 80
      published: "8080"
    - { target: 443, published: 8443 }
    volumes:
    - 7:7
x-other:
  a:
    ports: ["2:2"]
`

func TestPublishedPorts(t *testing.T) {
	want := []Found[uint16]{{5432, "db"}, {8081, "db"}, {6379, "cache"}, {6380, "cache"}, {8080, "web"}, {8443, "web"}}
	require.Equal(t, want, published(compose))
	require.Equal(t, want, published(strings.ReplaceAll(compose, "\n", "\r\n")))
}

func FuzzPublished(f *testing.F) {
	f.Add(compose)
	f.Fuzz(func(t *testing.T, text string) {
		for _, port := range published(text) {
			require.NotZero(t, port.Value)
			require.Contains(t, text, "ports")
		}
	})
}

func TestSiblings(t *testing.T) {
	top := t.TempDir()
	root := filepath.Join(top, "app")
	require.NoError(t, os.Mkdir(root, 0o700))
	for name, text := range map[string]string{
		"go.work":      "\uFEFFuse (\r\n\t.\r\n\t../lib\r\n\t../\r\n\t../app/tool\r\n)\r\n",
		"package.json": `{"dependencies":{"ui":"file:../ui","lib":"link:../lib"}}`,
		"Cargo.toml":   `core = { path = "../core" }`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	require.Equal(t, []Found[string]{{top + "/lib", "go.work"}, {top + "/ui", "package.json"}, {top + "/core", "Cargo.toml"}}, Siblings(root))
}
