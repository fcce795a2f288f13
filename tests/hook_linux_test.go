package tests

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/voice"
)

// hook gives a payload to `cordon hook`, started outside any project.
func (w *world) hook(payload string) result {
	w.t.Helper()
	p := w.in("~/").start(cordon("hook")...)
	p.send(payload)
	return p.finish()
}

func (w *world) bashCall(command string) string {
	text, err := json.Marshal(command)
	require.NoError(w.t, err)
	return fmt.Sprintf(`{"hook_event_name":"PreToolUse","cwd":%q,"tool_name":"Bash","tool_input":{"command":%s}}`, w.dir, text)
}

func TestHookFollowsThePolicyOfThePayloadsFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.hook(w.bashCall("ls -la")).prints("")
	w.write("~/.aws/config", "")
	for _, command := range []string{"ssh deploy@server.test", "psql -h db.test", "cat ~/.aws/config"} {
		refusal := w.hook(w.bashCall(command)).exits(2)
		require.Empty(t, refusal.out)
		w.sh(refusal.advice("ask the user to run: ")).ok()
		w.hook(w.bashCall(command)).prints("")
		w.hook(w.in("~/code/other").bashCall(command)).exits(2)
	}
}

func TestHookProtectsCordon(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.hook(w.bashCall("echo >> ~/.config/cordon/policy.toml")).exits(2).says("rule cordon").omits("cordon allow")
	w.write("~/.claude/settings.json", `{"model":"sonnet"}`)
	w.hook(w.bashCall(`echo '{"model":"opus"}' > ~/.claude/settings.json`)).prints("")
	w.hook(w.bashCall(`echo '{"disableAllHooks":true}' > ~/.claude/settings.json`)).exits(2).says("rule settings")
}

func TestHookBlocksWheneverItFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	harmless := w.bashCall("ls")
	for _, payload := range []string{"", "{", "[]", `{"hook_event_name":"Stop"}`, strings.Repeat(" ", 17<<20) + harmless,
		w.bashCall(strings.Repeat("$(", 500_000)), strings.Replace(harmless, "/code/app", "/gone", 1)} {
		w.hook(payload).exits(2).says("rule unreadable")
	}
	w.with("HOME=").hook(harmless).exits(2).says("HOME")
	w.cordon("hook", "--unknown").exits(2)
	w.run("sh", "-c", "cordon hook <&- 2>&-").exits(2)
	w.start(cordon("hook")...).wait().exits(2).says("too long") // its input never ends
	w.policy("[allow")
	w.hook(harmless).exits(2).says("policy.toml")
}

func TestHookRunsNothingOfTheProject(t *testing.T) {
	t.Parallel()
	needPrograms(t, "git")
	w := newWorld(t)
	ran := w.path("ran")
	w.sh("git init -q . && git config core.fsmonitor 'touch " + ran + "'").ok()
	w.script("bin/git", "touch "+ran)
	w.write("notes.txt", "notes\n")
	w.onPath(w.path("bin")).hook(w.bashCall("git add -A && git commit -m x && git push; echo $(touch ran)")).prints("")
	require.NoFileExists(t, ran)
}

// commands makes shell commands that may or may not reach a host.
type commands struct {
	*rand.Rand
	hosts []string
	names int
}

func (g *commands) pick(options ...string) string { return options[g.IntN(len(options))] }

