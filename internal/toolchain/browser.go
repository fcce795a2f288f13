package toolchain

import (
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
)

// BrowserRules shares the browsers that Playwright has downloaded, one by one:
// beside them it keeps profiles, with their logins.
func BrowserRules(dirs host.Dirs, macOS bool) (rules []policy.Rule) {
	entries, _ := os.ReadDir(PlaywrightDir(dirs, macOS)) // it may never have run
	for _, entry := range entries {
		if name, _, ok := strings.Cut(entry.Name(), "-"); ok && has("chromium chromium_headless_shell firefox webkit ffmpeg", name) {
			rules = append(rules, policy.ByDefault("preset browser").Allow(policy.Read, filepath.Join(PlaywrightDir(dirs, macOS), entry.Name()))...)
		}
	}
	return rules
}

// PlaywrightDir is where Playwright keeps browsers on the host.
func PlaywrightDir(dirs host.Dirs, macOS bool) string {
	if named := os.Getenv("PLAYWRIGHT_BROWSERS_PATH"); filepath.IsAbs(named) {
		return filepath.Clean(named)
	} else if macOS {
		return dirs.Home + "/Library/Caches/ms-playwright"
	}
	return dirs.EnvDir("XDG_CACHE_HOME", ".cache") + "/ms-playwright"
}
