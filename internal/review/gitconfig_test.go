package review

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"cordon/internal/host"
)

func needGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
}

// asGitReads is nil for a text that git refuses.
func asGitReads(text []byte) settings {
	cmd := exec.Command("git", "config", "--file", "/dev/stdin", "--no-includes", "--null", "--list")
	cmd.Dir, cmd.Env, cmd.Stdin = "/", []string{"GIT_CONFIG_NOSYSTEM=1"}, bytes.NewReader(text)
	out, err := cmd.Output()
	if err != nil {
		return nil
	}
	all := settings{}
	for entry := range strings.SplitSeq(string(out), "\x00") {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		if key != "" {
			all[key] = append(all[key], value)
		}
	}
	return all
}

func configText() *rapid.Generator[[]byte] {
	pieces := []string{
		"[core]", "[Core]\n", `[a "B.c"]`, `[a  "x\"y"]` + "\n", "[a.B]", "[", "]", "\n", "\n", "\r\n", "\t", " ", "key", "Key = v\n", "k=", "=", `"`, `""`, `\`, "\\\n", `\n`, `\"`, "#", "; c\n", "x-1", "é",
	}
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 10), func(parts []string) []byte { return []byte("[s]" + strings.Join(parts, "")) })
}

func TestConfigIsReadAsGitReadsIt(t *testing.T) {
	needGit(t)
	// Versions of git differ in which blank stands for a blank within a value.
	blanks := func(all settings) settings {
		for _, values := range all {
			for i := range values {
				values[i] = strings.ReplaceAll(values[i], "\t", " ")
			}
		}
		return all
	}
	check := func(t require.TestingT, text []byte) {
		got, _ := parseSettings(text)
		require.Equal(t, blanks(asGitReads(text)), blanks(got), "%q", text)
	}
	for _, text := range []string{
		"\ufeff[core]\r\n\tbare = false\r\n", "[user]name=a[core]fsmonitor=b", "[user][core]fsmonitor=b", "[user]\nname = a # \\\n[core]\nfsmonitor = b",
		"[user]\nname = a\\\n[core]\nfsmonitor = b", "[branch \"a\\\"]\"]\nremote = x", "[a]\rb = c", "[a]\nb = \" c \" d ; e",
	} {
		check(t, []byte(text))
	}
	for seed := range 300 {
		check(t, configText().Example(seed))
	}
}

func checkEdit(t require.TestingT, text []byte, key, value string) {
	want, err := parseSettings(text)
	if err != nil {
		return
	}
	changes := settings{key: {value, "second"}, "s.key": nil}
	edited, err := withSettings(text, changes)
	if err != nil {
		require.Contains(t, string(text), `\`, err)
		return
	}
	got, err := parseSettings(edited)
	require.NoError(t, err)
	want[key] = changes[key]
	delete(want, "s.key")
	require.Equal(t, want, got, "%q became %q", text, edited)
}

func TestEditsChangeOnlyTheirKeys(t *testing.T) {
	keys := rapid.SampledFrom([]string{"core.key", "s.new", "a.B.c.key", `a.x"y\.k`, "new.k"})
	for seed := range 3000 {
		checkEdit(t, configText().Example(seed), keys.Example(seed), rapid.StringOf(rapid.SampledFrom([]rune("a \t\n\r\"\\#;[]"))).Example(seed))
	}
	edited, err := withSettings([]byte("# top\n[core]\n\ta = 1 # why\n\tb = 2\n[branch \"x\"]\n\tremote = o\n[empty]\n"), settings{"core.b": {"3"}, "core.c": {"4"}, "branch.x.remote": nil, "empty.d": {"5"}})
	require.NoError(t, err)
	require.Equal(t, "# top\n[core]\n\ta = 1 # why\n\tb = 3\n\tc = 4\n[empty]\n\td = 5\n", string(edited))
}

func FuzzGitConfig(f *testing.F) {
	f.Add([]byte("[s]\nkey = \"a\\n\" # c\n[a \"b\"]k"), "v")
	f.Fuzz(func(t *testing.T, text []byte, value string) {
		if !strings.Contains(value, "\x00") {
			checkEdit(t, text, "a.b.k", value)
		}
	})
}

func TestWhichKeysAreHarmless(t *testing.T) {
	dir := t.TempDir()
	r := &record{store: Store{host.Dirs{State: dir + "/state"}}, roots: []string{dir + "/app"}}
	before := settings{"core.bare": {"false"}, "remote.old.url": {"ext::mine"}, "core.hookspath": {"/dev/null"}}
	harmless := func(line string) bool {
		key, value, set := strings.Cut(strings.ReplaceAll(line, "$D", dir), "=")
		c := configChange{record: r, path: dir + "/app/.git/config", before: before, after: settings{"remote.old.url": {"ext::mine"}, "remote.bad.url": {"./x"}}}
		if !set {
			return c.harmless(key, nil)
		}
		return c.harmless(key, []string{value})
	}
	for _, line := range []string{
		"user.name=A B", "branch.a/b.merge=refs/heads/a", "branch.a.remote=old", "branch.a.remote=.", "branch.a.remote", "branch.a.description=two\nlines", "advice.detachedhead=false",
		"remote.o.url=https://a.test:8443/x", "remote.o.url=git@a.test:x/y.git", "remote.o.url=ssh://git@[::1]/x", "remote.o.url=$D/elsewhere.git", "remote.o.url=$D/app/.",
		"remote.o.tagopt=--no-tags", "submodule.a.update=rebase", "filter.lfs.clean=git-lfs clean -- %f",
	} {
		require.True(t, harmless(line), line)
	}
	for _, line := range []string{
		"core.fsmonitor=x", "core.hookspath", "core.sshcommand=x", "core.worktree=../sub", "core.bare=true", "alias.st=status", "include.path=x", "credential.helper=x", "commit.gpgsign=false",
		"url.x.insteadof=y", "remote.o.uploadpack=x", "remote.o.push=+:", "remote.o.vcs=x", "user.x.name=a", "extensions.objectformat=sha256", "core.repositoryformatversion=01",
		"remote.o.url=ext::sh -c x", "remote.o.url=helper://x", "remote.o.url=-oProxyCommand=x:y", "remote.o.url=ssh://-oProxyCommand=x/y", "remote.o.url=ssh://a`x`/y", "remote.o.url=https://a.test/\nx",
		"remote.o.url=./bare", "remote.o.url=a/b:c", "remote.o.url=$D/app/bare", "remote.o.url=file://$D/app/bare", "remote.o.url=file://$D/%61pp/bare", "remote.o.url=/proc/self/cwd/bare", "remote.o.url=~/x",
		"remote.--upload-pack.url=https://a.test", "branch.a.remote=folder", "branch.a.remote=bad", "submodule.a.update=!x", "filter.lfs.clean=x", "filter.x.clean=true",
	} {
		require.False(t, harmless(line), line)
	}
}
