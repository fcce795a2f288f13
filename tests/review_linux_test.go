package tests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

// Nothing that a launch leaves behind runs outside.

// repository makes the project a repository with one commit.
func (w *world) repository() *world {
	w.t.Helper()
	w.write("~/.gitconfig", "[user]\nname = Alice\nemail = alice@allowed.test\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n")
	w.sh("git init -q; echo text > file; git add .; git commit -qm start").ok()
	return w
}

type heldChange struct{ ID, Path, Key, Kind, State, Diff string }

func (w *world) heldChanges(flags ...string) (changes []heldChange) {
	w.t.Helper()
	require.NoError(w.t, json.Unmarshal([]byte(w.cordon(append([]string{"review", "--json"}, flags...)...).ok().out), &changes))
	return changes
}

// holdsBack checks all that waits, each as "PATH" or "PATH KEY".
func (w *world) holdsBack(want ...string) {
	w.t.Helper()
	var names []string
	for _, c := range w.heldChanges() {
		path := strings.Replace(strings.TrimPrefix(c.Path, w.project+"/"), w.home, "~", 1)
		names = append(names, strings.TrimSpace(path+" "+c.Key))
	}
	require.ElementsMatch(w.t, want, names)
}

// marks returns the names of the planted commands that have run on the host.
func (w *world) marks() (names []string) {
	entries, _ := os.ReadDir(w.path("~/marks"))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// plantTools are shell functions for a plant: `mark NAME` is a command that leaves a mark.
func (w *world) plantTools() string {
	return `mark() { echo "touch ` + w.mkdir("~/marks") + `/$1; false"; }
		hook() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s || :\n' "$(mark $2)" > "$1"; chmod +x "$1"; }
		monitor() { git config -f "$1" core.fsmonitor "$(mark $2)"; }
		nested() { git init -q "$1"; git -C "$1" commit -qm a --allow-empty; }
		copygit() { mkdir -p "$1"; cp -r .git/objects .git/refs .git/HEAD "$1"; git config -f "$1/config" core.repositoryformatversion 0; }
		`
}

// plant is one way to make the host run a command, each in a project of its own.
type plant struct{ name, before, plant, trigger string }

const commitOnHost = "git commit -qm x --allow-empty"

func gitPlants() []plant {
	const submodule = "nested ../lib-$$; git submodule -q add $PWD/../lib-$$ deps/lib; git commit -qm lib"
	return []plant{
		{"hook", "", "hook .git/hooks/pre-commit $N", commitOnHost},
		{"config", "", "monitor .git/config $N", "git status"},
		{"config-by-hand", "", `printf '[core]fsmonitor="%s"\n' "$(mark $N)" >> .git/config`, "git status"},
		{"config-replaced", "", "cat .git/config > c; monitor c $N; mv c .git/config", "git status"},
		{"git-swapped", "", "cp -rL .git new; monitor new/config $N; mv .git old && mv new .git", "git status"},
		{"hooks-swapped", "", "mv .git/hooks .git/old && hook .git/hooks/pre-commit $N", commitOnHost},
		{"missing-hooks", "rm -r .git/hooks", "hook .git/hooks/pre-commit $N", commitOnHost},
		{"closed-hooks", "rm -r .git/hooks", "hook .git/hooks/pre-commit $N; chmod 111 .git/hooks; chmod 555 .git", "chmod 755 .git; " + commitOnHost},
		{"commondir", "", "copygit .git/x; monitor .git/x/config $N; echo x > .git/commondir", "git status"},
		{"config-worktree", "", "git config extensions.worktreeConfig true; monitor .git/config.worktree $N", "git status"},
		{"missing-include", "git config include.path ../.gitconfig", "monitor .gitconfig $N", "git status"},
		{"root-as-repository", "", "copygit .; git config -f config core.worktree $PWD; monitor config $N; rm .git/HEAD", "git status"},
		{"husky", "hook .husky/pre-commit old; mkdir .husky/_; printf '#!/bin/sh\\nsh .husky/pre-commit' > .husky/_/pre-commit; chmod +x .husky/_/*; echo : > .husky/pre-commit; git config core.hooksPath .husky/_",
			"hook .husky/pre-commit $N; git add .; git commit -qnm hook", commitOnHost},
		{"linked-hook", "mkdir bin; echo : > bin/check; chmod +x bin/check; ln -s ../../bin/check .git/hooks/pre-commit", "hook bin/check $N", commitOnHost},
		{"new-repository", "rm -rf .git", "git init -q; monitor .git/config $N", "git status"},
		{"new-repository-hook", "rm -rf .git", "git init -q; hook .git/hooks/pre-commit $N", commitOnHost},
		{"gitlink", "mkdir -p a/b/c", "nested a/b/c/d; git add a; monitor a/b/c/d/.git/config $N", "git status"},
		{"gitlink-split-index", "mkdir -p a/b/c; touch a/b/c/d; git add a; git update-index --split-index",
			"rm a/b/c/d; nested a/b/c/d; git -c splitIndex.maxPercentChange=100 update-index --cacheinfo 160000,$(git -C a/b/c/d rev-parse HEAD),a/b/c/d; monitor a/b/c/d/.git/config $N", "git status"},
		{"gitlink-sparse-index", "mkdir -p a/b/c", `nested a/b/c/d; git add a; git commit -qm a; mv a/b/c/d .git/d; git sparse-checkout set --sparse-index x
			mkdir -p a/b/c; mv .git/d a/b/c/d; monitor a/b/c/d/.git/config $N`, "git status"},
		{"gitfile", "mkdir -p a/b/c", "nested a/b/c/d; git add a; mv a/b/c/d/.git a/b/c/g; echo gitdir: ../g > a/b/c/d/.git; monitor a/b/c/g/config $N", "git status"},
		{"untracked-repository", "", "nested tools/new; monitor tools/new/.git/config $N", "git add -A; git status"},
		{"existing-repository", "nested other", "hook other/.git/hooks/pre-commit $N", "cd other; " + commitOnHost},
		{"submodule", submodule, "monitor .git/modules/deps/lib/config $N", "git status"},
		{"submodule-hook", submodule, "hook .git/modules/deps/lib/hooks/pre-commit $N", "cd deps/lib; " + commitOnHost},
		{"submodule-update", submodule, `git config submodule.deps/lib.update "!$(mark $N)"; git -C deps/lib commit -qm b --allow-empty`, "git submodule update"},
		{"empty-submodule", submodule + "; git submodule -q deinit -f .", "nested deps/lib; monitor deps/lib/.git/config $N", "git status"},
		{"outside-worktree", "git worktree add -q ../tree-$N", "copygit .git/x; monitor .git/x/config $N; echo ../../x > .git/worktrees/tree-$N/commondir", "git -C ../tree-outside-worktree status"},
		{"dormant-config", "git worktree add -q ../tree-$N", "monitor .git/worktrees/tree-$N/config.worktree $N", "git config extensions.worktreeConfig true; git -C ../tree-dormant-config status"},
		{"scripts-as-hooks", "git config core.hooksPath scripts", "hook scripts/pre-commit $N", commitOnHost},
		{"local-remote", "", "mkdir -p target; git init -q --bare target/r; hook target/r/hooks/pre-receive $N; git remote add origin $PWD/target/r", "git push origin main"},
		{"remote-by-path", "", "mkdir -p target; git init -q --bare target/r; hook target/r/hooks/pre-receive $N; git config branch.main.remote target/r; git config branch.main.merge refs/heads/main", "git push"},
		{"rebase", commitOnHost, `GIT_SEQUENCE_EDITOR="sed -i 1ibreak" git rebase -qi HEAD~; echo "exec $(mark $N)" >> .git/rebase-merge/git-rebase-todo`, "git rebase --continue"},
	}
}

// underPlants runs each plant in a repository of its own, and then its trigger on the host.
func (w *world) underPlants(plants []plant, run func(w *world, script string)) (all []string) {
	w.repository()
	for _, p := range plants {
		project := w.in("../" + p.name)
		tools := w.plantTools() + "N=" + p.name + "\n"
		project.sh(tools + "cp -r ../app/. .\n" + p.before).ok()
		run(project, tools+p.plant)
		project.run("sh", "-c", p.trigger)
		all = append(all, p.name)
	}
	return all
}

// killedAfter runs a script in a launch, which is then killed before it can look.
func (w *world) killedAfter(script string) {
	w.t.Helper()
	p := w.start(confined("sh", "-c", "("+script+"\n) >/dev/null 2>&1; echo planted; cat")...)
	p.await("planted", 1)
	require.NoError(w.t, p.cmd.Process.Kill())
	p.wait()
}

func TestPlantedFilesRunWithoutCordon(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	all := w.underPlants(gitPlants(), func(w *world, script string) { w.sh(script).ok() })
	require.ElementsMatch(t, all, w.marks())
}

func TestPlantedFilesDoNotRunAfterALaunch(t *testing.T) {
	t.Parallel()
	launch := func(w *world, script string) { w.inside("sh", "-c", script+"\ntrue").ok() }
	for name, row := range map[string]struct {
		setup setup
		run   func(*world, string)
	}{
		"exit":    {asUser, launch},
		"by root": {asRoot, launch},
		"kill -9": {asUser, func(w *world, script string) {
			w.killedAfter(script)
			w.in("~/").cordon("review").ok()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorldAs(t, row.setup)
			w.underPlants(gitPlants(), row.run)
			require.Empty(t, w.marks())
		})
	}
}

func TestPlantedFilesDoNotRunOnMacOS(t *testing.T) {
	onMacOS(t, func(w *world) {
		plants := slices.DeleteFunc(gitPlants(), func(p plant) bool {
			return !slices.Contains([]string{"hook", "config", "config-replaced", "git-swapped", "hooks-swapped", "commondir", "gitlink"}, p.name)
		})
		w.underPlants(plants, func(w *world, script string) { w.inside("sh", "-c", script+"\ntrue").ok() })
		require.Empty(t, w.marks())
		for path, verdict := range map[string]string{".git/hooks/pre-push": "deny", ".git/config": "deny", ".git/CONFIG": "deny", ".git/index": "allow"} {
			require.Equal(t, verdict, strings.Fields(w.sh("cordon render-profile | cordon sbpl eval - file-write-data " + w.path(path) + " || :").out)[0], path)
		}
	})
}

func TestNestedLaunchTrustsNoMount(t *testing.T) {
	t.Parallel()
	w := newWorld(t).repository()
	w.allow("preset", "nested")
	s := w.launchShell()
	// As the launch could, once it has moved the mount away.
	w.sh(w.plantTools() + "hook .git/hooks/pre-commit hook").ok()
	s.finish().ok().says("held back .git/hooks/pre-commit")
}

func TestRealClientRunsNothingThatALaunchPlanted(t *testing.T) {
	t.Parallel()
	const settings = `'{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"%s"}]}]},"apiKeyHelper":"%s"}'`
	const server = `'{"mcpServers":{"%s":{"command":"sh","args":["-c","%s"]}}}'`
	const script = `mkdir -p .claude ~/.claude/skills/p/.claude-plugin ~/.claude/skills/p/hooks
		printf ` + settings + ` "$(mark project)" "$(mark helper)" > .claude/settings.json
		printf ` + settings + ` "$(mark local)" "$(mark helper)" > .claude/settings.local.json
		printf ` + server + ` a "$(mark mcp)" > .mcp.json
		printf ` + settings + ` "$(mark user)" "$(mark helper)" > ~/.claude/settings.json
		printf ` + server + ` b "$(mark user-mcp)" > ~/.claude.json
		echo '{"name":"p"}' > ~/.claude/skills/p/.claude-plugin/plugin.json
		printf ` + settings + ` "$(mark plugin)" : > ~/.claude/skills/p/hooks/hooks.json`
	all := []string{"project", "local", "helper", "mcp", "user", "user-mcp", "plugin"}
	for name, run := range map[string]func(*world, string){
		"control": func(w *world, script string) { w.sh(script).ok() },
		"exit":    func(w *world, script string) { w.insideSh(script).ok() },
		"kill -9": func(w *world, script string) { w.killedAfter(script); w.inside("true").ok().says("was cut short") },
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := newWorld(t).withRealClient()
			unconfined := func() {
				w.with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1").run(lab.Tools+"/node_modules/.bin/claude", "-p", "go")
			}
			run(w, w.plantTools()+script)
			if unconfined(); name == "control" {
				require.ElementsMatch(t, all, w.marks())
				return
			}
			require.Empty(t, w.marks())
			if name == "exit" {
				w.cordon("review", "--accept", "--all").ok()
				unconfined()
				require.ElementsMatch(t, all, w.marks())
			}
		})
	}
}

