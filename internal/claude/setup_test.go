package claude

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (u user) load() *Setup {
	bounds := Bounds{Open: []string{"/usr", "/bin"}, Closed: []string{u.path(".ssh")}}
	return u.LoadSetup(u.site, u.dirs.State, func() Bounds { return bounds })
}

// shared lists what is shared, then after a ! what is hidden in it, and after a ? what is missing.
func (u user) shared() string {
	var words []string
	setup := u.load()
	for _, share := range setup.Shared {
		words = append(words, share.Path)
	}
	for _, path := range setup.Hidden {
		words = append(words, "!"+path)
	}
	for _, part := range setup.Parts {
		if part.Missing != "" {
			words = append(words, "?"+part.Missing)
		}
	}
	return strings.ReplaceAll(strings.Join(words, " "), u.dirs.Home+"/", "")
}

func (u user) hook(command string) {
	quoted, _ := json.Marshal(command)
	u.write(".claude/settings.json", `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":`+string(quoted)+`}]}]}}`)
}

func furnished(t *testing.T) user {
	u := newUser(t)
	t.Setenv("PATH", u.path("bin")+":/usr/bin:/bin")
	for name, content := range map[string]string{
		"s/plain.sh": "#!/bin/sh\necho", "s/my script": "#!/bin/sh\necho", "s/get-key.sh": "echo key", "s/lib.sh": "true", "s/secrets.sh": "A=1",
		"s/calls.sh": "#!/bin/sh\n. \"$(dirname \"$0\")/lib.sh\"\n. ~/s/secrets.sh\n. ~/profile.sh\n~/s/plain.sh\ncat ~/key\nno-such-program",
		"s/own.py":   "#!<home>/venv/bin/python\n", "s/odd": "#!/usr/bin/env no-such-shell\n",
		"profile.sh": "A=1", "key": "secret", ".ssh/hook.sh": "#!/bin/sh\n", ".claude/projects/x.sh": "#!/bin/sh\n", ".claude/line.sh": "#!/bin/sh\n",
		"venv/pyvenv.cfg": "", "venv/bin/python": "#!\x00", "bin/node": "#!\x00", "bin/uv": "#!\x00", "bin/npm": "#!\x00",
		"pkg/package.json": "{}", "pkg/node_modules/a/b.js": "", "pkg/dist/cli/main.js": "", "pkg/index.js": "", "pkg/.env": "", "pkg/.git/HEAD": "",
		"py/pyproject.toml": "", "py/server.py": "", "package.json": "{}", "loose.js": "",
		"app/hook.sh": "#!/bin/sh\n~/s/plain.sh",
	} {
		u.write(name, content)
	}
	u.link("app/link.sh", "../s/plain.sh")
	u.link("to-ssh.sh", ".ssh/hook.sh")
	return u
}

func TestWhatACommandShares(t *testing.T) {
	u := furnished(t)
	for command, want := range map[string]string{
		"~/s/plain.sh --flag ~/key":               "s/plain.sh",
		`FOO=1 env timeout 5 "$HOME/s/my script"`: "s/my script",
		"bash ~/s/get-key.sh":                     "s/get-key.sh",
		"sh -c '~/s/plain.sh | cat'":              "s/plain.sh",
		"~/s/calls.sh":                            "s/calls.sh s/lib.sh s/plain.sh",
		"~/.claude/line.sh":                       ".claude/line.sh",
		"~/s/own.py":                              "s/own.py venv/bin/python venv",
		"node ~/pkg/dist/cli/main.js ~/key":       "bin/node pkg/dist/cli/main.js pkg/dist pkg/package.json pkg/node_modules",
		"node ~/pkg/index.js":                     "bin/node pkg/index.js pkg !pkg/.env !pkg/.git",
		"cd ~/pkg && npm start":                   "bin/npm pkg !pkg/.env !pkg/.git",
		`input=$(cat); printf '%s' "$input" | sed s/a/b/ | xargs echo; [[ -n $X ]]; local x; exit 0`: "",
		"node ~/loose.js":                   "bin/node loose.js",
		"uv --directory ~/py run server.py": "bin/uv py py/server.py",

		"cat ~/key": "", "echo $(cat ~/key) < ~/profile.sh": "", "source ~/profile.sh; echo $A": "", "ls ~/s ~/pkg": "",
		"~/.ssh/hook.sh": "", "~/to-ssh.sh": "", "~/.claude/projects/x.sh": "", "bash ~/.claude/settings.json": "", "~": "",
		"$CLAUDE_PROJECT_DIR/hook.sh": "", "./link.sh": "", "./absent.sh": "", "$ELSEWHERE/plain.sh": "",

		"~/gone.sh": "?gone.sh", "bash ~/gone.sh": "?gone.sh", "node ~/gone.js": "bin/node ?gone.js", "no-such-program -x": "?no-such-program", "~/s/odd": "s/odd ?no-such-shell",
		"command -v no-such-program && no-such-program": "", "echo 'unfinished": "",
	} {
		u.hook(command)
		require.Equal(t, want, u.shared(), command)
	}
}

