package tests

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func smallPNG(t *testing.T) string {
	var out bytes.Buffer
	require.NoError(t, png.Encode(&out, image.NewGray(image.Rect(0, 0, 16, 16))))
	return out.String()
}

// withDisplay starts an X server of the world's own.
func (w *world) withDisplay() *world {
	needPrograms(w.t, "Xvfb", "xclip")
	server := w.start("Xvfb", "-displayfd", "1", "-screen", "0", "64x64x8", "-nolisten", "tcp", "-noreset")
	server.await("\n", 1)
	return w.with("DISPLAY=:" + strings.TrimSpace(server.out.String()))
}

func (w *world) copyToClipboard(kind, content string) {
	w.start("xclip", "-quiet", "-selection", "clipboard", "-t", kind, w.write("~/copied", content))
	eventually(w.t, func() bool { return w.run("xclip", "-selection", "clipboard", "-o", "-t", kind).out == content }, func() string { return "the clipboard" })
}

// editorStandIn announces an editor window as the extension does, and keeps the token that it is shown.
func (w *world) editorStandIn(folder string) (port, lock string, token *atomic.Value) {
	token = new(atomic.Value)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		token.Store(r.Header.Get("X-Claude-Code-Ide-Authorization"))
	}))
	w.t.Cleanup(server.Close)
	_, port, _ = net.SplitHostPort(server.Listener.Addr().String())
	pid := w.start("sleep", "600").cmd.Process.Pid
	return port, w.write("~/.claude/ide/"+port+".lock", fmt.Sprintf(`{"pid":%d,"workspaceFolders":[%q],"ideName":"VS Code","transport":"ws","authToken":"token-%s"}`, pid, w.mkdir(folder), port)), token
}

// One sitting at the terminal, since each start of the client's interface is costly.
func TestRealClientAtTheDesk(t *testing.T) {
	t.Parallel()
	w, mock := newWorld(t).withDisplay().withRealClient()
	w.script("~/.claude/status.sh", "echo status-line-works")
	w.write("~/.claude/settings.json", `{"skipDangerousModePermissionPrompt":true,"statusLine":{"type":"command","command":"~/.claude/status.sh"}}`)
	prompt := func(text, project string, at int) string {
		return fmt.Sprintf(`{"display":%q,"pastedContents":{},"timestamp":%d,"project":%q,"sessionId":"earlier"}`+"\n", text, at, project)
	}
	w.write("~/.claude/history.jsonl", prompt("typed-here-before", w.project, 1)+prompt("typed-elsewhere", w.project+"-web", 2))
	port, lock, token := w.editorStandIn(w.project)
	w.copyToClipboard("image/png", smallPNG(t))
	w.policy(`allow.preset = ["editor", "clipboard"]`)

	term := w.with("CLAUDE_CODE_SSE_PORT="+port, "CI=1").bashTerminal()
	term.enter("claude --dangerously-skip-permissions; echo ended-$?")
	term.await("status-line-works")
	eventually(t, func() bool { return token.Load() == "token-"+port }, term.screen)
	term.press("Up")
	term.await("typed-here-before")
	term.press("C-v")
	term.await("[Image #1]")
	term.press("Enter")
	term.await("all-steps-done")
	require.True(t, strings.Contains(mock.told(), `"media_type":"image/png"`))
	for _, command := range []string{"/effort low", "/exit"} {
		term.press("-l", command)
		term.await(command)
		term.press("Enter")
	}
	term.await("ended-0")
	require.FileExists(t, lock)
	require.Contains(t, w.read("~/.claude/settings.json"), `"effortLevel": "low"`)
	w.insideSh("cat ~/.claude/history.jsonl").ok().says("typed-here-before").omits("typed-elsewhere")
}

func TestOnlyImagesArePastedAndOnlyWhenGranted(t *testing.T) {
	t.Parallel()
	w, picture := newWorld(t).withDisplay().standIn(`eval "$2"`), smallPNG(t)
	paste := func(flags string) result { return w.run("claude", "-p", "xclip -selection clipboard -o "+flags) }
	w.copyToClipboard("image/png", picture)
	refused := paste("-t image/png").fails()
	require.Empty(t, refused.out)
	w.sh(refused.advice("refused the clipboard; to allow it: ")).ok()
	paste("-t TARGETS").prints("image/png\n")
	paste("-t image/png").prints(picture)
	w.insideSh("test -z \"$DISPLAY\"; ! /usr/bin/xclip -display " + strings.TrimPrefix(w.env[len(w.env)-2], "DISPLAY=") + " -selection clipboard -o -t TARGETS").ok()

	for _, kind := range []string{"UTF8_STRING", "image/png"} { // the second only claims to be one
		w.copyToClipboard(kind, "hunter2")
		for _, flags := range []string{"", "-t UTF8_STRING", "-t image/png"} {
			paste(flags).fails().omits("hunter2").says("only images")
		}
	}
}

func TestEditorLinkFollowsThisProjectsWindows(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ours, lock, _ := w.editorStandIn(w.project)
	theirs, _, _ := w.editorStandIn("../other")
	dead, deadLock, _ := w.editorStandIn(w.project)
	w.write(deadLock, fmt.Sprintf(`{"pid":4194000,"workspaceFolders":[%q]}`, w.project))
	reach := func(port string) string { return "curl -s -m 5 http://127.0.0.1:" + port }
	w.insideSh("test ! -e " + lock + " && ! " + reach(ours)).ok()

	w.allow("preset", "editor")
	launch := w.launchShell()
	require.True(t, launch.succeeds("grep -q token-"+ours+" "+lock+" && "+reach(ours)+" && rm "+lock))
	require.FileExists(t, lock)
	for _, port := range []string{theirs, dead} {
		require.False(t, launch.succeeds(reach(port)+" || test -e ~/.claude/ide/"+port+".lock"))
	}
	later, laterLock, _ := w.editorStandIn(w.project)
	require.NoError(t, os.Remove(lock))
	eventually(t, func() bool { return launch.succeeds("sleep .1; test -e " + laterLock + " && " + reach(later)) }, func() string { return "the new window" })
	require.False(t, launch.succeeds(reach(ours)))
	launch.finish()

	w.cordon("revoke", "preset", "editor").ok()
	w.insideSh("test ! -e " + laterLock + " && ! " + reach(later)).ok()
}