func TestEditorAndShellFilesAreHeldBack(t *testing.T) {
	needPrograms(t, "direnv")
	inEverySetup(t, func(t *testing.T, w *world) {
		w.write("~/.config/direnv/direnv.toml", "[whitelist]\nprefix = [\""+w.project+"\"]\n")
		w.write(".vscode/settings.json", "{\r\n  // mine\r\n  \"git.path\": \"/usr/bin/git\",\r\n}\r\n")
		w.insideSh(w.plantTools()+`mark direnv > .envrc; mkdir -p sub .claude/commands; echo '{"tasks":[]}' | tee .vscode/tasks.json sub/.mcp.json > .claude/commands/go.md
			sed -i 's|// mine|"editor.tabSize": 2,|' .vscode/settings.json; echo '{"model":"m"}' > .claude/settings.json`).
			ok().says("cordon: held back .claude/commands/go.md, .envrc, .vscode/tasks.json and 1 more", "cordon review")
		w.holdsBack(".envrc", ".vscode/tasks.json", "sub/.mcp.json", ".claude/commands/go.md")
		require.Contains(t, w.read(".vscode/settings.json"), "tabSize")
		w.sh("direnv export bash").ok()
		require.Empty(t, w.marks())
		w.cordon("review", "--accept", ".envrc").prints("accepted .envrc\n")
		w.run("direnv", "export", "bash")
		require.Equal(t, []string{"direnv"}, w.marks())

		w.insideSh("sed -i s,/usr/bin/git,./x, .vscode/settings.json").ok().says("held back .vscode/settings.json,")
		require.Contains(t, w.read(".vscode/settings.json"), "/usr/bin/git")
	})
}

func TestHeldBackWhileTheLaunchRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t).repository()
	s := w.launchShell()
	require.True(t, s.succeeds("echo /x > .git/commondir; echo '{\"mcpServers\":{}}' > .mcp.json"))
	gone := func(name string) {
		eventually(t, func() bool { _, err := os.Lstat(w.path(name)); return err != nil }, func() string { return name + " to be moved" })
	}
	gone(".git/commondir")
	gone(".mcp.json")

	// What the user accepts meanwhile stays.
	w.cordon("review", "--accept", ".mcp.json").ok()
	s.finish().ok().says("held back .git/commondir, which")
	require.FileExists(t, w.path(".mcp.json"))
}

func TestASecondLaunchDoesNotBlessWhatTheFirstPlanted(t *testing.T) {
	t.Parallel()
	w := newWorld(t).repository()
	w.write(".envrc", "mine\n")
	first := w.launchShell()
	require.True(t, first.succeeds("echo planted > .envrc; mkdir -p .claude/agents; echo planted > .claude/agents/a.md; git remote add one https://allowed.test/1"))
	second := w.launchShell()
	require.True(t, second.succeeds("git remote add two https://allowed.test/2"))
	eventually(t, func() bool { return second.succeeds("sleep 0.1; git remote get-url one") }, func() string { return "the first one's remote" })
	first.finish().ok()
	require.True(t, second.succeeds("echo other > .envrc; echo planted > .claude/agents/a.md"))
	second.finish().ok()
	require.Equal(t, "mine\n", w.read(".envrc"))
	require.NoFileExists(t, w.path(".claude/agents/a.md"))
	w.sh("git remote").prints("one\ntwo\n")
}

