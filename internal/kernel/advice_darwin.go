package kernel

import "golang.org/x/sys/unix"

// FilesystemOf names the kind of filesystem that holds a path, as mount(8) does.
func FilesystemOf(path string) string {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil {
		return "an unknown filesystem"
	}
	return unix.ByteSliceToString(fs.Fstypename[:])
}
