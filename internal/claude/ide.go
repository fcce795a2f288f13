package claude

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"cordon/internal/home"
	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	editorsName = "ide"
	// EditorPort is the variable by which an editor's terminal names its window.
	EditorPort = "CLAUDE_CODE_SSE_PORT"
)

// Window is a running editor window that waits for the client.
type Window struct {
	Port uint16
	Name string
	lock object
}

// Grant is what the link needs.
func (e Window) Grant() policy.Value {
	return policy.Value{Kind: policy.TCP, Host: policy.Host{Name: policy.Localhost}, Port: e.Port}
}

// EditorLocks changes when a window opens or closes.
func (c Client) EditorLocks() string { return filepath.Join(c.config, editorsName) }

// EditorWindows finds the windows that have a project open, and the one in whose terminal this runs.
func (c Client) EditorWindows(root string) (editors []Window) {
	entries, _ := os.ReadDir(c.EditorLocks()) // most have none
	for _, entry := range entries {
		number, isLock := strings.CutSuffix(entry.Name(), ".lock")
		port, err := strconv.ParseUint(number, 10, 16)
		if !isLock || err != nil || port == 0 {
			continue
		}
		data, _ := host.ReadFile(filepath.Join(c.EditorLocks(), entry.Name()), 1<<20)
		lock := parseObject(data)
		// The port of an editor that has died may be anyone's by now.
		if pid := decode[int](lock["pid"]); pid <= 0 || syscall.Kill(pid, 0) != nil {
			continue
		}
		hasProject := root != "" && slices.ContainsFunc(decode[[]string](lock["workspaceFolders"]), func(folder string) bool {
			folder, err := filepath.EvalSymlinks(folder)
			return err == nil && (policy.Within(folder, root) || policy.Within(root, folder))
		})
		if hasProject || number == os.Getenv(EditorPort) {
			// With the id of a process that it cannot see, the client takes the lock for stale.
			delete(lock, "pid")
			editors = append(editors, Window{uint16(port), decode[string](lock["ideName"]), lock})
		}
	}
	return editors
}

// ShowWindows makes the private home hold copies of these editors' locks, and of no others.
func ShowWindows(h home.Home, editors []Window) (err error) {
	dir := filepath.Join(configName, editorsName)
	var stale []string
	if host.StampOf(filepath.Join(h.Dir(), dir)) != "" {
		root, err := os.OpenRoot(h.Dir())
		if err != nil {
			return err
		}
		defer root.Close()
		stale, _ = entries(root, dir) // the launch's own doing, which costs it only the link
	}
	for _, e := range editors {
		name := strconv.Itoa(int(e.Port)) + ".lock"
		stale = slices.DeleteFunc(stale, func(other string) bool { return other == name })
		err = errors.Join(err, h.Write(filepath.Join(dir, name), e.lock.encode()))
	}
	for _, name := range stale {
		_ = h.Remove(filepath.Join(dir, name)) // its port is closed in any case
	}
	return err
}
