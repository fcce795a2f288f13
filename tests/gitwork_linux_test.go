package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// git works as usual, though its hooks and configuration are protected.

func TestGitTrackingAndRemotesFlowBack(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.repository().sh("git init -q --bare ../remote.git; echo '# my comment' >> .git/config").ok()
		w.allow("write", w.path("../remote.git"))
		r := w.insideSh(`git remote add origin ` + w.path("../remote.git") + `; git switch -qc topic; git push -qu origin topic
			git remote add up git@allowed.test:a/b.git; git branch -q --track gone origin/topic; git branch -qD gone; git config user.name 'Bob "B" #1'`).ok()
		require.Empty(t, r.err)
		w.sh("git rev-parse --abbrev-ref @{u}; git remote; git config user.name; grep -c 'my comment' .git/config; test ! -L .git/config").prints("origin/topic\norigin\nup\nBob \"B\" #1\n1\n")
		w.insideSh("git remote remove up; git remote set-url origin https://other.test/x").ok().says("git's remote origin now leads to https://other.test/x")
		w.sh("git remote; ! grep '\"up\"' .git/config").prints("origin\n")
		require.Empty(t, w.insideSh(": > .git/config; git config pull.ff only").ok().err)
		w.sh("git remote; git config pull.ff").prints("origin\nonly\n")
		w.holdsBack()

		w.killedAfter("git config pull.rebase true")
		w.cordon("review").ok()
		w.sh("git config pull.rebase").prints("true\n")
	})
}

func TestMacOSGitSavesItsSettings(t *testing.T) {
	onMacOS(t, func(w *world) {
		w.repository().sh("git init -q --bare ../remote.git; git push -q ../remote.git main:theirs main:tree; git clone -q . ../lib").ok()
		w.allow("write", w.path("../remote.git"))
		w.allow("read", w.path("../lib"))
		r := w.insideSh(`git remote add origin ` + w.path("../remote.git") + `; git fetch -q origin; git switch -q theirs; git branch -m renamed
			git rev-parse --abbrev-ref HEAD @{u}; git checkout -qb topic; mkdir sub; git -C sub -c a.b=c push -qu origin topic; git branch -qD renamed
			git worktree add -q tree; git -c protocol.file.allow=always submodule -q add ` + w.path("../lib") + ` lib
			git config alias.x '!true'; git config alias.x; git config no.such || echo $?`).prints("renamed\norigin/theirs\n!true\n1\n")
		require.Equal(t, "cordon: held back .git/config (alias.x), which could run outside the sandbox; to accept or drop: cordon review\n", r.err)
		w.sh("git rev-parse --abbrev-ref HEAD @{u}; git -C tree status -s; git -C lib log --format=%s; git config submodule.lib.active; ! grep renamed .git/config").prints("topic\norigin/topic\nstart\ntrue\n")
	})
}

func TestGitInitInANewFolder(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.write("~/.gitconfig", "[user]\nname = Alice\nemail = alice@allowed.test\n")
		const start = "git init -q -b main; git remote add origin https://allowed.test/x; git commit -qm start --allow-empty"
		require.Empty(t, w.insideSh(start+"; git clone -q . copy; git init -q --bare bare.git; mkdir new; cd new; "+start).ok().err)
		w.sh("for d in . new copy; do git -C $d log --format=%s; git -C $d remote; done; test -e .git/hooks/pre-commit.sample").prints("start\norigin\nstart\norigin\nstart\norigin\n")
	})
}

func TestSwitchingBranchesNeedsNoReview(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.repository().sh(`git switch -qc tools; mkdir -p .claude/commands shared/skills; echo '{"hooks":{}}' > .claude/settings.json; echo go > .claude/commands/go.md
			echo skill > shared/skills/s.md; ln -s ../shared/skills .claude/skills; echo old > .envrc; git add .; git commit -qm tools; git gc -q
			echo new > .envrc; git commit -qam newer; git switch -q main`).ok()
		quiet := func(script string) { t.Helper(); require.Empty(t, w.insideSh(script).ok().err) }
		quiet("git switch -q tools; git commit -qm mine --allow-empty")
		w.sh("git status -s; cat .claude/commands/go.md .claude/skills/s.md .envrc").prints("go\nskill\nnew\n")
		quiet("git switch -q main")
		quiet("git checkout -q tools~2 -- .envrc; git worktree add -q .claude/worktrees/a tools")
		w.sh("cat .envrc; git -C .claude/worktrees/a status -s; echo uncommitted > .envrc").prints("old\n")
		quiet("git stash -q")
		quiet("git stash pop -q")
		require.Equal(t, "uncommitted\n", w.read(".envrc"))

		// A launch's own commits vouch for nothing, not even in a later launch.
		quiet("git reset -q --hard; git switch -qc side; echo planted > .envrc; git add .envrc; git commit -qm planted; git switch -q main")
		w.insideSh("git switch -q side").ok().says("held back .envrc")
		require.NoFileExists(t, w.path(".envrc"))

		// Nor does an old object whose file was rewritten.
		w.insideSh(`o() { echo .git/objects/$(git rev-parse $1 | sed 's,..,&/,'); }; echo forged > .envrc; git add .envrc
			cp -f $(o :.envrc) $(o tools~:.envrc)`).ok().says("held back .envrc")
	})
}

