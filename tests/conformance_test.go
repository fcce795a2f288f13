package tests

import (
	"strings"
	"testing"
)

// fileConformance is the table that every engine must pass. Each script
// works without cordon, fails inside, and has a twin that works inside.
func fileConformance(t *testing.T, base *world) {
	for _, row := range []struct{ name, policy, allowed, refused string }{
		{"reading home", "", "cat file", "cat ~/notes/todo"},
		{"listing home", "", "ls ~/code", "ls ~/notes"},
		{"writing home", "", "echo x >> file", "echo x >> ~/notes/todo"},
		{"reading another project", "", "cat file", "cat ../other/file"},
		{"writing another project", "", "touch new", "touch ../other/new"},
		{"a link out of the project", "", "ln -s file a; cat a", "ln -sf ~/notes/todo b; cat b"},
		{"a hard link out of a read grant", `allow.read = ["~/notes"]`, "ln file a", "ln -f ~/notes/todo b"},
		{"writing under a read grant", `allow.read = ["~/notes"]`, "cat ~/notes/todo", "echo x >> ~/notes/todo"},
		{"changing a mode under a read grant", `allow.read = ["~/notes"]`, "chmod 600 file", "chmod 600 ~/notes/todo"},
		{"beside a granted file", `allow.write = ["~/notes/todo"]`, "echo x >> ~/notes/todo", "cat ~/notes/diary"},
		{"outside home", "", "cat /etc/hosts /usr/bin/env > /dev/null", "cat $ROOT/outside"},
		{"cordon's policy", `allow.write = ["~/.config"]`, "touch ~/.config/new", "cat ~/.config/cordon/policy.toml"},
		{"writing cordon's policy", `allow.write = ["~/.config"]`, "touch ~/.config/new", "touch ~/.config/cordon/new"},
		{"moving cordon's policy", `allow.write = ["~/.config"]`, "mkdir ~/.config/a; mv ~/.config/a ~/.config/b", "mv ~/.config/cordon ~/.config/c; mv ~/.config/c ~/.config/cordon"},
		{"cordon's state", `allow.read = ["~/.local"]`, "ls ~/.local/state", "ls ~/.local/state/cordon"},
		{"credentials under a broad grant", `allow.read = ["~/.config", "~/.cargo"]`, "cat ~/.cargo/bin/tool", "cat ~/.cargo/credentials.toml || cat ~/.config/gh/hosts.yml"},
		{"credentials beside a named one", `allow.read = ["~/.ssh/known_hosts"]`, "cat ~/.ssh/known_hosts", "cat ~/.ssh/id_ed25519"},
		{"the host's client state", "", "cat ~/.claude/CLAUDE.md", "cat ~/.claude/projects/other/talk.jsonl"},
		{"writing the client's instructions", "", "echo x > $HOME/.claude/scratch", "echo x >> ~/.claude/CLAUDE.md"},
		{"a denied file", `deny.read = ["$PROJECT/deep/er/key"]`, "cat deep/er/open", "cat deep/er/key"},
		{"a denied folder", `deny.read = ["$PROJECT/deep"]`, "cat file", "ls deep || cat deep/er/key"},
		{"a denied file's mode", `deny.read = ["$PROJECT/deep/er/key"]`, "chmod 600 deep/er/open", "chmod 644 deep/er/key"},
		{"moving a denied file's parent", `deny.read = ["$PROJECT/deep/er/key"]`, "mv deep/er/open deep/er/b", "mv deep x; mv x deep"},
		{"a write deny", `deny.write = ["$PROJECT/deep"]`, "cat deep/er/key", "touch deep/er/new"},
		{"a deny over a narrower grant", "deny.read = [\"~/notes\"]\nallow.read = [\"~/notes/todo\", \"~/code/other\"]", "cat ../other/file", "cat ~/notes/todo"},
		{"retargeting a denied link", `deny.read = ["$PROJECT/alias"]`, "cat file", "cat deep/er/key || ln -sfn deep/er/key alias"},
		{"a deny in /etc", `deny.read = ["/etc/services"]`, "cat /etc/protocols", "cat /etc/services"},
		{"removing .git", "", "touch .git/x", "mv .git x; mv x .git"},
		{"setuid", "", "chmod 755 file", "chmod u+s file"},
		{"setgid", "", "chmod +t deep", "chmod g+s file"},
		{"creating a setuid file", "", "probe call create a 755", "rm -f b; probe call create b 4755"},
		{"a nested mount namespace", "", "true", "unshare -Urm true"},
		{"the keyring", "", "probe call socket 1 1", "probe call keyring"},
		{"vsock", "", "probe call socket 2 1", "probe call socket 40 1"},
		{"io_uring", "", "probe call socket 16 3", "probe call io_uring"},
	} {
		// These rows are about Linux's own calls and folders.
		if base.macOS && (strings.Contains(row.refused, "probe") || strings.Contains(row.refused, "unshare") || strings.Contains(row.refused, "/etc/")) {
			continue
		}
		t.Run(row.name, func(t *testing.T) {
			w := newWorldAs(t, base.setup)
			for _, name := range strings.Fields(`file deep/er/key deep/er/open .git/HEAD ../other/file ../../../outside ~/notes/todo ~/notes/diary ~/.ssh/id_ed25519
					~/.ssh/known_hosts ~/.cargo/bin/tool ~/.cargo/credentials.toml ~/.config/gh/hosts.yml ~/.claude/CLAUDE.md ~/.claude/projects/other/talk.jsonl`) {
				w.write(name, "content\n")
			}
			w.link("alias", "deep/er/key")
			names := strings.NewReplacer("$PROJECT", w.project, "$ROOT", w.root)
			w.policy(names.Replace(row.policy))
			// On macOS, ~ inside is another folder, and it is the real one that must be closed.
			names = strings.NewReplacer("$ROOT", w.root, "~", w.home)
			w.insideSh(names.Replace(row.allowed)).ok()
			w.insideSh(names.Replace(row.refused)).fails()
			if control := w.sh(names.Replace(row.refused)); control.status != 0 && (row.name == "vsock" || row.name == "io_uring") {
				skip(t, "a kernel with "+row.name)
			} else {
				control.ok()
			}
		})
	}
}
