package claude

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"cordon/internal/host"
	"cordon/internal/voice"
)

// managedDir holds the settings that no user can change or turn off.
func managedDir(goos string) string {
	if goos == "darwin" {
		return "/Library/Application Support/ClaudeCode"
	}
	return "/etc/claude-code"
}

// ManagedNoticePath is a drop-in of cordon's own, so the administrator's files stay
// as they are. Inside a launch on Linux the guard's has this name, and so hides it.
func ManagedNoticePath(goos string) string {
	return filepath.Join(managedDir(goos), "managed-settings.d/zzz-cordon.json")
}

// sharedCommand does nothing once the program is gone: root, who removes it,
// does not edit each user's settings.
func sharedCommand(program string) string {
	return "[ ! -x " + voice.Word(program) + " ] || " + voice.Word(program) + noticeArgs
}

// SharedNotice is Notice for a cordon that all users share. Its hooks are the same
// as the managed ones, so the client runs them once.
func (c Client) SharedNotice(program string) Notice {
	n := c.Notice(program)
	n.command = sharedCommand(program)
	return n
}

// ManagedNotice returns the text of that drop-in.
func ManagedNotice(program, comment string) []byte {
	quoted, _ := json.Marshal(comment) // a string always encodes
	text, _ := Notice{command: sharedCommand(program)}.with(`{"$comment":` + string(quoted) + "}\n")
	var laidOut bytes.Buffer
	_ = json.Indent(&laidOut, []byte(text), "", "  ") // it is valid
	return laidOut.Bytes()
}

// CheckManagedHooks reports the file, if there is one, that turns the managed hooks off too.
func CheckManagedHooks(goos string) (err error) {
	dir := managedDir(goos)
	// They are read in this order, and the last one wins.
	for _, path := range append(host.Under(dir, "managed-settings.json"), glob(dir, "managed-settings.d/[^.]*.json")...) {
		data, _ := host.ReadFile(path, maxSettings) // the client reports one that it cannot read
		switch strings.TrimSpace(string(parseObject(data)["disableAllHooks"])) {
		case "true":
			err = voice.Advise(fmt.Errorf("%s turns all hooks off, so an unconfined client would go unnoticed", path), "use allowManagedHooksOnly there, in place of disableAllHooks")
		case "false":
			err = nil
		}
	}
	return err
}
