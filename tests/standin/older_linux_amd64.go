package main

import (
	"golang.org/x/sys/unix"

	"cordon/sbpl"
)

func olderCalls() map[uint32]func(call) bool {
	first, second := operand{cwd, 0}, operand{cwd, 1}
	remove := func(c call) bool { return c.file(sbpl.FileWriteUnlink, first, false) }
	return map[uint32]func(call) bool{
		unix.SYS_OPEN:    func(c call) bool { return c.open(first, c.args[1]) },
		unix.SYS_ACCESS:  func(c call) bool { return c.access(first, c.args[1]) },
		unix.SYS_UNLINK:  remove,
		unix.SYS_RMDIR:   remove,
		unix.SYS_MKDIR:   func(c call) bool { return c.create(first) },
		unix.SYS_SYMLINK: func(c call) bool { return c.create(second) },
		unix.SYS_LINK:    func(c call) bool { return c.file(sbpl.FileLink, first, false) && c.create(second) },
		unix.SYS_RENAME:  func(c call) bool { return c.rename(first, second) },
		unix.SYS_CHMOD:   func(c call) bool { return c.chmod(first, c.args[1]) },
	}
}
