package claude

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var notice = Client{}.Notice("/it's here/bin/cordon")

const ownHook = `{"matcher": "Bash", "hooks": [{"type": "command", "command": "mine"}]}`

var settingsSamples = []string{
	"{}", "{\n}\n", `{"z":1,"a":[1.0, 2]}`, "\uFEFF{\r\n\t\"model\" : \"m\"\r\n}",
	"{\n  \"hooks\": {\n    \"PreToolUse\": [\n      " + ownHook + "\n    ]\n  },\n  \"a\": \"\\u00e9\"\n}\n",
	`{"hooks":{"Stop":[]}}`,
}

func TestRemovingTheNoticeRestoresEveryByte(t *testing.T) {
	for _, text := range settingsSamples {
		with, err := notice.with(text)
		require.NoError(t, err)
		require.Equal(t, 2, strings.Count(with, noticeArgs))
		again, _ := notice.with(with)
		require.Equal(t, with, again)
		require.Equal(t, text, withoutNotice(with))
	}
}

func TestNoticeSurvivesTheClientsOwnSaving(t *testing.T) {
	with, _ := notice.with("{}")
	var saved bytes.Buffer
	require.NoError(t, json.Indent(&saved, []byte(strings.Replace(with, `}]}]}`, `}]},`+ownHook+`]}`, 1)), "", "  "))
	again, _ := notice.with(saved.String())
	require.Equal(t, saved.String(), again)
	require.JSONEq(t, `{"hooks":{"PreToolUse":[`+ownHook+`]}}`, withoutNotice(saved.String()))

	moved, _ := Client{}.Notice("/elsewhere/cordon").with(saved.String())
	require.Equal(t, 2, strings.Count(moved, "/elsewhere/cordon"))
	require.NotContains(t, moved, "here/bin")
}

func TestSettingsThatCannotBeEdited(t *testing.T) {
	for _, text := range []string{"{", "[]", "// note\n{}", `{"hooks":[]}`, `{"hooks":{"PreToolUse":{}}}`} {
		_, err := notice.with(text)
		require.Error(t, err, text)
	}
}

func FuzzNotice(f *testing.F) {
	for _, text := range settingsSamples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		with, err := notice.with(text)
		if withoutNotice(text); err != nil {
			return
		}
		_, doc, ok := splitMark(with)
		require.True(t, ok && notice.holds(doc), with)
		_, _, ok = splitMark(withoutNotice(with))
		require.True(t, ok)
		if !strings.Contains(text, "hooks") && !strings.Contains(text, `\u`) && strings.Trim(text, blanks) != "" {
			require.Equal(t, text, withoutNotice(with))
		}
	})
}
