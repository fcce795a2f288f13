package review

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
)

// git-lfs installs its own hooks whenever it is used, and says nothing if it
// cannot. Without them a push sends pointers and leaves the files behind.

// lfsPrePush is the plainest form that git-lfs takes for its own, and so brings up to date.
const lfsPrePush = "#!/bin/sh\ngit lfs pre-push \"$@\"\n"

// AddLFSHook puts that hook into a protected folder of hooks that has none by its name.
func (w *Watch) AddLFSHook(hooks string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, sealed := w.seals[hooks]; !sealed || w.ended || filepath.Base(hooks) != "hooks" {
		return fmt.Errorf("%.200q is not a protected folder of hooks", hooks)
	}
	path := filepath.Join(hooks, "pre-push")
	err := inFolder("write", path, func(dir int, name string) error {
		return create(dir, name, content{Program, 0o755, []byte(lfsPrePush)})
	})
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err == nil {
		w.note("added git-lfs's own hook, " + w.store.Dirs.Short(path))
	}
	return err
}

// isLFSHook accepts the hooks of any version of git-lfs, which differ in a message.
func isLFSHook(path string, text []byte) bool {
	name := filepath.Base(path)
	check, ok := strings.CutPrefix(strings.TrimSpace(string(text))+"\n", "#!/bin/sh\n")
	check, last := strings.CutSuffix(check, "git lfs "+name+` "$@"`+"\n")
	if !ok || !last || !listed("pre-push post-checkout post-commit post-merge", name) {
		return false
	}
	if check == "" {
		return true
	}
	command, ok := strings.CutPrefix(check, "command -v git-lfs >/dev/null 2>&1 || { ")
	command, last = strings.CutSuffix(command, `"; exit 2; }`+"\n")
	program, message, _ := strings.Cut(command, ` >&2 "`)
	message = strings.NewReplacer(`" "`, "", `\n`, "").Replace(message)
	return ok && last && listed("echo printf", program) && message != "" && !strings.ContainsAny(message, "\"$`\\\n")
}

// harmlessHook passes what git and git-lfs put there, unless it replaces a hook of the user's.
func (s *survey) harmlessHook(path string, before, after []byte) bool {
	return isLFSHook(path, after) && (len(before) == 0 || isLFSHook(path, before)) || len(before) == 0 && s.fromTemplate(path, after)
}