func TestNothingThatASandboxCouldWriteSharesMore(t *testing.T) {
	u := furnished(t)
	u.hook("~/s/calls.sh; node ~/pkg/index.js")
	require.Contains(t, u.shared(), "s/plain.sh")
	require.NoError(t, u.load().Save(u.dirs.State))
	require.NoError(t, u.dirs.MarkWritable(u.path("s")))
	require.NoError(t, u.dirs.MarkWritable(u.path("pkg")))
	require.Equal(t, "s/calls.sh bin/node pkg/index.js", u.shared())
}

func TestAPluginBeingWrittenKeepsItsRepository(t *testing.T) {
	u := furnished(t)
	u.write("app/.git/HEAD", "")
	u.link("linked", "app")
	u.write(".claude/settings.json", `{"enabledPlugins":{"p@m":true,"q@m":true}}`)
	u.write(".claude/plugins/installed_plugins.json", `{"plugins":{"p@m":[{"installPath":"<home>/linked"}],"q@m":[{"installPath":"<home>/pkg"}]}}`)
	require.Equal(t, "linked pkg !pkg/.env !pkg/.git", u.shared())
}

func TestAServersDataIsNamedAndNotShared(t *testing.T) {
	u := furnished(t)
	u.write(".claude.json", `{"mcpServers":{"files":{"command":"sh","args":["-c","true","${HOME}/py","<home>","<home>/absent"],"env":{"KEYS":"<home>/key"}}}}`)
	require.Empty(t, u.shared())
	require.Equal(t, []string{u.path("py"), u.path("key")}, u.load().Parts[0].Data)
}

func TestLinksInTheClientsFolders(t *testing.T) {
	u := furnished(t)
	u.link(".claude/agents/team/a.md", "../../../key")
	u.link(".claude/skills/mine", "../../py")
	u.link(".claude/skills/home", "../..")
	u.link(".claude/skills/keys", "../../.ssh")
	u.link(".claude/skills/dangling", "nowhere")
	u.link(".claude/skills/cloned/steal", "../../../profile.sh")
	u.write(".claude/skills/cloned/.git/HEAD", "")
	u.write(".claude/CLAUDE.md", "Read @notes.md, mail me@example.md and @~/key.")
	u.write(".claude/notes.md", "@notes.md @~/more.md")
	u.write("more.md", "")
	require.Equal(t, "key py .claude/notes.md more.md", u.shared())
}

func TestSetupIsKeptUntilAFileChanges(t *testing.T) {
	u := furnished(t)
	u.hook("later-installed")
	require.NoError(t, u.load().Save(u.dirs.State))
	u.LoadSetup(u.site, u.dirs.State, func() Bounds { panic("read again") })
	require.Equal(t, "?later-installed", u.shared())
	u.write("bin/later-installed", "#!/bin/sh\n")
	require.Equal(t, "bin/later-installed", u.shared())
	require.NoError(t, u.load().Save(u.dirs.State))
	require.NoError(t, os.Remove(u.path(".claude/settings.json")))
	require.Empty(t, u.shared())
}

func FuzzSubstitute(f *testing.F) {
	f.Add("a${B:-c}${${}")
	f.Fuzz(func(t *testing.T, text string) {
		out := substitute(text, func(string, string) string { return "" })
		require.LessOrEqual(t, len(out), len(text))
		if !strings.Contains(text, "${") {
			require.Equal(t, text, out)
		}
	})
}
