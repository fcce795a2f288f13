package snapshot

import "golang.org/x/sys/unix"

// openExact opens a folder by a path that has no link in it.
func openExact(path string) (int, error) { return unix.Open(path, folderFlags|unix.O_NOFOLLOW_ANY, 0) }

// flush puts on disk all that was written.
func flush(int) error { return unix.Sync() }
