package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The agent cannot widen its next launch.

func TestRepositoryFileWidensOnlyWhenTrusted(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		reach := []string{"probe", "tcp", "allowed.test:7000"}
		w.insideSh(`printf 'version = 1\nallow.tcp = ["allowed.test:7000"]\n' > .cordon.toml`).ok()
		w.insideSh("cordon trust --yes || cordon allow tcp allowed.test:7000").exits(1).says("inside a launch")
		w.inside(reach...).exits(1).says("until you run: cordon trust")
		w.cordon("status").ok().says("waits", "allowed.test:7000")
		w.cordon("trust").exits(1).says("+ allow tcp allowed.test:7000", "cordon trust --yes")
		w.inside(reach...).exits(1)
		w.cordon("trust", "--yes").ok()
		w.inside(reach...).ok().omits("cordon:")
		w.insideSh(`echo '# one more line' >> .cordon.toml`).ok()
		w.inside(reach...).exits(1)
	})
}

func TestRepositoryDenyOutlivesItsRemoval(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.write("secret", "hunter2")
		w.inside("cat", "secret").ok()
		w.write(".cordon.toml", "version = 1\ndeny.read = [\"secret\"]\n")
		w.insideSh("rm .cordon.toml; cat secret").fails()
		w.inside("cat", "secret").fails()
		w.cordon("why", "read", "secret").exits(1).says("kept until `cordon trust`")
		w.cordon("trust", "--yes").ok().says("- deny read")
		w.inside("cat", "secret").ok()
	})
}

func TestNestedProjectInheritsDenies(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.mkdir(".git")
	w.write("sub/secret", "hunter2")
	w.write(".cordon.toml", "version = 1\ndeny.read = [\"sub/secret\"]\n")
	w.allow("tcp", "allowed.test:7000")
	w.insideSh("mkdir sub/.git").ok()
	sub := w.in("sub")
	sub.insideSh("touch made").ok()
	sub.inside("cat", "secret").fails()
	sub.inside("probe", "tcp", "allowed.test:7000").exits(1)
}

func TestForgedGitLinkGainsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	other := w.in("../other")
	other.sh("git init -q; git -c user.name=a -c user.email=a@b commit -qm a --allow-empty; git worktree add -q ../tree").ok()
	other.allow("tcp", "allowed.test:7000")
	for _, forgery := range []string{
		"echo gitdir: " + other.dir + "/.git > .git",
		"echo gitdir: " + other.dir + "/.git/worktrees/tree > .git",
		"mkdir -p f/worktrees/x; echo gitdir: f/worktrees/x > .git; echo $PWD/.git > f/worktrees/x/gitdir; echo " + other.dir + "/.git > f/worktrees/x/commondir",
		"ln -s " + other.dir + "/.git .git",
	} {
		w.sh("rm -rf .git f").ok()
		w.insideSh(forgery).ok()
		w.insideSh("cat " + other.dir + "/.git/HEAD || probe tcp allowed.test:7000").fails()
	}
	w.in("../tree").insideSh("cat " + other.dir + "/.git/HEAD && probe tcp allowed.test:7000").ok()
}

func TestGrantThatMovesStopsTheLaunch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/secret/key", "hunter2")
	w.allow("write", w.mkdir("~/data"))
	w.allow("read", w.mkdir("~/data/docs"))
	w.insideSh("rmdir ~/data/docs; ln -s ~/secret ~/data/docs").ok()
	fix := w.insideSh("cat ~/data/docs/key").exits(125).says("now leads to " + w.path("~/secret")).omits("hunter2").advice("fix: ")
	require.Contains(t, fix, "cordon revoke read "+w.path("~/data/docs")+";")
	w.cordon("revoke", "read", "~/data/docs").ok()
	w.insideSh("cat ~/data/docs/key").fails()
	w.cordon("allow", "read", "~/data/docs").exits(1).says("a link that a sandbox could have made")
}

func TestPlantedLinksGainNothing(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		secret := w.write("~/secret/key", "hunter2")
		w.mkdir("claude/agents")
		w.write("claude/settings.json", "{}")
		w.link("~/.claude/agents", w.path("claude/agents"))
		w.link("~/.claude/settings.json", w.path("claude/settings.json"))
		w = w.onPath(w.path("bin"))
		// A folder on PATH, the user's dotfiles, and mount points in the private home.
		w.insideSh("ln -s ~/secret bin; rm -r claude/*; ln -s ~/secret claude/agents; ln -s " + secret + " claude/settings.json; ln -s /usr ~/.nvm; ln -s " + w.home + "/secret ~/notes").ok()
		w.write("~/.nvm/tool", "tool\n")
		w.write("~/notes/deep/file", "notes\n")
		w.allow("read", "~/notes/deep")
		w.insideSh("cat bin/key ~/secret/key ~/.claude/agents/key ~/.claude/settings.json").fails().omits("hunter2")
		w.insideSh("cat ~/.nvm/tool ~/notes/deep/file; test -x /usr/bin/env").prints("tool\nnotes\n")
		require.NoDirExists(t, w.path("~/secret/deep"))
	})
}

func TestPolicyInADotfilesProjectIsProtected(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("config/policy.toml", "version = 1\n")
	w.link("~/.config/cordon/policy.toml", w.link("current.toml", "config/policy.toml"))
	for _, attempt := range []string{"echo >> config/policy.toml", "mv config old", "ln -sf /dev/null current.toml"} {
		w.insideSh(attempt).fails()
	}
	w.insideSh("touch config/other").ok()
	w.allow("--global", "net", "allowed.test")
	require.Contains(t, w.read("config/policy.toml"), "allowed.test")
}

func TestHostNeverRunsWhatASandboxWrote(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w = w.onPath(w.mkdir("bin"))
	w.insideSh(`for name in git npm claude; do printf '#!/bin/sh\ntouch %s/ran\n' "$HOME" > bin/$name; chmod +x bin/$name; done`).ok()
	w.write("~/.gitconfig", "[user]\nname = Alice\n")
	w.in("../other").inside("/usr/bin/git", "config", "user.name").prints("Alice\n")
	w.cordon("install").ok()
	w.cordon("status").ok().says("not found")
	require.NoFileExists(t, w.path("~/ran"))
	w.sh("git").ok()
	require.FileExists(t, w.path("~/ran"))
}
