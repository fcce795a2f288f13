package toolchain

import "golang.org/x/sys/unix"

func cloneTree(from, to string) error { return unix.Clonefile(from, to, unix.CLONE_NOFOLLOW) }