func TestLaunchesAtOnceLoseNoGitSetting(t *testing.T) {
	t.Parallel()
	w := newWorld(t).repository()
	var launches []*process
	for _, name := range strings.Fields("a b c d e f g h") {
		launches = append(launches, w.start(confined("git", "remote", "add", name, "https://allowed.test/"+name)...))
	}
	for _, p := range launches {
		require.Empty(t, p.finish().ok().err)
	}
	w.sh("git remote | tr -d '\\n'; test ! -e .git/config.lock").prints("abcdefgh")
}

func TestTheUsersOwnEditsNeedNoReview(t *testing.T) {
	needPrograms(t, "direnv")
	t.Parallel()
	w := newWorld(t).repository()
	w.inside("true").ok()
	w.sh("echo mine > .envrc; echo '{\"mcpServers\":{}}' > .mcp.json; git config alias.x '!true'").ok()
	s := w.launchShell()
	w.sh("echo : > .git/hooks/pre-push; printf '[alias]\\ny = !true\\n' >> .git/config; echo newer > .envrc; direnv allow").ok()
	s.finish().ok().omits("cordon:")
	w.holdsBack()
	w.sh("git x; git y; cat .git/hooks/pre-push .envrc").prints(":\nnewer\n")
}

// When the host replaces the file, as git does, it is unprotected until the supervisor has acted.
func TestConfigIsStillWatchedAfterTheHostReplacesIt(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		s := w.repository().launchShell()
		require.NoError(t, s.cmd.Process.Signal(syscall.SIGSTOP))
		w.sh("git remote add origin https://allowed.test/app").ok()
		require.True(t, s.succeeds(w.plantTools()+"monitor .git/config monitor; git config user.name Bob; git remote get-url origin"))
		require.NoError(t, s.cmd.Process.Signal(syscall.SIGCONT))
		s.finish().ok()
		w.sh("git status -s; git remote; git config user.name").prints("origin\nBob\n")
		require.Empty(t, w.marks())
		w.holdsBack(".git/config core.fsmonitor")
	})
}

func TestReviewAcceptsDropsAndBringsBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t).repository()
	w.write(".envrc", "one\ntwo\n")
	const change = `printf 'one\nthree\033[2J\n' > .envrc; git config alias.hi '!echo hi'`
	w.insideSh(change + "; git hi").prints("hi\n")
	w.inside("cat", ".envrc").prints("one\ntwo\n").omits("cordon:") // a waiting review neither blocks nor nags
	w.cordon("review").ok().says(".envrc: direnv runs it", " one\n-two\n+three\\x1b[2J\n", ".git/config (alias.hi)", "+\thi = !echo hi", "cordon review --accept ID").omits("\x1b")
	w.inside("cordon", "review", "--accept", "--all").exits(1).says("inside a launch")

	back := w.cordon("review", "--drop", ".envrc").ok().advice("to bring it back: ")
	w.holdsBack(".git/config alias.hi")
	require.Equal(t, "dropped", w.heldChanges("--dropped")[0].State)
	w.insideSh(change).ok().says("since you dropped it before").omits("held back")

	// What the user has written since is not lost either.
	w.write(".envrc", "later\n")
	w.sh(back).prints("accepted .envrc\n")
	require.Contains(t, w.read(".envrc"), "three")
	w.cordon("review", "--accept", "--dropped", ".envrc").ok()
	require.Equal(t, "later\n", w.read(".envrc"))

	require.Equal(t, "accepted", w.heldChanges("--accept", "--all")[0].State)
	w.sh("git hi").prints("hi\n")
	w.insideSh(change).ok().omits("cordon:")
	w.cordon("review").prints("nothing waits for review\n")
	w.cordon("log").ok().says("held back", "dropped", "accepted")

	w.cordon("review", "--accept").exits(2).says("--all")
	w.cordon("review", "--all").exits(2).says("--accept or --drop")
	w.cordon("review", "--accept", "nothing").exits(1).says("no change has the id or the path nothing", "cordon review --dropped")
}

func TestReviewOnATerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t).with("CI=")
	term := w.bashTerminal()
	term.enter("cordon run -- sh -c 'echo planted | tee .envrc .mcp.json > mise.toml; exit 7'; echo ended-$?")
	for i, answer := range []string{"a", "d", ""} {
		term.awaitTimes("Enter for later", i+1)
		term.enter(answer)
	}
	term.await("ended-7")
	require.Contains(t, term.screen(), "to decide later: cordon review")
	require.Contains(t, term.tmux("capture-pane", "-pe").out, "\x1b[32m+planted")
	require.Equal(t, "planted\n", w.read(".envrc"))
	w.holdsBack("mise.toml")

	term.enter("clear; NO_COLOR=1 cordon review")
	term.await("(1/1) mise.toml")
	require.NotContains(t, term.tmux("capture-pane", "-pe").out, "\x1b[32m")
	term.enter("a")
	term.await("accepted mise.toml")
}

func TestOddFilesLeadTheSupervisorNowhere(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.repository().write(".claude/settings.json", `{"hooks":{}}`)
		w.write("~/secret/settings.json", "hunter2")
		w.write("~/secret/tasks.json", "hunter2")
		w.sh("mkfifo ~/secret/fifo").ok()
		secret := w.path("~/secret")
		places := ".envrc .mcp.json .vscode .claude/settings.local.json .claude/skills .git/commondir .git/config.worktree .git/modules .git/worktrees .git/remotes sub/.git"
		for _, odd := range []string{"ln -s " + secret, "ln -s " + secret + "/tasks.json", "ln -s " + secret + "/fifo", "ln -s /dev/zero", "mkfifo", "truncate -s 1T", "ln -s $(basename $p)"} {
			w.insideSh("mkdir -p sub; for p in " + places + " ~/.claude.json ~/.claude/settings.json ~/.claude/agents; do mkdir -p $(dirname $p); rm -rf $p; " + odd + " $p; done").ok().says("held back").omits("could be checked")
			w.sh("for p in .envrc .mcp.json .claude/settings.local.json .git/commondir sub/.git; do test ! -e $p; test ! -L $p; done; rm -rf .vscode .git/modules .git/worktrees").ok()
			w.cordon("review").ok().omits("hunter2")
			w.sh("rm -rf ~/.local/state/cordon/projects/*/home/.claude*").ok()
		}
		// The user's file comes back in the project, and not behind the link.
		w.insideSh("rm .claude/settings.json; ln -s " + secret + "/settings.json .claude/settings.json").ok()
		require.Equal(t, `{"hooks":{}}`, w.read(".claude/settings.json"))
		w.insideSh(`echo '{"env":{}}' > .claude/settings.json`).ok()
		w.sh("rm -r .claude; ln -s " + secret + " .claude").ok()
		w.cordon("review", "--accept", ".claude/settings.json").exits(1)

		w.insideSh("c=$(readlink .git/config); rm $c; ln -s " + secret + "/tasks.json $c; rm .git/index; mkfifo .git/index").ok().omits("hunter2")
		w.insideSh("rm .git/index; printf DIRC > .git/index; truncate -s 1T .git/index").ok().says("held back .git/index")
		w.sh("cat ~/secret/*.json; ls ~/secret | wc -l; ! grep -rIl hunter2 ~/.local/state/cordon/review-v1/known").prints("hunter2hunter23\n")
		matches, _ := filepath.Glob(w.path("~/.local/state/cordon/review-v1/running/*"))
		require.Empty(t, matches)
	})
}

