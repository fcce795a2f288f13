package tests

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// withExtension gives an editor the extension, and returns its bundled client.
func (w *world) withExtension(dir string) string {
	return w.script(dir+"/extensions/anthropic.claude-code-2.1.358-linux-x64/resources/native-binary/claude", `test -e /.cordon && echo "bundled, confined: $*"`)
}

func TestInstallPointsEditorsAtTheShim(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withoutRegistries()
	w.script("~/.local/bin/claude", "echo on PATH")
	const code, profile, server = "~/.config/Code/User/settings.json", "~/.config/Code/User/profiles/a1/settings.json", "~/.cursor-server/data/Machine/settings.json"
	const mine = "\uFEFF// mine\r\n{\r\n\t\"a\": \"http://b\", /* c */\r\n}\r\n"
	bundled := w.withExtension("~/.vscode")
	w.withExtension("~/.cursor-server")
	w.write(code, mine)
	w.write(profile, "{}")
	w.write("~/.config/Windsurf/User/settings.json", "{}") // it has no extension

	w.cordon("install").ok().says("starts the client around the shim", "fix: cordon verify --fix")
	require.Equal(t, mine, w.read(code), "with no terminal, the offer is skipped")
	w.cordon("verify").exits(1).says("FAIL  editor")

	term := w.bashTerminal()
	term.enter("cordon install; echo ended-$?")
	term.await("extension of Code start claude through the shim?")
	term.enter("")
	term.await("extension of cursor-server start")
	term.enter("n")
	term.await("ended-0")
	require.NoFileExists(t, w.path(server))
	w.cordon("verify").exits(1).says("ok    editor    the extension of Code", "FAIL  editor").omits("Windsurf")
	w.cordon("verify", "--fix").ok()

	shim := w.path("~/.local/share/cordon/shims/claude")
	for _, settings := range []string{code, profile, server} {
		require.Contains(t, w.read(settings), `"claudeCode.claudeProcessWrapper": "`+shim+`"`)
	}
	w.run(shim, bundled, "plugin", "list").prints("bundled, confined: plugin list\n")
	w.script(bundled, "echo changed")
	w.run(shim, bundled).exits(125).says("is not approved")

	require.NoError(t, os.RemoveAll(w.path("~/.vscode")))
	w.cordon("uninstall").ok()
	require.Equal(t, mine, w.read(code))
	require.Equal(t, "{}", w.read(profile))
	require.NoFileExists(t, w.path(server))

	for text, message := range map[string]string{`{"claudeCode.claudeProcessWrapper": "/opt/sso"}`: "names /opt/sso, not the shim", `{"a": }`: "not a JSON object"} {
		w.write(server, text)
		w.cordon("install", "--yes").ok().says(message)
		w.cordon("verify", "--fix").exits(1).says(message)
		w.cordon("uninstall").ok()
		require.Equal(t, text, w.read(server))
	}
}

func TestInstallSetsUpCompletion(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ rc, ask string }{
		"bash": {"", ". ~/.local/share/bash-completion/completions/cordon; complete -p cordon && echo uninstall"},
		"zsh":  {"autoload -U compinit; compinit -uD\n", "[[ $_comps[cordon] = _cordon ]] && echo uninstall"},
		"fish": {"", "complete -C 'cordon unin'"},
	} {
		needPrograms(t, name)
		path, _ := exec.LookPath(name)
		w := newWorld(t).with("SHELL=" + path).withoutRegistries()
		w.mkdir("~/.local/share/fish/generated_completions")
		if c.rc != "" {
			w.write("~/.zshrc", c.rc)
		}
		w.cordon("install").ok().says("completion for " + name)
		w.run(name, "-ic", c.ask).ok().says("uninstall")
		w.cordon("uninstall").ok()
		w.sh("find ~/.local/share -name '*cordon*' -o -name 'completion*'").prints("")
	}
}
