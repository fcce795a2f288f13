package toolchain

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"sync"

	"cordon/internal/host"
	"cordon/internal/policy"
)

// Registries asks the user's own tools, outside any project, which servers
// they download packages from. A tool that is missing or fails has none.
func Registries(dirs host.Dirs) (values []policy.Value) {
	askers := []func(host.Dirs) []string{npmServers, goServers, pipServers, cargoServers}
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
	fields := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n,|'\"=", r) })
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

func pipServers(dirs host.Dirs) (servers []string) {
	out, ok := ask(dirs, "pip3", "config", "list")
	if !ok {
		return nil
	}
	for line := range strings.Lines(out) {
		if key, _, _ := strings.Cut(line, "="); strings.HasSuffix(key, "index-url") {
			servers = append(servers, urls(strings.ReplaceAll(line, `\n`, " "))...)
		}
	}
	// pip lists only what was changed, and its own index keeps files on a second host.
	if !strings.Contains(out, ".index-url=") || strings.Contains(out, "://pypi.org") {
		servers = append(servers, "pypi.org", "files.pythonhosted.org")
	}
	return servers
}

// cargoServers reads cargo's file, since stable cargo cannot print its configuration.
func cargoServers(dirs host.Dirs) (servers []string) {
	if _, ok := ask(dirs, "cargo", "--version"); !ok {
		return nil
	}
	config, _ := host.ReadFile(cmp.Or(os.Getenv("CARGO_HOME"), dirs.Home+"/.cargo")+"/config.toml", 1<<20)
	for line := range strings.Lines(string(config)) {
		if key, value, _ := strings.Cut(line, "="); slices.Contains([]string{"registry", "index"}, strings.TrimSpace(key)) {
			servers = append(servers, urls(strings.ReplaceAll(value, "sparse+", ""))...)
		}
	}
	if !strings.Contains(string(config), "replace-with") {
		servers = append(servers, "index.crates.io", "static.crates.io")
	}
	return servers
}
