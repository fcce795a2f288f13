// Package toolchain lets the user's development tools run inside: their folders
// can be read, their credential files cannot, and their harmless settings are
// copied.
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
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
		"NIX_SSL_CERT_FILE", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO",
	}
}

// Rules returns the defaults for tools.
func Rules(dirs host.Dirs) []policy.Rule {
	var named, onPath, secrets []string
	for _, name := range placeVariables() {
		if path := os.Getenv(name); filepath.IsAbs(path) {
			named = append(named, filepath.Clean(path))
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if dir = filepath.Clean(dir); filepath.IsAbs(dir) && dir != dirs.Shims() {
			onPath = append(onPath, dir)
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
			".rustup", ".rbenv", ".asdf", ".local/share/mise/installs", ".sdkman/candidates", "sdk", ".ghcup", ".terminfo")...),
		policy.ByDefault("named by a toolchain variable").Allow(policy.Read, named...),
		policy.ByDefault("credentials").Deny(policy.Read, append(secrets, credentials(dirs)...)...),
		policy.ByDefault("a toolchain variable").Allow(policy.Env, append(placeVariables(),
			"GOPROXY", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOFLAGS", "GOTOOLCHAIN", "GOOS", "GOARCH", "CGO_*",
			"CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH", "MAKEFLAGS",
			"RUSTUP_TOOLCHAIN", "RUSTFLAGS", "RUST_BACKTRACE", "PYENV_VERSION", "PYTHONPATH", "PYTHONUNBUFFERED", "PIP_INDEX_URL", "UV_DEFAULT_INDEX",
			"NODE_ENV", "NODE_OPTIONS", "NODE_PATH", "npm_config_registry", "NPM_CONFIG_REGISTRY", "COREPACK_NPM_REGISTRY",
			"GIT_AUTHOR_*", "GIT_COMMITTER_*")...),
	)
}

func credentials(dirs host.Dirs) []string {
	return append(
		dirs.InHome(
			".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".git-credentials", ".npmrc", ".nvm/.npmrc", ".pypirc",
			".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml", ".gradle/gradle.properties",
			".local/share/keyrings", ".local/share/uv/credentials", ".password-store", ".mozilla", "Library/Keychains", "Library/Cookies"),
		host.Under(dirs.UserConfig(), "gh", "gcloud", "anthropic", "git/credentials", "google-chrome", "chromium")...)
}
