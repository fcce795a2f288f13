package toolchain

import (
	"cmp"
	"encoding/xml"
	"net/url"
	"path"
	"slices"
	"strings"

	"cordon/internal/host"
)

// toolProxy is a proxy that one tool's own file names.
type toolProxy struct {
	address    string
	registries []string // URLs or names
	except     string   // patterns, as any of the tools separates them
}

// Proxies maps each tool's registries to the proxy that its own file names, for
// a user who has set no proxy variable. Tools inside never see a proxy, so the
// gateway has to use it for them. A file that a sandbox could have written counts for nothing.
func Proxies(dirs host.Dirs) map[string]*url.URL {
	read := func(file string) []byte {
		data, _ := dryRun{dirs}.Source(file)
		return data
	}
	tools := []toolProxy{
		proxyInLines(read(dirs.EnvDir("NPM_CONFIG_USERCONFIG", ".npmrc")), "=", "registry.npmjs.org"),
		proxyInLines(read(dirs.EnvDir("CARGO_HOME", ".cargo")+"/config.toml"), "=", "index.crates.io", "static.crates.io"),
		mavenProxy(read(dirs.Home + "/.m2/settings.xml")),
		gradleProxy(dirs, read(gradleHome(dirs)+"/gradle.properties")),
	}
	for _, file := range []string{dirs.UserConfig() + "/pip/pip.conf", dirs.EnvDir("PIP_CONFIG_FILE", ".pip/pip.conf")} {
		tools = append(tools, proxyInLines(read(file), "=:", "pypi.org", "files.pythonhosted.org"))
	}
	proxies := map[string]*url.URL{}
	for _, tool := range tools {
		proxy := parseAddress(tool.address)
		for _, registry := range tool.registries {
			if server := parseAddress(registry); proxy != nil && server != nil && !tool.skips(server.Hostname()) {
				name := strings.ToLower(server.Hostname())
				proxies[name] = cmp.Or(proxies[name], proxy)
			}
		}
	}
	return proxies
}

// parseAddress takes a URL or HOST:PORT, and returns nil for anything else.
func parseAddress(text string) *url.URL {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	address, err := url.Parse(text)
	if err != nil || has("null false", address.Host) || address.Hostname() == "" {
		return nil
	}
	return address
}

func (t toolProxy) skips(name string) bool {
	patterns := strings.FieldsFunc(t.except, func(r rune) bool { return strings.ContainsRune(",| ", r) })
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches || strings.HasSuffix(name, "."+strings.TrimPrefix(pattern, "."))
	})
}

// proxyInLines reads the files of npm, pip and cargo, in which any other URL is a registry.
func proxyInLines(data []byte, separators string, defaults ...string) toolProxy {
	t := toolProxy{registries: defaults}
	for _, s := range parseSettings(data, separators) {
		switch s.key {
		case "https-proxy":
			t.address = s.value
		case "proxy", "http.proxy":
			t.address = cmp.Or(t.address, s.value)
		case "noproxy":
			t.except = s.value
		default:
			t.registries = append(t.registries, urls(strings.ReplaceAll(s.line, "sparse+", ""))...)
		}
	}
	return t
}

func javaProxy(server, port, user, password string) string {
	proxy := url.URL{Scheme: "http", Host: server + ":" + port}
	if user != "" {
		proxy.User = url.UserPassword(user, password)
	}
	return proxy.String()
}

func mavenProxy(data []byte) (t toolProxy) {
	var settings struct {
		XMLName xml.Name `xml:"settings"`
		Proxies []struct {
			Active   string `xml:"active"`
			Host     string `xml:"host"`
			Port     string `xml:"port"`
			User     string `xml:"username"`
			Password string `xml:"password"`
			Except   string `xml:"nonProxyHosts"`
		} `xml:"proxies>proxy"`
	}
	_ = xmlDecoder(data).Decode(&settings) // what Maven could not use names no proxy
	sources, _ := parseMaven(data)
	t.registries = []string{mavenCentral}
	for _, source := range sources.sources() {
		t.registries = append(t.registries, urls(source.URL)...)
	}
	for _, p := range slices.Backward(settings.Proxies) {
		if p.Active != "false" {
			t.address, t.except = javaProxy(p.Host, cmp.Or(p.Port, "8080"), p.User, p.Password), p.Except
		}
	}
	return t
}

func gradleProxy(dirs host.Dirs, data []byte) toolProxy {
	properties := map[string]string{}
	for _, s := range parseSettings(data, "=: ") {
		properties[s.key] = s.value
	}
	of := func(name string) string { return properties["systemProp.https.proxy"+name] }
	return toolProxy{javaProxy(of("Host"), cmp.Or(of("Port"), "443"), of("User"), of("Password")), gradleServers(dirs), properties["systemProp.http.nonProxyHosts"]}
}
