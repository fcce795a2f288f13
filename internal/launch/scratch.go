package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/render"
)

// scratchRoot holds a folder for each launch on macOS. It is under /tmp because
// the path of a Unix socket has to be short.
func scratchRoot() string {
	tmp, err := filepath.EvalSymlinks("/tmp")
	if err != nil {
		tmp = "/tmp"
	}
	return filepath.Join(tmp, fmt.Sprint("cordon-", os.Geteuid()))
}

// makeScratch also removes the folders of launches that were killed.
func makeScratch() (string, error) {
	root := scratchRoot()
	_ = os.Mkdir(root, 0o700)
	var st syscall.Stat_t
	if err := syscall.Lstat(root, &st); err != nil || int(st.Uid) != os.Geteuid() || st.Mode&(syscall.S_IFMT|0o077) != syscall.S_IFDIR {
		return "", voice.Advise(fmt.Errorf("%s is not a folder that only you can use", root), "remove it")
	}
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		text, _, _ := strings.Cut(entry.Name(), "-")
		if pid, err := strconv.Atoi(text); err == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = os.RemoveAll(filepath.Join(root, entry.Name()))
		}
	}
	return os.MkdirTemp(root, fmt.Sprint(os.Getpid(), "-"))
}

// furnishMacOS writes what mounts provide on Linux.
func furnishMacOS(p *plan.Plan) error {
	err := errors.Join(os.Mkdir(p.MacOS.Temp(), 0o700), os.Mkdir(filepath.Join(p.MacOS.Scratch, "bin"), 0o700),
		os.Symlink(p.Guard.Program, p.Stub()))
	for _, file := range p.MacOS.Helpers {
		err = errors.Join(err, os.WriteFile(filepath.Join(p.MacOS.Scratch, file.Name), []byte(file.Content), 0o500))
	}
	for _, tool := range p.Tools {
		err = errors.Join(err, os.WriteFile(filepath.Join(p.ToolDir(), tool.Name), []byte(tool.Content), 0o500))
	}
	if err != nil {
		return err
	}
	home, err := os.OpenRoot(p.PrivateHome)
	if err != nil {
		return err
	}
	defer home.Close()
	for _, name := range p.MacOS.Sealed {
		_ = home.MkdirAll(filepath.Dir(name), 0o700) // the profile will not let the launch make it
	}
	// The links are for comfort, so whatever the agent has put in their way stays.
	for _, link := range render.HomeLinks(p) {
		if current, err := home.Readlink(link.Path); current != link.Target {
			if err == nil {
				_ = home.Remove(link.Path)
			}
			_, _ = home.MkdirAll(filepath.Dir(link.Path), 0o700), home.Symlink(link.Target, link.Path)
		}
	}
	return nil
}
