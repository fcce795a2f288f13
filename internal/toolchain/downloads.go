package toolchain

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/host"
)

// An index may keep its files on another host, which only the index can name.

const (
	indexTimeout     = 3 * time.Second
	maxDownloadHosts = 4
)

// fetch asks one of the user's own registries. It returns nothing when that
// cannot be reached, since a refused download later names its host anyway.
func fetch(address string) []byte {
	response, err := (&http.Client{Timeout: indexTimeout}).Get(address)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxSettings))
	return body
}

// origin returns a URL's scheme and host, or "".
func origin(address string) string {
	scheme, rest, _ := strings.Cut(WithoutPasswords(address), "://")
	if name, _, _ := strings.Cut(rest, "/"); name != "" && has("http https", scheme) {
		return scheme + "://" + name
	}
	return ""
}

func pythonServers(indexes []string, withPyPI bool) (servers []string) {
	for _, index := range indexes {
		if origin(index) == "https://pypi.org" {
			withPyPI = true
		} else {
			servers = append(append(servers, index), wheelHosts(index)...)
		}
	}
	if withPyPI {
		servers = append(servers, "pypi.org", "files.pythonhosted.org")
	}
	return servers
}

// wheelHosts looks at the page of pip itself, which every mirror has.
func wheelHosts(index string) (hosts []string) {
	for _, link := range urls(string(fetch(strings.TrimSuffix(index, "/") + "/pip/"))) {
		isPackage := strings.Contains(link, ".whl") || strings.Contains(link, ".tar.gz")
		if server := origin(link); isPackage && !slices.Contains(hosts, server) && len(hosts) < maxDownloadHosts {
			hosts = append(hosts, server)
		}
	}
	return hosts
}

// crateHosts prefers the copy of an index's config.json that cargo has, which needs no token.
func crateHosts(cargoHome, index string, sparse bool) []string {
	address, err := url.Parse(index)
	if err != nil {
		return nil
	}
	var data []byte
	copies, _ := os.ReadDir(cargoHome + "/registry/index") // none before the first build
	for _, entry := range copies {
		if name := entry.Name(); name[:max(strings.LastIndexByte(name, '-'), 0)] == address.Hostname() && data == nil {
			data, _ = host.ReadFile(filepath.Join(cargoHome, "registry/index", name, "config.json"), maxSettings)
		}
	}
	if data == nil && sparse {
		data = fetch(strings.TrimSuffix(index, "/") + "/config.json")
	}
	var config struct{ DL string }
	_ = json.Unmarshal(data, &config) // then it names no host
	return urls(origin(config.DL))
}