func TestHooksThatTheUserHadStillRun(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.repository().script(".git/hooks/pre-commit", "echo own hook")
		w.insideSh(commitOnHost).ok().says("own hook").omits("cordon:")
		w.insideSh("echo >> .git/hooks/pre-commit").fails().says("Read-only")
		w.cordon("why", "write", ".git/hooks/pre-commit").exits(1).says("git on the host runs these hooks")

		// Installing again, as husky does with every `npm install`, changes nothing.
		const install = `mkdir -p .husky/_; printf '#!/bin/sh\necho husky hook' > .husky/_/pre-commit; chmod +x .husky/_/*; git config core.hooksPath .husky/_; `
		w.sh(install).ok()
		w.insideSh("rm -r .husky; " + install + commitOnHost).ok().says("husky hook").omits("cordon:")

		// A hook may be a link to a script, which differs between branches.
		w.sh("git config --unset core.hooksPath; git switch -qc b; echo b > file; git commit -qam b; ln -s ../../file .git/hooks/pre-rebase").ok()
		w.insideSh("git switch -q main").ok().omits("cordon:")

		// New repositories get the user's template.
		w.script("~/template/hooks/pre-commit", "echo template hook")
		w.sh("git config --global init.templateDir '~/template'").ok()
		w.insideSh("git init -q new; cd new; " + commitOnHost).ok().says("template hook").omits("cordon:")

		// Once granted, the hooks can be written, and are held back like the rest.
		w.allow("write", ".git/hooks")
		w.insideSh("echo >> .git/hooks/pre-commit").ok().says("held back .git/hooks/pre-commit")
	})
}

// Without its hook, git-lfs pushes pointers and leaves the files behind.
func TestGitLFSGetsItsHookAndNoOther(t *testing.T) {
	needPrograms(t, "git-lfs")
	test := func(_ *testing.T, w *world) {
		w.repository().sh("git lfs install --skip-repo; git init -q --bare ../remote.git").ok()
		w.allow("write", w.path("../remote.git"))
		const commit = "git lfs track '*.bin'; echo large > a.bin; git add .gitattributes a.bin; git commit -qm large; "
		w.insideSh("git lfs version; test ! -e .git/hooks/pre-push; " + commit + "git push -q file://" + w.path("../remote.git") + " main; git init -q new; cd new; " + commit).
			ok().says("added git-lfs's own hook").omits("held back")
		w.sh("find ../remote.git/lfs/objects -type f | xargs cat; test -x new/.git/hooks/pre-push; git lfs update >&2").prints("large\n")
		w.insideSh(`sed -i 's/git-lfs. was/$(x)/' new/.git/hooks/pre-push`).ok().says("held back new/.git/hooks/pre-push")
		if !w.macOS {
			w.insideSh("/.guard/cordon-hook call git-lfs-hook $PWD/hooks").fails().says("not a protected folder")
		}
	}
	t.Run("Linux", func(t *testing.T) { inEverySetup(t, test) })
	t.Run("macOS", func(t *testing.T) { onMacOS(t, func(w *world) { test(t, w) }) })
}

func TestLinkedWorktreesInsideAndOutside(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.repository().sh("git worktree add -q ../outer").ok()
		outer := w.in("../outer")
		require.Empty(t, outer.insideSh(commitOnHost+"; git remote add origin https://allowed.test/x; git sparse-checkout set sub").ok().err)
		outer.sh("git remote; git config core.sparseCheckout; git log --oneline | wc -l").prints("origin\ntrue\n2\n")
		for _, attempt := range []string{"echo gitdir: x > .git", "rm .git", "touch ../app/.git/hooks/pre-commit"} {
			outer.insideSh(attempt).fails()
		}
		require.Empty(t, w.insideSh("git worktree add -q trees/inner; cd trees/inner; "+commitOnHost).ok().err)
		w.sh("git -C trees/inner log --oneline | wc -l").prints("2\n")
		require.Empty(t, w.insideSh("git worktree remove trees/inner").ok().err)

		// The worktrees of a repository share one list.
		outer.insideSh("echo x > .envrc").ok().says("held back .envrc")
		w.holdsBack("~/code/outer/.envrc")
	})
}

func TestSubmodulesInsideNeedNoReview(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.repository().sh("git clone -q . ../lib; git submodule -q add " + w.path("../lib") + " old; git commit -qm old; git -C old config alias.x '!true'").ok()
		w.allow("read", w.path("../lib"))
		r := w.insideSh(`git() { command git -c protocol.file.allow=always "$@"; }
			git submodule -q add ` + w.path("../lib") + ` deps/new; git -C old commit -qm x --allow-empty; git add .; git commit -qm new
			git submodule -q deinit deps/new; git submodule -q update --init; git mv old moved; git commit -qm moved`).ok()
		require.Empty(t, r.err)
		w.sh("git status -s; git -C moved x; git submodule status | grep -c '^ '").prints("2\n")
		require.Empty(t, w.in("moved").insideSh(commitOnHost+"; git config user.name Bob").ok().err)
		w.sh("git -C moved config user.name").prints("Bob\n")
	})
}

func TestIdleLaunchChangesNothingInTheProject(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.repository().sh("mkdir -p .claude/skills/a; echo x | tee .envrc .claude/skills/a/SKILL.md > .claude/settings.json; git worktree add -q trees/a").ok()
		const state = "git --no-optional-locks status -s --ignored; find . -printf '%p %i %m %u %C@\\n'"
		before := w.sh(state).ok().out
		s := w.launchShell()
		w.sh(state).prints(before)
		require.Empty(t, s.finish().ok().err)
		w.sh(state).prints(before)
		w.sh("ls -A ~/.local/state/cordon/projects/*/home").ok().omits("git-config")
	})
}

func TestHundredsOfWorktreesAddNothingToTheSandbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t).repository()
	w.inside("true").ok()
	before := w.cordon("render-profile", "--part", "files").ok().out
	w.sh("for i in $(seq 260); do git worktree add -q --no-checkout ../trees/$i; done").ok()
	w.cordon("render-profile", "--part", "files").prints(before)
	w.insideSh("git worktree list | wc -l").prints("261\n").omits("cordon:")
}
