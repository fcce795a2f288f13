package toolchain

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/voice"
)

// Unlink gives the project its own copy of each installed file that is a hard
// link. pnpm, bun and uv install so, and a write inside would otherwise reach
// their store on the host, and every other project that has the package. A folder
// is walked again only after an install.
func (u *Usage) Unlink(projectState string, writable func(path string) bool) (copied int, err error) {
	for dir, signs := range u.linkedFolders() {
		stamp := func() (all string) {
			for _, sign := range signs {
				all += string(host.StampOf(sign)) + "\n"
			}
			return all
		}
		record := filepath.Join("unlinked", host.Key(dir))
		if last, _ := host.ReadIn(projectState, record, maxSettings); string(last) == stamp() || !writable(dir) {
			continue
		}
		if err := u.unlinkFolder(dir, &copied); err != nil {
			return copied, voice.Advise(fmt.Errorf("cannot part %s from your package store: %w", dir, err), "make room on the disk, or remove that folder and install again inside")
		}
		if err := host.WriteIn(projectState, record, []byte(stamp())); err != nil {
			return copied, err
		}
	}
	return copied, nil
}

// linkedFolders gives each folder of installed packages the paths that change with an install.
func (u *Usage) linkedFolders() map[string][]string {
	folders := map[string][]string{}
	if u.Uses("pnpm", "bun") {
		for _, dir := range u.found["node_modules"] {
			signs := host.Under(dir, "node_modules/.modules.yaml", "bun.lock", "bun.lockb", "node_modules")
			if host.StampOf(signs[0])+host.StampOf(signs[1])+host.StampOf(signs[2]) != "" {
				folders[signs[3]] = signs
			}
		}
	}
	if u.Uses("uv") {
		for _, name := range []string{".venv", "venv"} {
			for _, dir := range u.found[name] {
				lib := filepath.Join(dir, name, "lib")
				versions, _ := os.ReadDir(lib) // without it, this is no environment
				for _, version := range versions {
					folders[filepath.Dir(lib)] = append(folders[filepath.Dir(lib)], filepath.Join(lib, version.Name(), "site-packages"))
				}
			}
		}
	}
	return folders
}

func (u *Usage) unlinkFolder(dir string, copied *int) error {
	project, err := os.OpenRoot(u.Root)
	if err != nil {
		return err
	}
	defer project.Close()
	name, _ := filepath.Rel(u.Root, filepath.Dir(dir))
	parent, err := project.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer parent.Close()
	return unlinkBelow(int(parent.Fd()), filepath.Base(dir), 0, copied)
}

const maxDepth = 200

// unlinkBelow works through descriptors and follows no link, since another
// launch may be changing the folder: a copy can only take its original's place.
func unlinkBelow(parent int, name string, depth int, copied *int) error {
	var st unix.Stat_t
	err := unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	kind := st.Mode & unix.S_IFMT
	if err != nil || kind != unix.S_IFDIR && (kind != unix.S_IFREG || st.Nlink < 2) {
		return unlessGone(name, err)
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EACCES) && int(st.Uid) != os.Geteuid() {
		return nil // another user's, as a container leaves them, and closed to the launch too
	} else if err != nil {
		return unlessGone(name, err)
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if kind == unix.S_IFREG {
		*copied++
		return replaceWithCopy(parent, file, &st)
	}
	if depth == maxDepth {
		return fmt.Errorf("folders nest more than %d deep", maxDepth)
	}
	names, err := file.Readdirnames(-1)
	for i := 0; i < len(names) && err == nil; i++ {
		err = unlinkBelow(fd, names[i], depth+1, copied)
	}
	return err
}

func unlessGone(name string, err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

func replaceWithCopy(parent int, file *os.File, st *unix.Stat_t) error {
	temp := ".cordon-" + rand.Text()
	fd, err := unix.Openat(parent, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	twin := os.NewFile(uintptr(fd), file.Name())
	_, err = io.Copy(twin, file)
	if os.Geteuid() == 0 {
		err = errors.Join(err, twin.Chown(int(st.Uid), int(st.Gid)))
	}
	err = errors.Join(err, twin.Chmod(fs.FileMode(st.Mode).Perm()), twin.Close(),
		unix.UtimesNanoAt(parent, temp, []unix.Timespec{st.Atim, st.Mtim}, unix.AT_SYMLINK_NOFOLLOW))
	if err == nil {
		err = unix.Renameat(parent, temp, parent, file.Name())
	}
	if err != nil {
		_ = unix.Unlinkat(parent, temp, 0)
	}
	return err
}
