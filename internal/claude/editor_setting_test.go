package claude

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const editorShim = `/it's "here"/cordon/shims/claude`

var editorSamples = []string{
	"{}", "{\n}\n", `{"a":1}`, "\uFEFF{\r\n\t\"a\": [1, 2,],\r\n}\r\n",
	"// top {\n{ // first\n  \"url\": \"http://x/*y*/\\\"\", /* , } */\n  // \"" + wrapperKey + "\": \"off\",\n  \"b\": {\"" + wrapperKey + "\": \"nested\",}, // last\n}",
	"{\n  // nothing yet\n}\n",
}

func parsedForEditor(t *testing.T, text string) editorSettings {
	t.Helper()
	settings, err := parseEditorSettings(text)
	require.NoError(t, err, text)
	return settings
}

func TestUnsettingTheWrapperRestoresEveryByte(t *testing.T) {
	for _, text := range editorSamples {
		require.Empty(t, parsedForEditor(t, text).wrapper())
		with := parsedForEditor(t, parsedForEditor(t, text).with(editorShim))
		require.Equal(t, editorShim, with.wrapper())
		require.Equal(t, strings.Contains(text, "\r"), strings.Count(with.text, "\r\n") == strings.Count(with.text, "\n"))
		require.Equal(t, text, with.without())
	}
}

func TestUnsettingAWrapperThatHasBeenMoved(t *testing.T) {
	for text, wanted := range map[string]string{
		"{\n  \"a\": 1, // one\n  KEY\n}":             "{\n  \"a\": 1 // one\n}",
		"{\n  \"a\": 1,\n  KEY,\n  \"b\": 2,\n}":      "{\n  \"a\": 1,\n  \"b\": 2,\n}",
		"{ // note\n KEY, \"b\": 2}":                  "{ // note\n  \"b\": 2}",
		"{\"a\": 1, // note\n KEY}":                   "{\"a\": 1 // note\n }",
		"{\n  KEY /* mine */ ,\n  \"b\": 2 // two\n}": "{ /* mine */ \n  \"b\": 2 // two\n}",
	} {
		require.Equal(t, wanted, parsedForEditor(t, strings.Replace(text, "KEY", `"`+wrapperKey+`": "x"`, 1)).without())
	}
}

func TestEditorSettingsThatCannotBeEdited(t *testing.T) {
	for _, text := range []string{"{", "[]", "{,}", `{"a":1 "b":2}`, "{} /* open", `{"a":"\`} {
		_, err := parseEditorSettings(text)
		require.Error(t, err, text)
	}
}

func FuzzEditorSettings(f *testing.F) {
	for _, text := range append(editorSamples, "// only a note", `{"a":1,"`+wrapperKey+`":null}`) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		before, err := parseEditorSettings(text)
		if err != nil {
			return
		}
		with := parsedForEditor(t, before.with(editorShim))
		require.Equal(t, editorShim, with.wrapper())
		after := parsedForEditor(t, with.without())
		if _, i := before.strict.find(wrapperKey); i < 0 && strings.Contains(string(before.strict), "{") {
			require.Equal(t, text, after.text)
		}
	})
}

func TestWhatAnEditorPutsBeforeTheArguments(t *testing.T) {
	const resources = "/home/a/.cursor/extensions/anthropic.claude-code-2.1.22-linux-x64/resources"
	for line, wanted := range map[string][2]string{
		resources + "/native-binary/claude plugin list": {"plugin list", resources + "/native-binary/claude"},
		"node " + resources + "/claude-code/cli.js -p":  {"-p"},
		resources + "/claude-code/cli.js -p":            {"-p"},
		"-p " + resources + "/claude-code/cli.js":       {"-p " + resources + "/claude-code/cli.js"},
		"/home/a/bin/claude":                            {"/home/a/bin/claude"},
		"/compact":                                      {"/compact"},
		"":                                              {},
	} {
		args, bundled := FromEditor(strings.Fields(Name + " " + line))
		require.Equal(t, wanted, [2]string{strings.Join(args[1:], " "), bundled})
	}
}
