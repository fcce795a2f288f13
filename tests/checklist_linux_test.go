package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const checklistPrompt = "Enter goes on:"

// tick types the numbers of the lines that hold these texts, and then Enter.
func (term terminal) tick(texts ...string) {
	term.t.Helper()
	term.await(checklistPrompt)
	screen := term.screen()
	var numbers []string
	for _, text := range texts {
		before, _, found := strings.Cut(screen, "] "+text)
		require.True(term.t, found, "%s on:\n%s", text, screen)
		numbers = append(numbers, strings.Fields(before[strings.LastIndexByte(before, '\n'):])[0])
	}
	if len(numbers) > 0 {
		term.enter(strings.Join(numbers, " "))
		term.awaitTimes(checklistPrompt, strings.Count(screen, checklistPrompt)+1)
	}
	term.press("Enter")
}

func needyProject(t *testing.T) *world {
	w := newWorld(t).standIn(`echo started-$#`)
	w.sh("git init -q; git remote add origin https://allowed.test/app.git").ok()
	w.write("go.work", "use (\n\t.\n\t../lib\n\t../../.ssh\n\t../missing\n)\n")
	w.write("../lib/go.mod", "module lib\n")
	w.write("~/.ssh/id_ed25519", "")
	w.write("compose.yaml", "services:\n  db:\n    ports: [\"5432:5432\"]\n")
	w.write(".env", "A=1\n")
	return w
}

func TestChecklistGrantsWhatIsTickedAndComesOnce(t *testing.T) {
	t.Parallel()
	w := needyProject(t)
	w.run("claude").says("started-0").omits(checklistPrompt)
	term := w.bashTerminal()
	term.enter("claude -p go; claude")
	term.await("started-2")
	term.await(checklistPrompt)
	for _, line := range []string{"[ ] net allowed.test", "[ ] read ~/code/lib", "[ ] tcp localhost:5432", "db in compose.yaml", "[ ] preset docs", "[ ] read .env"} {
		require.Contains(t, term.screen(), line)
	}
	require.NotRegexp(t, `\.ssh|missing|\[x\]`, term.screen())
	term.enter("1 99")
	term.await(`"99" is not a number from 1 to`)
	term.awaitTimes(checklistPrompt, 2)
	term.tick("read ~/code/lib", "tcp localhost:5432")
	term.await("started-0")
	w.inside("cat", "../lib/go.mod").ok()
	w.cordon("why", "tcp", "localhost:5432").ok()
	w.cordon("why", "net", "allowed.test").exits(1)

	term.enter("claude a b c")
	term.await("started-3")
	term.enter("clear; cordon checklist")
	term.await("[ ] net allowed.test")
	require.NotContains(t, term.tmux("capture-pane", "-p").out, "5432")
}

func TestEnterAloneGrantsNothingThatARepositorySuggests(t *testing.T) {
	t.Parallel()
	w := needyProject(t)
	before := w.cordon("status").ok().out
	term := w.bashTerminal()
	term.enter("claude")
	term.await(checklistPrompt)
	term.press("C-d")
	term.await("the checklist was not answered")
	term.enter("claude")
	term.awaitTimes(checklistPrompt, 2)
	term.press("Enter")
	term.await("started-0")
	w.cordon("status").prints(before)
	w.cordon("checklist").exits(1).says("no terminal", "cordon allow --help")
}

func TestGrantAndResumeAtExit(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		// It leaves the terminal raw, with an answer to a query on its way.
		w = w.standIn(`echo "args: $*"; curl -s https://allowed.test; curl -s https://other.test; [ "$3" = --continue ] || { stty raw -echo; printf '\033[6n'; sleep 0.2; }; true`)
		term := w.bashTerminal()
		term.enter("claude --model m 'a prompt'")
		term.await("to allow it: cordon allow net allowed.test")
		term.tick("net allowed.test")
		term.await("Resume the conversation?")
		term.press("Enter")
		term.await("args: --model m --continue\nhello from allowed.test")
		term.awaitTimes("grant this project any", 2)
		term.awaitTimes(checklistPrompt, 3)
		term.press("Enter")
		term.enter("echo ended-$?")
		term.await("ended-0")
		w.cordon("why", "net", "other.test").exits(1)
	})
}
