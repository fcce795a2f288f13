package claude

import (
	"path/filepath"

	"cordon/internal/identity"
	"cordon/pathcheck"
)

const (
	npmPackage      = "node_modules/@anthropic-ai/claude-code"
	npmProgram      = npmPackage + "/bin/claude.exe"
	editorExtension = "extensions/anthropic.claude-code-*"
	editorProgram   = editorExtension + "/resources/native-binary/claude"
	editorScript    = editorExtension + "/resources/claude-code/cli.js"
	nativeVersions  = "claude/versions/*"
)

func (c Client) dataHome() string { return c.dirs.EnvDir("XDG_DATA_HOME", ".local/share") }

// Vendor describes Anthropic's own builds.
func (c Client) Vendor() identity.Vendor {
	return identity.Vendor{
		Identifier:  "com.anthropic.claude-code",
		Team:        "Q6L2SF6YDW",
		VersionMark: "claude-cli/", // its User-Agent
		Layouts: []identity.Layout{
			{Kind: "native", Pattern: "share/" + nativeVersions},
			{Kind: "native", Pattern: filepath.Join(c.dataHome(), nativeVersions)},
			{Kind: "npm", Pattern: npmProgram, Manifest: "../package.json"},
			{Kind: "npm", Pattern: npmPackage + "/cli.js", Manifest: "package.json", Script: true},
			{Kind: "Homebrew", Pattern: "Caskroom/claude-code/*/claude"},
			{Kind: "Homebrew", Pattern: "Caskroom/claude-code@latest/*/claude", Beta: true},
			{Kind: "editor extension", Pattern: editorProgram, Manifest: "../../package.json"},
			{Kind: "editor extension", Pattern: editorScript, Manifest: "../../package.json", Script: true},
			{Kind: "system package", Pattern: "/usr/bin/" + Name},
		},
	}
}

// Places are where copies of the client lie, on PATH or not. InstallDirs come
// first, as they do for a launch.
func (c Client) Places() (places []pathcheck.Pattern) {
	add := func(dir string, globs ...string) {
		for _, glob := range globs {
			places = append(places, pathcheck.Pattern{Dir: dir, Glob: glob})
		}
	}
	for _, dir := range append(c.InstallDirs(), "/usr/bin") {
		add(dir, Name)
	}
	add(c.dataHome(), nativeVersions, "fnm/node-versions/*/installation/lib/"+npmProgram, "mise/installs/node/*/lib/"+npmProgram, "pnpm/"+Name)
	add(c.dirs.Home, ".local/share/"+nativeVersions, configName+"/local/"+npmProgram,
		".npm-global/bin/"+Name, ".bun/bin/"+Name, ".nvm/versions/node/*/bin/"+Name, ".volta/tools/image/packages/@anthropic-ai/claude-code/bin/"+Name)
	for _, prefix := range []string{"/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew"} {
		add(prefix, "Caskroom/claude-code/*/"+Name, "Caskroom/claude-code@latest/*/"+Name)
	}
	// Each editor has folders for its remote server and its previews too.
	for _, editor := range []string{".vscode*", ".cursor*", ".windsurf*", ".local/share/code-server"} {
		add(c.dirs.Home, editor+"/"+editorProgram, editor+"/"+editorScript)
	}
	return places
}
