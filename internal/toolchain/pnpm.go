package toolchain

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
)

// pnpm writes its store's path into node_modules, and refuses or removes a
// node_modules that names another. Left alone inside, it would put the store in
// the project, since no hard link reaches home. So it is told the host's path.

func defaultPnpmStore(dirs host.Dirs, macOS bool) string {
	if macOS {
		return filepath.Join(dirs.Home, "Library/pnpm/store")
	}
	return filepath.Join(dirs.Home, ".local/share/pnpm/store")
}

// pnpmConfig returns pnpm's folder on the host, and its name under home inside.
func pnpmConfig(dirs host.Dirs, macOS bool) (source, name string) {
	if name = ".config/pnpm"; macOS {
		name = "Library/Preferences/pnpm"
	}
	if xdg := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(xdg) {
		return filepath.Join(xdg, "pnpm"), name
	}
	return filepath.Join(dirs.Home, name), name
}

// pnpmCache finds the store that pnpm uses outside, if pnpm has ever run there.
func pnpmCache(dirs host.Dirs, w Workplace) (c Cache, known bool) {
	config, _ := pnpmConfig(dirs, w.MacOS)
	data := filepath.Dir(defaultPnpmStore(dirs, w.MacOS))
	if xdg := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(xdg) {
		data = filepath.Join(xdg, "pnpm")
	}
	if named := os.Getenv("PNPM_HOME"); filepath.IsAbs(named) {
		data = filepath.Clean(named)
	}
	traces := []string{data, config, dirs.EnvDir("XDG_CACHE_HOME", ".cache") + "/pnpm"}
	if !slices.ContainsFunc(traces, func(dir string) bool { return host.StampOf(dir) != "" }) {
		return c, false
	}
	store := configuredPnpmStore(dirs, config)
	if store == "" {
		store = storeOnVolume(w.Root, data)
	}
	return Cache{plan.Cache{Name: "pnpm", Source: store, Target: store}, "package.json"}, true
}

func configuredPnpmStore(dirs host.Dirs, config string) string {
	values := []string{os.Getenv("pnpm_config_store_dir"), os.Getenv("PNPM_CONFIG_STORE_DIR"), os.Getenv("npm_config_store_dir")}
	for _, file := range []string{config + "/config.yaml", config + "/rc", dirs.Home + "/.npmrc"} {
		data, _ := host.ReadFile(file, maxSettings) // pnpm does without, too
		for _, s := range parseSettings(data, "=:") {
			// The store becomes readable, so a sandbox must not have been able to name it.
			if (s.key == "storeDir" || s.key == "store-dir") && !sandboxCouldWrite(dirs, file) {
				values = append(values, s.value)
			}
		}
	}
	for _, value := range values {
		if value = expandHome(value, dirs.Home); filepath.IsAbs(value) {
			return filepath.Clean(value)
		}
	}
	return ""
}

// storeOnVolume follows pnpm: for a project on another volume than its data
// folder, the store is in the topmost writable folder of that volume.
func storeOnVolume(project, data string) string {
	var own, st unix.Stat_t
	_ = unix.Stat(project, &own) // it was just found
	for dir := range policy.Upward(data) {
		if unix.Stat(dir, &st) == nil {
			break
		}
	}
	if st.Dev == own.Dev {
		return filepath.Join(data, "store")
	}
	top := project
	for dir := range policy.Upward(project) {
		if unix.Stat(dir, &st) == nil && st.Dev == own.Dev && unix.Access(dir, unix.W_OK) == nil {
			top = dir
		}
	}
	return filepath.Join(top, ".pnpm-store")
}

func (u *Usage) addPnpm(dirs host.Dirs, c Cache, macOS bool) {
	if !usable(c.Source, macOS) {
		c.Source = ""
	}
	switch {
	case policy.Within(c.Target, u.Root):
		if u.PnpmStore = c.Target; c.Target == filepath.Join(u.Root, ".pnpm-store") {
			u.PnpmStore = "" // pnpm comes to the same place by itself
		}
		return
	case macOS: // nothing can appear at another path there
		c.Target = defaultPnpmStore(dirs, true)
	default:
		u.PnpmStore = c.Target
	}
	if c.Source != "" || !policy.Within(c.Target, dirs.Home) {
		u.Caches = append(u.Caches, c)
	}
}
