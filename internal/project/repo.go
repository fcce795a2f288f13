package project

import (
	"fmt"
	"os"
	"syscall"

	"cordon/internal/gitrepo"
)

// Repo opens the repository whose work tree is dir, or returns nil.
func Repo(dir string) *gitrepo.Repo { return gitrepo.Open(disk{}, dir+"/.git", dir) }

type disk struct{}

func (disk) Open(path string) (*os.File, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() && !info.IsDir() {
		return nil, fmt.Errorf("%s is no file or folder", path)
	}
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
}