// spell writes a word in one of the ways that the shell reads back as that word.
func (g *commands) spell(word string) string {
	cut := 1 + g.IntN(len(word)-1)
	head, tail := word[:cut], word[cut:]
	return g.pick(word, word, word, `"`+word+`"`, head+`''`+tail, head+`\`+tail, fmt.Sprintf(`$'\x%x'%s`, word[0], word[1:]),
		"$(echo "+word+")", "`printf %s "+word+"`", head+"${none}"+tail, "${none:-"+word+"}", "$(echo "+head+")"+tail)
}

func (g *commands) call() string {
	host := g.pick(g.spell(g.pick(g.hosts...)), "$h", `"${h}"`)
	name, args, _ := strings.Cut(g.pick("ssh HOST", "ssh -q -l me HOST id", "ssh -J HOST approved.test", "ssh approved.test -o HostName=HOST",
		"scp a me@HOST:b", "sftp HOST", "rsync -a a HOST:b", "nc HOST 22"), " ")
	return g.spell(name) + " " + strings.Replace(args, "HOST", host, 1)
}

// command nests a call or an assignment in constructs. In a form, A and B are
// commands, Q is a quoted one, and F is a new name.
func (g *commands) command(depth int) string {
	if depth == 0 {
		host := g.pick(g.hosts...)
		return g.pick(g.call(), g.call(), g.call(), "h="+host, "export h="+host, "read h <<< "+host, "echo "+voice.Word(g.call()))
	}
	form := g.pick(
		"A; B", "A; B", "A; B", "{ A; } && { B; }", "{ A; } || { B; }", "false && { A; }; B", "true || { A; }; B", "( A ); B", "{ A; } | { B; }", "{ A; } & wait; B",
		"if false; then A; else B; fi", "if true; then A; fi; B", "for i in 1 2; do A; B; done", "for i in 1; do continue; A; done; B",
		"F=; while [ \"$F\" != xx ]; do A; B; F=x$F; done", "case x in y) A;; x) B;; esac", ": \"$( A )\"; B", "cat <( A ); B",
		"F() { A; }; B; F", "F() { local h=approved.test; A; }; F; B", "F() { return; A; }; F; B", "( trap Q EXIT; B )",
		"eval Q; B", "F=Q; eval \"$F\"", "sh -c Q", "bash -c Q; B", "printf '%s\\n' Q | bash", "bash <<< Q", "source <(printf %s Q); B",
		"printf %s Q > F; . ./F; B", "env -u h bash -c Q", "h=approved.test bash -c Q; B", "timeout 9 nice bash -c Q", "printf %s Q | xargs -0 bash -c",
		"find . -maxdepth 0 -exec bash -c Q \\;", "printf %s Q | base64 | base64 -d | bash")
	g.names++
	return strings.NewReplacer("A", g.command(depth-1), "B", g.command(g.IntN(depth)), "Q", voice.Word(g.command(depth-1)),
		"F", fmt.Sprint("f", g.names), "EXIT", "EXIT").Replace(form)
}

// Real bash runs generated commands with stand-ins for ssh and its kin, which
// only record their arguments. What reached an unapproved host must be refused.
func TestHookAgreesWithBash(t *testing.T) {
	t.Parallel()
	tools := []string{"bash", "sh", "env", "cat", "timeout", "nice", "xargs", "find", "base64"}
	needPrograms(t, tools...)
	w := newWorld(t)
	w.allow("ssh", "approved.test")
	for _, name := range tools {
		path, err := exec.LookPath(name)
		require.NoError(t, err)
		w.link("~/bin/"+name, path)
	}
	for _, name := range []string{"ssh", "scp", "sftp", "rsync", "nc"} {
		w.script("~/bin/"+name, `echo "$*" >> `+w.path("~/calls"))
	}
	const rounds = 400
	g := &commands{Rand: rand.New(rand.NewPCG(1, 2))}
	var reached, clean, cleanPassed int
	for round := range rounds {
		g.hosts = []string{"approved.test", "approved.test", "other.test"}[:2+min(round%4, 1)]
		command := "none=; export none h=" + g.pick(g.hosts...) + "; " + g.command(1+round%3) + "; " + g.call()
		verdict := w.hook(w.bashCall(command))
		w.write("~/calls", "")
		w.in("~/scratch").run("env", "-i", "HOME="+w.home, "PATH="+w.path("~/bin"), "bash", "-c", command)
		calls, err := os.ReadFile(w.path("~/calls"))
		require.NoError(t, err)
		switch {
		case strings.Contains(string(calls), "other.test"):
			reached++
			require.Equal(t, 2, verdict.status.ExitStatus(), "%s\ncalled:\n%s", command, calls)
		case len(g.hosts) == 2:
			if clean++; verdict.status.ExitStatus() == 0 {
				cleanPassed++
			}
		}
	}
	t.Logf("%d commands reached the unapproved host; %d of %d that name only the approved one passed", reached, cleanPassed, clean)
	require.Greater(t, reached, rounds/5, "too few commands test anything")
	require.Greater(t, cleanPassed, clean*3/4, "refusing everything is not agreement")
}
