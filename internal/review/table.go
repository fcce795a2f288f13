package review

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"cordon/internal/claude"
	"cordon/internal/gitconfig"
)

// place is a path that the host would run unasked, and how to treat it.
type place struct {
	name string
	why  string
	// folder: every file in it counts.
	folder bool
	// atExit: nothing runs it by merely being open, so the agent can work on it until the launch ends.
	atExit bool
	// inGit: it lies in git's own folder, where nothing is ever committed.
	inGit bool
	// config: it is git's configuration, of which each key is judged alone.
	config bool
	// passage: it leads to other places, so only the links on the way count.
	passage bool
	// harmless lets a change to a regular file pass.
	harmless func(s *survey, path string, before, after []byte) bool
	// defused is what stands in for a held file whose earlier version would do harm.
	defused func(before, after []byte) []byte

	// anchor is the folder below which a rename could have brought it here.
	anchor string
}

const (
	whyHook     = "git runs it as a hook"
	whyConfig   = "git's configuration can name programs"
	whyRedirect = "it tells git where to find its configuration and hooks"
	whyEditor   = "an editor can run what it names"
	whyAgent    = "a coding agent runs what it names when it starts"
)

// workTreePlaces are relative to a project, or to a folder in it.
func workTreePlaces() []place {
	places := []place{
		{name: ".envrc", why: "direnv runs it", atExit: true, harmless: (*survey).direnvAllows},
		{name: ".vscode/settings.json", why: whyEditor, harmless: onlyKeys("editor.", "files.", "search.", "explorer.", "workbench.", "cSpell.words")},
	}
	for _, row := range [...][2]string{
		{".vscode/tasks.json .vscode/mcp.json .zed/settings.json .zed/tasks.json .idea/watcherTasks.xml .idea/startup.xml", whyEditor},
		{".cursor/mcp.json .cursor/hooks.json .gemini/settings.json .codex/config.toml", whyAgent},
		{"mise.toml .mise.toml mise.local.toml .mise.local.toml", "mise runs it when you enter the folder"},
	} {
		for name := range strings.FieldsSeq(row[0]) {
			places = append(places, place{name: name, why: row[1]})
		}
	}
	files, folders := claude.ProjectCode()
	for _, name := range files {
		places = append(places, place{name: name, why: "an unconfined client runs what it names", harmless: onlyKeys(claude.InertSettings()...)})
	}
	for _, name := range folders {
		places = append(places, place{name: name, why: "an unconfined client can run commands in it", folder: true, atExit: true})
	}
	return places
}

// gitPlaces are relative to a git folder. Its config and commondir lead on to
// more, and so are in the survey itself.
func gitPlaces() []place {
	const whyRemote = "git takes a remote's address from it"
	const whyRebase = "git runs it when a rebase continues"
	return []place{
		{name: "hooks", why: whyHook, folder: true, harmless: (*survey).harmlessHook},
		{name: "remotes", why: whyRemote, folder: true},
		{name: "branches", why: whyRemote, folder: true},
		{name: "objects/info/alternates", why: "it lets git read another repository"},
		{name: "rebase-merge/git-rebase-todo", why: whyRebase, atExit: true, harmless: noNewExecLines, defused: withoutNewExecLines},
		{name: "rebase-merge/strategy", why: whyRebase, atExit: true, harmless: plainStrategy},
	}
}

// hookNames are all that git itself runs from a folder of hooks.
const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit
	pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update reference-transaction
	push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman post-index-change`

// inert reports whether no tool runs a file by this name, in a folder that counts.
func inert(name string) bool {
	return strings.HasSuffix(name, ".sample") || strings.HasSuffix(name, asideSuffix) || name == ".DS_Store"
}

// bulky folders hold other people's packages, or what was built.
func bulky(name string) bool {
	return slices.Contains([]string{".git", "node_modules", ".venv", "venv", "__pycache__", "target", ".cache"}, name)
}

// onlyKeys passes a change to a JSON object that touches only some keys. One that ends in a dot is a prefix.
func onlyKeys(keys ...string) func(*survey, string, []byte, []byte) bool {
	rest := func(data []byte) (members map[string]any, ok bool) {
		members = map[string]any{}
		if data, ok = withoutComments(data); !ok || len(strings.TrimSpace(string(data))) > 0 && json.Unmarshal(data, &members) != nil {
			return nil, false
		}
		for name := range members {
			if slices.ContainsFunc(keys, func(key string) bool { return name == key || key[len(key)-1] == '.' && strings.HasPrefix(name, key) }) {
				delete(members, name)
			}
		}
		return members, true
	}
	return func(_ *survey, _ string, before, after []byte) bool {
		old, okBefore := rest(before)
		now, okAfter := rest(after)
		// With a comment in it, a file that its owner reads strictly goes from live to dead, or back.
		return okBefore && okAfter && reflect.DeepEqual(old, now) && (len(now) == 0 || json.Valid(before) == json.Valid(after))
	}
}

// withoutComments makes JSON of what editors accept: a byte order mark, comments
// and final commas. It is false where they disagree on the end of a line.
func withoutComments(data []byte) (out []byte, ok bool) {
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
	if strings.ContainsAny(text, "\r\u2028\u2029") {
		return nil, false
	}
	comma := -1 // the last one, while only blanks have followed it
	for quoted := false; text != ""; {
		c, size := text[0], 1
		switch {
		case quoted && c == '\\':
			size = min(2, len(text))
		case quoted || c == '"':
			quoted, comma = quoted != (c == '"'), -1
		case strings.HasPrefix(text, "//"):
			_, text, _ = strings.Cut(text, "\n")
			out = append(out, ' ')
			continue
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text[2:], "*/")
			out = append(out, ' ')
			continue
		case c == ',':
			comma = len(out)
		case !gitconfig.IsSpace(c):
			if comma >= 0 && (c == '}' || c == ']') {
				out[comma] = ' '
			}
			comma = -1
		}
		out, text = append(out, text[:size]...), text[size:]
	}
	return out, true
}

func noNewExecLines(_ *survey, _ string, before, after []byte) bool {
	return len(withoutNewExecLines(before, after)) == len(after)
}

func withoutNewExecLines(before, after []byte) (kept []byte) {
	own := map[string]bool{}
	for line := range strings.Lines(string(before)) {
		own[line] = true
	}
	for line := range strings.Lines(string(after)) {
		if words := strings.Fields(line); len(words) == 0 || words[0] != "exec" && words[0] != "x" || own[line] {
			kept = append(kept, line...)
		}
	}
	return kept
}

func plainStrategy(_ *survey, _ string, _, after []byte) bool {
	return listed("ort recursive resolve octopus ours subtree", strings.TrimSpace(string(after)))
}

// ownCommonDir passes what git writes for a linked worktree.
func ownCommonDir(_ *survey, path string, _, after []byte) bool {
	return ofWorktree(filepath.Dir(path)) && string(after) == worktreeCommonDir
}

const worktreeCommonDir = "../..\n"

func ofWorktree(gitDir string) bool { return filepath.Base(filepath.Dir(gitDir)) == "worktrees" }
