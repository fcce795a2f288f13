package tests

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

func TestRealClientResumesBothWays(t *testing.T) {
	for name, folder := range map[string]string{"plain": "~/code/app", "awkward": "~/my café_🙂.d", "long": "~/" + strings.Repeat("folder/", 30) + "app"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, _ := newWorld(t).withRealClient()
			w = w.in(folder)
			outside := lab.Tools + "/node_modules/.bin/claude"
			w.run(outside, "-p", "said-before").ok()
			require.Empty(t, w.run("claude", "--continue", "-p", "said-inside").ok().err)
			w.run(outside, "--continue", "-p", "said-outside").ok()
			require.Empty(t, w.run("claude", "-c", "-p", "said-last").ok().err)
			// One file, so each turn went on from the one before.
			w.sh("ls ~/.claude/projects/*/*.jsonl | wc -l").prints("1\n")
			w.sh("cat ~/.claude/projects/*/*.jsonl").says("said-before", "said-inside", "said-outside", "said-last")
		})
	}
}

// conversations is a stand-in client that runs its last argument in the project's transcript folder.
func (w *world) conversations() (client func(flag, script string) result, folder string, opening func(cwd string) string) {
	folder = "~/.claude/projects/" + regexp.MustCompile("[^a-zA-Z0-9]").ReplaceAllString(w.project, "-")
	w = w.standIn("mkdir -p " + folder + "; cd " + folder + `; eval "$2"`)
	return func(flag, script string) result { return w.run("claude", flag, script) }, folder,
		func(cwd string) string { return fmt.Sprintf("{\"type\":\"summary\"}\n{\"cwd\":%q}\n", cwd) }
}

func TestOnlyThisProjectsConversationsComeIn(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		client, folder, opening := w.conversations()
		w.write(folder+"/ours.jsonl", opening(w.project))
		w.write(folder+"/same-folder-name.jsonl", opening(w.project+"-web"))
		w.write(folder+"-web/sibling.jsonl", opening(w.project+"-web"))
		w.write(folder+"/memory/MEMORY.md", "notes")
		w.link(folder+"/link.jsonl", w.write("~/elsewhere.jsonl", opening(w.project)))
		client("--resume", "find .. -type f -name '*.*' -printf '%f\\n'").prints("ours.jsonl\n")

		// Without a flag they arrive in the background, for /resume.
		w.write(folder+"/later.jsonl", opening(w.project))
		client("-p", "timeout 10 sh -c 'until test -f later.jsonl; do sleep .05; done'").ok()

		w.policy(`deny.read = ["~/.claude/projects"]`)
		w.write(folder+"/denied.jsonl", opening(w.project))
		client("--resume", "ls").ok().omits("denied")
	})
}

func TestALaunchCanOnlyAddToTheHostsConversations(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		client, folder, opening := w.conversations()
		ours, theirs := opening(w.project), opening("/elsewhere")
		for _, name := range []string{"grown", "rewritten", "cut", "removed"} {
			w.write(folder+"/"+name+".jsonl", ours+"kept\n")
		}
		w.write(folder+"/theirs.jsonl", theirs)
		client("--resume", `echo more >> grown.jsonl; sed -i s/kept/forged/ rewritten.jsonl; : > cut.jsonl; rm removed.jsonl
			cp grown.jsonl new.jsonl; cp grown.jsonl theirs.jsonl; cp grown.jsonl settings.json
			ln -s grown.jsonl link.jsonl; mkfifo fifo.jsonl; mkdir "$PWD-web" memory; cp grown.jsonl "$PWD-web"; cp grown.jsonl memory
			echo '{"cwd":"/elsewhere"}' > foreign.jsonl; cp grown.jsonl huge.jsonl; truncate -s 2G huge.jsonl`).
			ok().says("conversation rewritten.jsonl: it went on both inside and outside", "limit of 1 GiB", "nothing is lost")
		w.sh("cd ~/.claude/projects; find . ! -type d -printf '%f\\n' | sort | xargs").prints("cut.jsonl grown.jsonl new.jsonl removed.jsonl rewritten.jsonl theirs.jsonl\n")
		for name, want := range map[string]string{"grown": ours + "kept\nmore\n", "new": ours + "kept\nmore\n", "rewritten": ours + "kept\n", "cut": ours + "kept\n", "theirs": theirs} {
			require.Equal(t, want, w.read(folder+"/"+name+".jsonl"), name)
		}

		// Said once, and what the user deletes stays deleted.
		require.NoError(t, os.Remove(w.path(folder+"/new.jsonl")))
		require.Empty(t, client("-p", "true").ok().err)
		require.NoFileExists(t, w.path(folder+"/new.jsonl"))
	})
}
