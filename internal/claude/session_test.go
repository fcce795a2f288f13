package claude

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInteractive(t *testing.T) {
	for line, want := range map[string]bool{
		"claude": true, "/shims/claude --dangerously-skip-permissions fix": true, "claude -c": true, "claude --model mcp": true, "claude -- -p": true,
		"claude -p go": false, "claude -cp go": false, "claude --version": false, "claude mcp list": false, "claude --settings=x doctor": false, "rg x": false,
	} {
		require.Equal(t, want, Interactive(strings.Fields(line)), line)
	}
}

func TestResumeKeepsFlagsAndDropsThePrompt(t *testing.T) {
	for line, want := range map[string]string{
		"claude --dangerously-skip-permissions fix":  "claude --dangerously-skip-permissions --resume ID",
		"claude --model opus fix --add-dir a b":      "claude --model opus --add-dir a b --resume ID",
		"claude --model=opus fix -r old -- --prompt": "claude --model=opus --resume ID",
	} {
		require.Equal(t, want, strings.Join(Resume(strings.Fields(line), "ID"), " "))
	}
	require.Equal(t, []string{"claude", "--continue"}, Resume([]string{"claude", "-c"}, ""))

	const id = "0f8fad5b-d9cb-469f-a165-70867728950e"
	require.Equal(t, id, SessionOf([]byte(`{"session_id":"`+id+`"}`)))
	require.Empty(t, SessionOf([]byte(`{"session_id":"--add-dir=/aaaaaaaaaaaaaaaaaaaaaaaaa"}`)))
}
