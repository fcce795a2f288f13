package snapshot

import "golang.org/x/sys/unix"

// openExact opens a folder by a path that has no link in it.
func openExact(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: folderFlags, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// flush puts on disk all that was written to a folder's file system.
func flush(fd int) error { return unix.Syncfs(fd) }
