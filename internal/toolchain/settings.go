package toolchain

import (
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/home"
	"cordon/internal/host"
)

// Seeds copies the settings that tell tools who the user is and which registry
// to use. Only known keys are copied, since these files also hold tokens.
func Seeds(dirs host.Dirs) []home.Seed {
	config := dirs.UserConfig()
	pip := onlyKeys("index-url", "extra-index-url", "trusted-host")
	return []home.Seed{
		gitSeed(dirs),
		home.Copy(filepath.Join(config, "git/ignore"), ".config/git/ignore", slices.Clone),
		home.Copy(filepath.Join(dirs.Home, ".npmrc"), ".npmrc", onlyKeys("registry", "save-exact", "ignore-scripts")),
		home.Copy(filepath.Join(config, "go/env"), ".config/go/env", onlyKeys("GOPROXY", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOTOOLCHAIN")),
		home.Copy(filepath.Join(config, "pip/pip.conf"), ".config/pip/pip.conf", pip),
		home.Copy(filepath.Join(dirs.Home, ".pip/pip.conf"), ".pip/pip.conf", pip),
	}
}

// onlyKeys filters a file of "key = value" lines. It keeps [section] lines, and
// takes npm's "@scope:key" for key.
func onlyKeys(keys ...string) func([]byte) []byte {
	return func(data []byte) (kept []byte) {
		for line := range strings.Lines(strings.TrimPrefix(string(data), "\uFEFF")) {
			line = strings.TrimSpace(line)
			key, _, _ := strings.Cut(line, "=")
			if _, scoped, ok := strings.Cut(key, ":"); ok && strings.HasPrefix(key, "@") {
				key = scoped
			}
			if strings.HasPrefix(line, "[") || slices.Contains(keys, strings.TrimSpace(key)) {
				kept = append(kept, WithoutPasswords(line)+"\n"...)
			}
		}
		return kept
	}
}

// WithoutPasswords removes the user and password from every URL in text.
func WithoutPasswords(text string) string {
	parts := strings.Split(text, "://")
	for i := 1; i < len(parts); i++ {
		authority := parts[i]
		if end := strings.IndexAny(authority, "/ "); end >= 0 {
			authority = authority[:end]
		}
		if !strings.HasSuffix(parts[i-1], "ssh") { // an ssh URL's user is no secret, and is needed
			parts[i] = parts[i][strings.LastIndexByte(authority, '@')+1:]
		}
	}
	return strings.Join(parts, "://")
}
