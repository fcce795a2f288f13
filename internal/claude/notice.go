package claude

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/voice"
)

// A settings file that cordon had to make, without its hooks. No one else ends a file so.
const madeByCordon = "{}\n\n"

// Notice is the pair of hooks, in the user's own settings, that tells when the
// client has been started around the shim.
type Notice struct {
	Path    string // the settings file
	command string
	dirs    host.Dirs
}

// Notice returns the hooks that run an installed cordon.
func (c Client) Notice(program string) Notice {
	return Notice{filepath.Join(c.config, settingsName), voice.Word(program) + noticeArgs, c.dirs}
}

// splitMark sets a byte-order mark aside, and reports whether the rest is a JSON object.
func splitMark(text string) (mark string, doc container, ok bool) {
	rest := strings.TrimPrefix(text, "\uFEFF")
	return text[:len(text)-len(rest)], container(rest), strings.HasPrefix(strings.TrimLeft(rest, blanks), "{") && json.Valid([]byte(rest))
}

// noticeCommand returns the command of an entry that is one of cordon's notices, or "".
func noticeCommand(entry container) string {
	var group struct {
		Matcher string
		Hooks   []struct{ Command string }
	}
	if json.Unmarshal([]byte(entry), &group) != nil || len(group.Hooks) != 1 || group.Matcher != "" {
		return ""
	}
	program, ok := strings.CutSuffix(group.Hooks[0].Command, noticeArgs)
	if !ok || !strings.HasSuffix(strings.TrimSuffix(program, "'"), "/cordon") {
		return ""
	}
	return group.Hooks[0].Command
}

// withoutNotice also removes the lists that only the notice had filled.
func withoutNotice(text string) string {
	mark, doc, ok := splitMark(text)
	if !ok || !strings.Contains(text, noticeArgs) {
		return text
	}
	orNothing := func(c container) container {
		if len(c.items()) == 0 {
			return ""
		}
		return c
	}
	for _, hook := range slices.Backward(noticeHooks[:]) {
		hooks, _ := doc.find("hooks")
		list, _ := hooks.find(hook.event)
		for i, it := range slices.Backward(list.items()) {
			if list[0] == '[' && noticeCommand(list[it.start:it.end]) != "" {
				list = list.remove(i)
				doc = doc.set("hooks", orNothing(hooks.set(hook.event, orNothing(list))))
			}
		}
	}
	return mark + string(doc)
}

// holds reports whether a settings text has both hooks, however the client has since laid it out.
func (n Notice) holds(doc container) bool {
	hooks, _ := doc.find("hooks")
	for _, hook := range noticeHooks {
		list, _ := hooks.find(hook.event)
		if !slices.ContainsFunc(list.items(), func(it item) bool { return noticeCommand(list[it.start:it.end]) == n.command }) {
			return false
		}
	}
	return true
}

func (n Notice) with(text string) (string, error) {
	if strings.Trim(text, blanks) == "" {
		text = madeByCordon
	}
	_, doc, ok := splitMark(text)
	if !ok {
		return "", errors.New("it is not a JSON object")
	}
	if n.holds(doc) {
		return text, nil
	}
	mark, doc, _ := splitMark(withoutNotice(text))
	for _, hook := range noticeHooks {
		hooks, _ := doc.find("hooks")
		list, _ := hooks.find(hook.event)
		if hooks, list = cmp.Or(hooks, "{}"), cmp.Or(list, "[]"); hooks[0] != '{' || list[0] != '[' {
			return "", errors.New("its hooks are not lists by event")
		}
		doc = doc.set("hooks", hooks.set(hook.event, list.add(hook.entry(n.command))))
	}
	return mark + string(doc), nil
}

func (n Notice) read() (string, error) {
	data, err := host.ReadFile(n.Path, maxSettings)
	if host.Absent(err) {
		return "", nil
	}
	return string(data), err
}

// Check reports why a client started around the shim would go unnoticed.
func (n Notice) Check() error {
	text, err := n.read()
	wanted := text
	if err == nil {
		wanted, err = n.with(text)
	}
	switch _, doc, _ := splitMark(text); {
	case err != nil:
		return voice.Advise(fmt.Errorf("%s: %w", n.Path, err), "correct that file, then run: cordon verify --fix")
	case wanted != text:
		return fmt.Errorf("the hook that notices an unconfined client is missing from %s", n.Path)
	case string(parseObject([]byte(doc))["disableAllHooks"]) == "true":
		return voice.Advise(fmt.Errorf("%s turns all hooks off, so an unconfined client would go unnoticed", n.Path), "remove disableAllHooks from it")
	}
	return nil
}

// Register adds the hooks if they are missing, and reports whether they were.
func (n Notice) Register() (bool, error) { return n.edit(n.with) }

// Remove takes out exactly what Register put in.
func (n Notice) Remove() (bool, error) {
	return n.edit(func(text string) (string, error) { return withoutNotice(text), nil })
}

func (n Notice) edit(change func(string) (string, error)) (changed bool, err error) {
	defer func() {
		if err != nil {
			err = voice.Advise(fmt.Errorf("cannot change the hooks in %s: %w", n.Path, err), "correct that file or make it writable, then try again")
		}
	}()
	unlock, err := host.Lock(n.dirs.State)
	if err != nil {
		return false, err
	}
	defer unlock()
	text, err := n.read()
	if err != nil {
		return false, err
	}
	wanted, err := change(text)
	if err != nil || wanted == text {
		return false, err
	}
	if info, statErr := os.Lstat(n.Path); wanted == madeByCordon && statErr == nil && info.Mode().IsRegular() {
		defer os.Remove(filepath.Dir(n.Path)) // if that leaves it empty
		wanted, err = "", os.Remove(n.Path)
	} else {
		err = host.WriteFile(n.Path, []byte(wanted), 0o600)
	}
	if saved, _ := n.read(); err == nil && saved != wanted {
		err = errors.New("it does not read back as it was written")
	}
	return true, err
}

// Unconfined is what the notice's hook learns from its payload.
type Unconfined struct {
	Starting bool // the session is starting, and no tool is being called
	Bypass   bool // the client asks the user nothing
}

// ParseUnconfined reads a hook's payload.
func ParseUnconfined(payload []byte) (Unconfined, error) {
	var event struct {
		Name string `json:"hook_event_name"`
		Mode string `json:"permission_mode"`
	}
	if err := json.Unmarshal(payload, &event); err != nil || event.Name == "" {
		return Unconfined{}, errors.New("the payload is not a hook's JSON object")
	}
	return Unconfined{event.Name == sessionStart, event.Mode == "bypassPermissions"}, nil
}

// Warning is a hook's output that the client shows to the user.
func Warning(text string) string {
	quoted, _ := json.Marshal(text)
	return `{"systemMessage":` + string(quoted) + `}`
}
