package guard

import (
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/claude"
	"cordon/internal/guard/secret"
	"cordon/internal/guard/shell"
	"cordon/internal/voice"
)

// The targets use Call, because Decide would turn a panic into a refusal.

func requireSound(t *testing.T, v Verdict) {
	require.Equal(t, v.Allowed, v.Rule == "")
	require.Equal(t, v.Allowed, v.Reason == "")
	require.Equal(t, voice.Printable(secret.Redact(v.Reason)), v.Reason)
	require.NotContains(t, v.Reason, shell.ErrDeadline.Error())
}

func FuzzPayload(f *testing.F) {
	w := newWorld(f)
	for _, c := range loadCases(f) {
		if c.Tool != "" {
			f.Add(w.casePayload(c))
		}
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		if call, err := Parse(payload); err == nil {
			requireSound(t, w.Call(call, w.policy))
		} else {
			require.Equal(t, Unreadable, w.Decide(payload, w.policy).Rule)
		}
	})
}

func FuzzCommand(f *testing.F) {
	w := newWorld(f)
	for _, c := range loadCases(f) {
		if c.Command != "" {
			f.Add(c.Command)
		}
	}
	judge := func(command string) Verdict {
		return w.Call(claude.ToolCall{Tool: "Bash", Action: claude.RunShell, Command: command}, w.policy)
	}
	f.Fuzz(func(t *testing.T, command string) {
		requireSound(t, judge(command))
		// Nothing that follows a first line can take it back, and quoted text does nothing.
		require.False(t, judge("ssh evil.test\n"+command).Allowed)
		if verdict := judge("echo " + shell.Quote(command)); verdict.Rule != Unreadable {
			require.True(t, verdict.Allowed, verdict.Reason)
		}
	})
}
