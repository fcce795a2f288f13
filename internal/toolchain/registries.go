package toolchain

import (
	"bytes"
	"cmp"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"cordon/internal/host"
	"cordon/internal/policy"
)

// Registries asks the user's own tools, outside any project, which servers
// they download packages from. A tool that is missing or fails has none.
func Registries(dirs host.Dirs) (values []policy.Value) {
	askers := []func(host.Dirs) []string{npmServers, goServers, pipServers, cargoServers, uvServers, yarnServers, bunServers, mavenServers, gradleServers}
	answers := make([][]string, len(askers))
	var wg sync.WaitGroup
	for i, asker := range askers {
		wg.Go(func() { answers[i] = asker(dirs) })
	}
	wg.Wait()
	for _, server := range slices.Concat(answers...) {
		value, err := policy.ParseGrant(policy.Net, server, policy.Base{})
		if err == nil && !value.Host.Wildcard() && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

func ask(dirs host.Dirs, name string, args ...string) (string, bool) {
	out, err := dirs.Output(host.Program{Name: name, Args: args, Env: []string{"GOTOOLCHAIN=local", "npm_config_logs_max=0", "npm_config_update_notifier=false"}})
	return out, err == nil
}

func urls(text string) []string {
	fields := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n,|'\"=()[]{}", r) })
	return slices.DeleteFunc(fields, func(f string) bool { return !strings.HasPrefix(f, "http://") && !strings.HasPrefix(f, "https://") })
}

// npmServers reads the long list, since `npm config get` refuses a URL that holds a password.
func npmServers(dirs host.Dirs) (servers []string) {
	out, _ := ask(dirs, "npm", "config", "list", "--long")
	for line := range strings.Lines(out) {
		if key, _, _ := strings.Cut(line, " = "); key == "registry" || strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry") {
			servers = append(servers, urls(line)...)
		}
	}
	return servers
}

func goServers(dirs host.Dirs) []string {
	out, ok := ask(dirs, "go", "env", "GOPROXY", "GOSUMDB")
	if !ok {
		return nil
	}
	_, sumDB, _ := strings.Cut(out, "\n")
	servers := urls(out)
	// GOSUMDB is "off", or a name with an optional key and URL.
	if name, _, _ := strings.Cut(strings.TrimSpace(sumDB), "+"); strings.Contains(name, ".") && len(urls(sumDB)) == 0 {
		servers = append(servers, name)
	}
	return servers
}

func pipServers(dirs host.Dirs) []string {
	out, ok := ask(dirs, "pip3", "config", "list")
	if !ok {
		return nil
	}
	var indexes []string
	for line := range strings.Lines(out) {
		if key, _, _ := strings.Cut(line, "="); strings.HasSuffix(key, "index-url") {
			indexes = append(indexes, urls(strings.ReplaceAll(line, `\n`, " "))...)
		}
	}
	// pip lists only what was changed.
	return pythonServers(indexes, !strings.Contains(out, ".index-url="))
}

func uvServers(dirs host.Dirs) []string {
	if _, ok := ask(dirs, "uv", "--version"); !ok {
		return nil
	}
	var config struct {
		Main  string   `toml:"index-url"`
		Extra []string `toml:"extra-index-url"`
		Index []struct {
			URL     string
			Default bool
		}
	}
	readTOML(dirs, &config, dirs.UserConfig()+"/uv/uv.toml", "/etc/uv/uv.toml")
	main := cmp.Or(os.Getenv("UV_DEFAULT_INDEX"), os.Getenv("UV_INDEX_URL"), config.Main)
	indexes, replaced := append(urls(main+" "+os.Getenv("UV_INDEX")+" "+os.Getenv("UV_EXTRA_INDEX_URL")), config.Extra...), main != ""
	for _, index := range config.Index {
		indexes, replaced = append(indexes, urls(index.URL)...), replaced || index.Default
	}
	return pythonServers(indexes, !replaced)
}

// readTOML reads the first of paths that exists. What the tool could not use names no server.
func readTOML[T any](dirs host.Dirs, into *T, paths ...string) {
	for _, path := range paths {
		if data, _ := (dryRun{dirs}).Source(path); data != nil {
			_ = toml.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), into)
			return
		}
	}
}

