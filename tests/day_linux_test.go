package tests

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestAWorkingDay gives no grant but those of `install` and the checklist.
func TestAWorkingDay(t *testing.T) {
	w, company := nodeProject(newSSHWorld(t))
	require.NoError(t, os.Remove(w.path("~/.config/cordon/policy.toml")))
	forge, port := w.sshHost("allowed.test"), serverPort()
	remote := "ssh://alice@" + forge.String() + w.path("~/remote.git")
	w, mock := w.withRealClient(
		bash("git clone -q "+remote+" /tmp/fresh && ls /tmp/fresh"),
		bash("npm install one"),
		bash("npm run -s build"),
		bash("npm test -s"),
		bash("(npm start -s >/dev/null 2>&1 &); until rm visited 2>/dev/null; do sleep 0.1; done; echo served"),
		bash("git switch -qc work && git add -A && git commit -qm 'Use one' && git push -qu origin work && git status -sb"),
	)
	w.write("package.json", `{"name":"app","scripts":{"build":"cp main.js built.js","test":"node built.js",
		"start":"node -e \"require('http').createServer((_, r) => r.end('the page')).listen(`+port[1:]+`)\""}}`)
	w.write("main.js", "require('one')\n")
	w.write(".gitignore", "node_modules\nbuilt.js\n")
	w.sh("git init -qb main; git add .; git commit -qm start; git clone -q --bare . ~/remote.git; git remote add origin " + remote).ok()
	w.write(".env", "PASSWORD=hunter2\n")
	w.cordon("install", "--yes").says(companyHost)

	term := w.bashTerminal()
	term.enter("claude --dangerously-skip-permissions the-first-prompt")
	term.tick("ssh alice@", "key ~/.ssh/id_ed25519")
	for steps := range 4 {
		eventually(t, func() bool { results, _ := mock.seen(); return len(results) > steps }, term.screen)
	}
	eventually(t, func() bool { return w.run("curl", "-s", "http://localhost"+port).out == "the page" }, term.screen)
	w.write("visited", "")
	term.await("all-steps-done")
	term.press("-l", "/exit")
	term.await("/exit")
	term.press("Enter")
	term.await("kept hidden: .env")

	results, _ := mock.seen()
	for step, want := range []string{"main.js", "added 1 package", "", "one", "served", "work...origin/work"} {
		require.Contains(t, results[step], want)
		require.NotContains(t, results[step], "Exit code")
	}
	require.Equal(t, 1, company.downloads("one-1.0.0.tgz"))
	require.NotContains(t, mock.told(), "hunter2")
	w.sh("git -C ~/remote.git log -1 --format='%s by %an' work; git status -sb").prints("Use one by Alice\n## work...origin/work\n?? .env\n")

	before := len(mock.told())
	w.run("claude", "--continue", "-p", "the-second-prompt").prints("all-steps-done\n")
	require.Equal(t, 2, strings.Count(mock.told()[before:], "-prompt\""), "the conversation goes on")
}