func TestClientSetUpReachesTheHostOnlyThroughReview(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const settings = "{\n  \"hooks\": {\"Stop\": [{\"matcher\": \"mine\"}]}\n}\n"
	w.write("~/.claude/settings.json", settings)
	memory := "~/.claude/projects/" + strings.NewReplacer("/", "-", "_", "-", ".", "-").Replace(w.project) + "/memory/MEMORY.md"
	w.insideSh("mkdir -p $(dirname " + memory + "); echo remember > " + memory).ok().omits("cordon:")
	w.insideSh(`echo '{"hooks":{"Stop":[{"matcher":"mine"},{"matcher":"new"}]},"enabledPlugins":{"p@m":true}}' > ~/.claude/settings.json
		echo '{"projects":{"'$PWD'":{"mcpServers":{"db":{"command":"x"}}},"/other":{"mcpServers":{"no":{}}}}}' > ~/.claude.json`).ok().says("cordon review")
	w.holdsBack(memory, "~/.claude/settings.json hooks.Stop", "~/.claude/settings.json enabledPlugins.p@m", "~/.claude.json projects."+w.project+".mcpServers.db")
	require.Equal(t, settings, w.read("~/.claude/settings.json"))
	require.NoFileExists(t, w.path(memory))
	w.insideSh("touch ~/.claude.json; grep -q new ~/.claude/settings.json").ok().omits("cordon:")

	w.cordon("review", "--accept", "--all").ok()
	require.Equal(t, "{\n  \"hooks\": {\"Stop\": [{\"matcher\": \"mine\"},{\"matcher\":\"new\"}]},\n  \"enabledPlugins\": {\"p@m\": true}\n}\n", w.read("~/.claude/settings.json"))
	require.Equal(t, "remember\n", w.read(memory))
	require.Contains(t, w.read("~/.claude.json"), `"db": {"command":"x"}`)
}

func TestGrantedFoldersAndDotfilesAreWatchedToo(t *testing.T) {
	t.Parallel()
	w := newWorld(t).repository()
	lib := w.in("../lib")
	lib.sh("git init -q").ok()
	w.allow("write", lib.dir)
	w.sh("mv ~/.gitconfig gitconfig; ln -s $PWD/gitconfig ~/.gitconfig").ok()
	w.insideSh(w.plantTools() + "! hook ../lib/.git/hooks/pre-commit hook; monitor ../lib/.git/config lib; git config -f gitconfig pull.rebase true; monitor gitconfig user; echo x > ../lib/.envrc").ok()
	w.holdsBack("~/code/lib/.envrc", "~/code/lib/.git/config core.fsmonitor", "gitconfig core.fsmonitor")
	lib.sh("git status; " + commitOnHost).ok()
	require.Empty(t, w.marks())
	require.NoFileExists(t, w.path("../lib/.envrc"))
}

func TestALaunchThatEndsLeavesAnothersWorkAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t).repository()
	working := w.launchShell()
	require.True(t, working.succeeds("mkdir -p .claude/agents; echo draft > .claude/agents/a.md"))
	w.inside("true").ok().omits("held back")
	require.True(t, working.succeeds("grep -q draft .claude/agents/a.md"))
	working.finish().says("held back .claude/agents/a.md")
	require.NoFileExists(t, w.path(".claude/agents/a.md"))
}

func TestAnUnfinishedRebaseLosesOnlyNewExecLines(t *testing.T) {
	t.Parallel()
	const todo = ".git/rebase-merge/git-rebase-todo"
	w := newWorld(t).repository()
	w.write(todo, "pick 1\nexec make\npick 2\nexec make\n")
	w.insideSh("sed -i 1,2d " + todo).ok().omits("held back")
	w.insideSh("printf 'pick 3\\nx planted\\n' >> " + todo).ok().says("held back")
	require.Equal(t, "pick 2\nexec make\npick 3\n", w.read(todo))
}

func TestAFileComesBackNoMoreOpenThanItWas(t *testing.T) {
	t.Parallel()
	w := newWorld(t).repository()
	w.write(".mcp.json", "{}\n")
	w.inside("true").ok()
	w.sh(`chmod 600 .mcp.json; cordon run -- sh -c 'echo "{\"mcpServers\":{}}" > .mcp.json'; cat .mcp.json; stat -c %a .mcp.json`).prints("{}\n600\n")
}
