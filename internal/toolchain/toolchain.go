// Package toolchain lets the user's development tools run inside: their folders
// can be read, their credential files cannot, their harmless settings are
// copied, and what they have downloaded is reused but never changed.
package toolchain

import (
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/host"
	"cordon/internal/policy"
)

// placeVariables name a toolchain's folder or a certificate file.
func placeVariables() []string {
	return []string{
		"GOROOT", "JAVA_HOME", "RUSTUP_HOME", "PYENV_ROOT", "RBENV_ROOT", "NVM_DIR", "VOLTA_HOME", "ASDF_DATA_DIR", "MISE_DATA_DIR",
		"DOTNET_ROOT", "ANDROID_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "TERMINFO", "LOCALE_ARCHIVE",
		"MAVEN_HOME", "GRADLE_HOME", "ASDF_DIR", "FNM_DIR", "NODENV_ROOT", "GOENV_ROOT", "UV_PYTHON_INSTALL_DIR",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
		"NIX_SSL_CERT_FILE", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "GIT_SSL_CAPATH", "npm_config_cafile", "NPM_CONFIG_CAFILE", "DENO_CERT",
		"YARN_CA_FILE_PATH", "YARN_HTTPS_CA_FILE_PATH", "BUNDLE_SSL_CA_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HEX_CACERTS_PATH",
	}
}

// Rules returns the defaults for tools.
func Rules(dirs host.Dirs) []policy.Rule {
	var onPath, installed, secrets []string
	named := trustStores()
	for _, name := range placeVariables() {
		if path := os.Getenv(name); filepath.IsAbs(path) {
			named = append(named, filepath.Clean(path))
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if dir = filepath.Clean(dir); filepath.IsAbs(dir) && dir != dirs.Shims() {
			onPath = append(onPath, dir)
			if top := installation(dir, dirs.Home); top != "" {
				installed, secrets = append(installed, top), append(secrets, top+"/.condarc", top+"/pip.conf")
			}
			if policy.Within(dir, dirs.Home) {
				secrets = append(secrets, filepath.Join(dir, "../etc/npmrc")) // npm's global file, beside each Node
			}
		}
	}
	return slices.Concat(
		policy.ByDefault("a folder on PATH").Allow(policy.Read, onPath...),
		policy.ByDefault("a toolchain").Allow(policy.Read, dirs.InHome(
			".nvm", ".volta", ".bun/bin", ".deno/bin", ".local/share/fnm", ".local/share/pnpm/global", ".npm-global/lib",
			".pyenv", ".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx/venvs", ".local/pipx/venvs",
			".rustup", ".rbenv", ".asdf", ".local/share/mise/installs", ".sdkman/candidates", "sdk", ".ghcup", ".terminfo",
			".local/share/mise/plugins", ".local/share/pnpm/nodejs", ".local/share/pnpm/.tools", ".local/lib", ".nodenv", ".goenv", ".jdks", ".m2/toolchains.xml")...),
		policy.ByDefault("a toolchain on PATH").Allow(policy.Read, installed...),
		policy.ByDefault("named by a toolchain variable").Allow(policy.Read, named...),
		policy.ByDefault("credentials").Deny(policy.Read, append(secrets, credentials(dirs)...)...),
		policy.ByDefault("a toolchain variable").Allow(policy.Env, append(slices.Concat(placeVariables(), JavaVariables()),
			"GOPROXY", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOFLAGS", "GOTOOLCHAIN", "GOOS", "GOARCH", "CGO_*",
			"CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH", "MAKEFLAGS",
			"RUSTUP_TOOLCHAIN", "RUSTFLAGS", "RUST_BACKTRACE", "PYENV_VERSION", "PYTHONPATH", "PYTHONUNBUFFERED", "PIP_INDEX_URL", "UV_DEFAULT_INDEX",
			"NODE_ENV", "NODE_OPTIONS", "NODE_PATH", "npm_config_registry", "NPM_CONFIG_REGISTRY", "COREPACK_NPM_REGISTRY",
			"GOINSECURE", "GOEXPERIMENT", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_PYTHON",
			"UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "NODE_USE_SYSTEM_CA", "pnpm_config_registry", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER",
			"COREPACK_INTEGRITY_KEYS", "COREPACK_ENABLE_*", "RBENV_VERSION", "MVNW_REPOURL",
			"GIT_AUTHOR_*", "GIT_COMMITTER_*")...),
	)
}

// installation returns the folder around a "bin" on PATH, if a toolchain was
// unpacked there: its programs need the rest of it.
func installation(bin, home string) string {
	top := filepath.Dir(bin)
	shared := []string{"/usr", "/opt", "/nix", "/snap"}
	if !has("bin condabin", filepath.Base(bin)) || policy.Within(home, top) || top == home+"/.local" ||
		slices.ContainsFunc(shared, func(dir string) bool { return policy.Within(top, dir) }) {
		return ""
	}
	// Go, Node, a JDK, Maven, Gradle, Rust, conda and a Python environment.
	for _, sign := range []string{"pkg/tool", "include/node", "lib/modules", "bin/m2.conf", "lib/plugins", "lib/rustlib", "conda-meta", "pyvenv.cfg"} {
		if host.StampOf(top+"/"+sign) != "" && host.StampOf(top+"/.git") == "" {
			return top
		}
	}
	return ""
}

func credentials(dirs host.Dirs) []string {
	return append(
		dirs.InHome(
			".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".git-credentials", ".npmrc", ".nvm/.npmrc", ".pypirc",
			".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml", ".gradle/gradle.properties",
			".m2/settings-security.xml", ".yarnrc.yml", ".bunfig.toml",
			".local/share/keyrings", ".local/share/uv/credentials", ".password-store", ".mozilla", "Library/Keychains", "Library/Cookies"),
		host.Under(dirs.UserConfig(), "gh", "gcloud", "anthropic", "git/credentials", "pnpm/auth.ini", "google-chrome", "chromium")...)
}
