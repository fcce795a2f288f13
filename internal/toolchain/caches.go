package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
)

// Cache is a folder of downloads that a launch reuses.
type Cache struct {
	plan.Cache
	markers string // a project with one of these names uses it
}

// Workplace is where a launch works.
type Workplace struct {
	Root, Dir   string // the project, and the working folder
	PrivateHome string
	MacOS       bool
}

// knownCaches lists only folders that hold no credentials. So npm's index and
// pip's HTTP cache are missing: both keep a request's Authorization header when
// the answer varies by it.
func knownCaches(dirs host.Dirs, macOS bool) []Cache {
	const (
		node   = "package.json"
		python = "pyproject.toml requirements.txt setup.py uv.lock .venv"
		maven  = "pom.xml"
		gradle = "gradlew settings.gradle settings.gradle.kts build.gradle build.gradle.kts"
	)
	// Each place is its path on the host, and its default under home, which is where it is inside.
	type place struct{ host, inside string }
	at := func(inside string, variables ...string) place {
		for _, variable := range variables {
			if dir := os.Getenv(variable); filepath.IsAbs(dir) {
				return place{filepath.Clean(dir), inside}
			}
		}
		return place{filepath.Join(dirs.Home, inside), inside}
	}
	below := func(p place, name string, variables ...string) place {
		if named := at(p.inside+"/"+name, variables...); named.host != filepath.Join(dirs.Home, named.inside) {
			return named
		}
		return place{p.host + "/" + name, p.inside + "/" + name}
	}
	cache := func(name string, p place, markers string) Cache {
		return Cache{plan.Cache{Name: name, Source: p.host, Target: filepath.Join(dirs.Home, p.inside)}, markers}
	}
	xdg, cargo, gradleHome := at(".cache", "XDG_CACHE_HOME"), at(".cargo", "CARGO_HOME"), at(".gradle", "GRADLE_USER_HOME")
	native, yarn := xdg, "yarn"
	if macOS {
		native, yarn = at("Library/Caches"), "Yarn"
	}
	goPath := at("go")
	if first, _, _ := strings.Cut(os.Getenv("GOPATH"), ":"); filepath.IsAbs(first) {
		goPath.host = filepath.Clean(first)
	}
	return []Cache{
		cache("npm", below(at(".npm", "npm_config_cache", "NPM_CONFIG_CACHE"), "_cacache/content-v2"), node),
		cache("corepack", below(xdg, "node/corepack", "COREPACK_HOME"), node),
		cache("yarn", below(native, yarn, "YARN_CACHE_FOLDER"), "yarn.lock"),
		cache("yarn-berry", at(".yarn/berry/cache"), "yarn.lock"),
		cache("bun", below(at(".bun", "BUN_INSTALL"), "install/cache"), "bun.lock bun.lockb"),
		cache("go", below(below(goPath, "pkg/mod", "GOMODCACHE"), "cache/download"), "go.mod go.work"),
		cache("cargo", below(cargo, "registry"), "Cargo.toml"),
		cache("cargo-git", below(cargo, "git"), "Cargo.toml"),
		cache("uv", below(xdg, "uv", "UV_CACHE_DIR"), python),
		cache("pip", below(below(native, "pip", "PIP_CACHE_DIR"), "wheels"), python),
		cache("maven", at(".m2/repository"), maven),
		cache("maven-wrapper", at(".m2/wrapper"), "mvnw"),
		cache("gradle", below(gradleHome, "caches/modules-2"), gradle),
		cache("gradle-wrapper", below(gradleHome, "wrapper/dists"), "gradlew"),
		cache("gradle-jdks", below(gradleHome, "jdks"), gradle),
	}
}

// Find returns the caches that exist and that the project has a use for. Each
// costs a launch a mount, and shows it what other projects have downloaded.
func Find(dirs host.Dirs, w Workplace) *Usage {
	u := &Usage{Root: w.Root}
	if !w.MacOS {
		u.PnpmStore = defaultPnpmStore(dirs, false)
	}
	if w.Root == "" {
		return u
	}
	wanted := func(c Cache) bool {
		if u.found == nil {
			u.found = survey(w.Root, w.Dir)
		}
		if slices.ContainsFunc(strings.Fields(c.markers), func(name string) bool { return u.found[name] != nil }) {
			return true
		}
		// The build may lie deeper, and then the tool has left its folder in an earlier launch.
		inside, inHome := strings.CutPrefix(c.Target, dirs.Home)
		return inHome && host.StampOf(w.PrivateHome+inside) != ""
	}
	for _, c := range knownCaches(dirs, w.MacOS) {
		if usable(c.Source, w.MacOS) && wanted(c) {
			u.Caches = append(u.Caches, c)
		}
	}
	if c, known := pnpmCache(dirs, w); known && wanted(c) {
		u.addPnpm(dirs, c, w.MacOS)
	}
	return u
}

// usable leaves out a folder of another user or group, in which a launch could add nothing.
func usable(dir string, macOS bool) bool {
	var st syscall.Stat_t
	if syscall.Stat(dir, &st) != nil || st.Mode&syscall.S_IFMT != syscall.S_IFDIR {
		return false
	}
	return macOS || os.Geteuid() == 0 || int(st.Uid) == os.Geteuid() && int(st.Gid) == os.Getegid()
}

// WhyCache is the reason in the rules for caches.
const WhyCache = "what your tools have downloaded"

// Rules lets the caches be read.
func (u *Usage) Rules() (rules []policy.Rule) {
	for _, c := range u.Caches {
		if c.Source != "" {
			rules = append(rules, policy.ByDefault(WhyCache).Allow(policy.Read, c.Source)...)
		}
	}
	return rules
}

// Uses reports whether one of the named caches is in use.
func (u *Usage) Uses(names ...string) bool {
	return slices.ContainsFunc(u.Caches, func(c Cache) bool { return slices.Contains(names, c.Name) })
}