// cargoServers reads cargo's file, since stable cargo cannot print its configuration.
func cargoServers(dirs host.Dirs) (servers []string) {
	if _, ok := ask(dirs, "cargo", "--version"); !ok {
		return nil
	}
	var config struct {
		Source map[string]struct {
			Registry    string
			ReplaceWith string `toml:"replace-with"`
		}
		Registries map[string]struct{ Index string }
	}
	cargoHome := dirs.EnvDir("CARGO_HOME", ".cargo")
	readTOML(dirs, &config, cargoHome+"/config", cargoHome+"/config.toml")
	var indexes []string
	for _, source := range config.Source {
		indexes = append(indexes, source.Registry)
	}
	for _, registry := range config.Registries {
		indexes = append(indexes, registry.Index)
	}
	slices.Sort(indexes)
	for _, index := range indexes {
		for _, address := range urls(strings.TrimPrefix(index, "sparse+")) {
			servers = append(append(servers, address), crateHosts(cargoHome, address, strings.HasPrefix(index, "sparse+"))...)
		}
	}
	if config.Source["crates-io"].ReplaceWith == "" {
		servers = append(servers, "index.crates.io", "static.crates.io")
	}
	return servers
}

// The tools below are slow to start, or download themselves when asked anything,
// so their folders show that they are in use.

func yarnServers(dirs host.Dirs) (servers []string) {
	if !slices.ContainsFunc(dirs.InHome(".yarn", ".yarnrc", ".yarnrc.yml", ".cache/yarn", "Library/Caches/Yarn"), exists) {
		return nil
	}
	replaced := false
	for _, file := range dirs.InHome(".yarnrc", ".yarnrc.yml") {
		data, _ := dryRun{dirs}.Source(file) // either may be missing
		for _, s := range parseSettings(data, ": ") {
			if has("registry npmRegistryServer", s.key) {
				servers, replaced = append(servers, urls(s.value)...), replaced || s.indent == ""
			}
		}
	}
	if !replaced {
		servers = append(servers, "registry.yarnpkg.com", "repo.yarnpkg.com")
	}
	return servers
}

// bunServers leaves a registry that only .npmrc names to npm.
func bunServers(dirs host.Dirs) (servers []string) {
	data, _ := dryRun{dirs}.Source(bunConfig(dirs)) // most have none
	under := func(key string) []string {            // a registry is a URL, or a table with one
		return urls(string(tableFormat{texts: key, keys: key + ".url"}.filter(nil, "", data)))
	}
	if servers = under("install.registry"); len(servers) == 0 && exists(dirs.EnvDir("BUN_INSTALL", ".bun")) && len(npmServers(dirs)) == 0 {
		servers = []string{"registry.npmjs.org"}
	}
	return append(servers, under("install.scopes.*")...)
}

func exists(path string) bool { return host.StampOf(path) != "" }

const mavenCentral = "repo.maven.apache.org"

func mavenServers(dirs host.Dirs) (servers []string) {
	if !exists(dirs.Home + "/.m2") {
		return nil
	}
	mirrored := false
	for _, file := range []string{dirs.Home + "/.m2/settings.xml", "/etc/maven/settings.xml"} {
		data, _ := dryRun{dirs}.Source(file)
		settings, _ := parseMaven(data) // what Maven could not use names no server
		for _, source := range settings.sources() {
			if source.Blocked != "true" {
				of := strings.ReplaceAll(source.MirrorOf, ",", " ")
				servers = append(servers, urls(source.URL)...)
				mirrored = mirrored || !has(of, "!central") && (has(of, "central") || has(of, "*") || has(of, "external:*"))
			}
		}
	}
	if !mirrored {
		servers = append(servers, mavenCentral)
	}
	return servers
}

func gradleServers(dirs host.Dirs) (servers []string) {
	if !exists(gradleHome(dirs)) {
		return nil
	}
	for _, name := range gradleScripts(dirs) {
		data, _ := dryRun{dirs}.Source(gradleHome(dirs) + "/" + name)
		for _, s := range parseSettings(data, "") {
			before, _, _ := strings.Cut(strings.ToLower(s.line), "http")
			if !strings.ContainsAny(before, "/*") && (strings.Contains(before, "url") || strings.Contains(before, "maven")) {
				servers = append(servers, urls(s.line)...)
			}
		}
	}
	// Builds name these themselves, whatever the scripts add.
	return append(servers, mavenCentral, "plugins.gradle.org", "plugins-artifacts.gradle.org", "services.gradle.org", "downloads.gradle.org")
}
