package lab

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Command returns a command that runs as the user, with only the given environment.
func (u User) Command(dir string, env []string, args ...string) *exec.Cmd {
	cmd := command(dir, env, args)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if Privileged() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(u.ID), Gid: uint32(u.ID)}
	} else {
		mapSelf(cmd.SysProcAttr, u.ID)
	}
	return cmd
}

// Own gives the user a tree.
func (u User) Own(root string) error {
	if !Privileged() {
		return nil
	}
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = os.Lchown(path, u.ID, u.ID)
		}
		return err
	})
}
