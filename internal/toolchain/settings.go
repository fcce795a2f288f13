package toolchain

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/home"
	"cordon/internal/host"
)

// settingsFile is one of the user's files, and its name under the private home.
type settingsFile struct {
	source, name string
	filter       func(c *copier, source string, data []byte) []byte
}

// Settings copies what tells tools who the user is, which registry to use and
// which certificates to trust. Only known keys are copied, since these files
// also hold tokens. Proxies stay out: the gateway is the one that uses them.
func Settings(dirs host.Dirs, private Private) []home.Seed {
	files := settingsFiles(dirs, private.MacOS)
	variant := []string{private.Inside, private.PnpmStore}
	for _, file := range files {
		variant = append(variant, file.source)
	}
	return []home.Seed{gitSeed(dirs, private), seed("settings", strings.Join(variant, "\n"), dirs, private, func(c *copier) {
		copies := map[string][]byte{}
		for _, file := range files {
			if data := c.read(file.source); data != nil {
				copies[file.name] = file.filter(c, file.source, data)
			}
		}
		if store := private.PnpmStore; store != "" {
			copies[".config/pnpm/rc"] = fmt.Appendf(copies[".config/pnpm/rc"], "store-dir=%s\n", quote(store))
			copies[".config/pnpm/config.yaml"] = fmt.Appendf(copies[".config/pnpm/config.yaml"], "storeDir: %s\n", quote(store))
		}
		if private.MacOS {
			copies[".mavenrc"] = append(copies[".mavenrc"], mavenOnMacOS...)
		}
		for name, data := range copies {
			c.put(name, data)
		}
		c.gradleInitScripts()
	})}
}

func whole(_ *copier, _ string, data []byte) []byte { return data }

func settingsFiles(dirs host.Dirs, macOS bool) []settingsFile {
	npm := lineFormat{separators: "=", certificates: "cafile", keys: `registry ca ca[] strict-ssl save-exact save-prefix ignore-scripts fund audit
		update-notifier legacy-peer-deps engine-strict package-lock min-release-age minimum-release-age node-linker shamefully-hoist auto-install-peers`}.filter
	pnpm := lineFormat{separators: ":", continued: true, quoted: true, certificates: "cafile",
		keys: "registry registries strictSsl saveExact savePrefix ignoreScripts minimumReleaseAge minimumReleaseAgeExclude nodeLinker shamefullyHoist autoInstallPeers"}.filter
	pip := lineFormat{separators: "=:", continued: true, certificates: "cert",
		keys: "index-url index_url extra-index-url extra_index_url trusted-host trusted_host find-links timeout require-virtualenv disable-pip-version-check break-system-packages"}.filter
	goEnv := lineFormat{separators: "=", keys: "GOPROXY GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB GOINSECURE GOVCS GOTOOLCHAIN GOFLAGS GOEXPERIMENT CGO_ENABLED"}.filter
	cargo := tableFormat{certificates: "http.cainfo", keys: `source registries.*.index registries.*.protocol registry.default http.timeout http.multiplexing http.check-revoke
		net.retry net.git-fetch-with-cli alias build.jobs build.rustflags build.rustdocflags build.incremental build.target target profile resolver term`}.filter
	uv := tableFormat{keys: `index-url extra-index-url index.name index.url index.default index.explicit index.format index-strategy find-links native-tls system-certs
		allow-insecure-host exclude-newer python-preference python-downloads python-install-mirror pip.index-url pip.extra-index-url`}.filter
	bun := tableFormat{certificates: "install.cafile", texts: "install.registry install.scopes.*", keys: `install.registry.url install.scopes.*.url install.ca
		install.exact install.linker install.ignoreScripts install.minimumReleaseAge install.minimumReleaseAgeExcludes telemetry`}.filter
	mise := tableFormat{keys: "tools alias tool_alias settings.experimental settings.legacy_version_file settings.idiomatic_version_file_enable_tools"}.filter

	inHome := func(name string, filter func(*copier, string, []byte) []byte) settingsFile {
		return settingsFile{filepath.Join(dirs.Home, name), name, filter}
	}
	config, cargoHome := dirs.UserConfig(), dirs.EnvDir("CARGO_HOME", ".cargo")
	pnpmFrom, pnpmTo := pnpmConfig(dirs, macOS)
	files := []settingsFile{
		{dirs.EnvDir("NPM_CONFIG_USERCONFIG", ".npmrc"), ".npmrc", npm},
		{pnpmFrom + "/rc", pnpmTo + "/rc", npm},
		{pnpmFrom + "/auth.ini", pnpmTo + "/auth.ini", npm},
		{pnpmFrom + "/config.yaml", pnpmTo + "/config.yaml", pnpm},
		inHome(".yarnrc", lineFormat{separators: " ", quoted: true, keys: "registry strict-ssl", certificates: "cafile"}.filter),
		inHome(".yarnrc.yml", yarnSettings),
		{bunConfig(dirs), ".bunfig.toml", bun},
		{config + "/pip/pip.conf", ".config/pip/pip.conf", pip},
		{dirs.EnvDir("PIP_CONFIG_FILE", ".pip/pip.conf"), ".pip/pip.conf", pip},
		{config + "/uv/uv.toml", ".config/uv/uv.toml", uv},
		{cargoHome + "/config", ".cargo/config", cargo},
		{cargoHome + "/config.toml", ".cargo/config.toml", cargo},
		{config + "/mise/config.toml", ".config/mise/config.toml", mise},
		inHome(".tool-versions", whole),
		inHome(".curlrc", lineFormat{separators: "=: ", quoted: true, certificates: "cacert --cacert"}.filter),
		inHome(".m2/settings.xml", mavenSettings),
		inHome(".mavenrc", mavenStartup),
		{gradleHome(dirs) + "/gradle.properties", ".gradle/gradle.properties", gradleProperties},
	}
	if macOS {
		return append(files, inHome("Library/Application Support/go/env", goEnv), inHome("Library/Application Support/pip/pip.conf", pip))
	}
	return append(files, settingsFile{config + "/go/env", ".config/go/env", goEnv})
}

func bunConfig(dirs host.Dirs) string { return dirs.EnvDir("XDG_CONFIG_HOME", "") + "/.bunfig.toml" }

// yarnSettings also keeps each scope's registry, which stands beside its token.
func yarnSettings(c *copier, source string, data []byte) []byte {
	kept := lineFormat{separators: ":", continued: true, quoted: true, certificates: "caFilePath httpsCaFilePath",
		keys: "npmRegistryServer enableStrictSsl nodeLinker enableTelemetry enableScripts"}.filter(c, source, data)
	var scopes []byte
	var section, scope string
	for _, s := range parseSettings(data, ":") {
		switch {
		case s.indent == "":
			section = s.key
		case s.value == "":
			scope = s.key
		case section == "npmScopes" && s.key == "npmRegistryServer":
			scopes = fmt.Appendf(scopes, "  %s:\n    %s\n", quote(scope), WithoutPasswords(s.line))
		}
	}
	if scopes == nil {
		return kept
	}
	return slices.Concat(kept, []byte("npmScopes:\n"), scopes)
}
