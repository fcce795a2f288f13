package lab

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// User is an account in the lab.
type User struct {
	Name string
	ID   int
}

// Without root, only one of the ordinary users can be used at a time.
var (
	Alice = User{"alice", 1001}
	Bob   = User{"bob", 1002}
	Root  = User{"root", 0}
)

// Command returns a command that runs as the user, with only the given environment.
func (u User) Command(dir string, env []string, args ...string) *exec.Cmd {
	// env finds the program on the user's PATH, not on the lab's.
	cmd := exec.Command("/usr/bin/env", args...)
	if filepath.IsAbs(args[0]) {
		cmd = exec.Command(args[0], args[1:]...)
	}
	cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, env, &syscall.SysProcAttr{Setpgid: true}
	if Privileged() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(u.ID), Gid: uint32(u.ID)}
	} else {
		mapSelf(cmd.SysProcAttr, u.ID)
	}
	return cmd
}

// Environment is what a fresh login would have.
func (u User) Environment(home string) []string {
	return []string{"HOME=" + home, "USER=" + u.Name, "PATH=" + Bin + ":" + systemPath, "SHELL=/bin/bash", "TERM=xterm", "LANG=C.UTF-8"}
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
