package toolchain

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/voice"
)

// Unlink gives the project its own copy of each installed file that is a hard
// link. pnpm, bun and uv install so, and a write inside would otherwise reach
// their store on the host, and every other project that has the package. A folder
// is walked again only after an install.
func (u *Usage) Unlink(ctx context.Context, projectState string, writable func(path string) bool) (copied int, err error) {
	const maxWalks = 3 // the copies change a folder's stamp too
	walk := &unlinker{ctx: ctx}
	for dir, signs := range u.linkedFolders() {
		stamp := func() (all string) {
			for _, sign := range signs {
				all += string(host.StampOf(sign)) + "\n"
			}
			return all
		}
		record := filepath.Join("unlinked", host.Key(dir))
		last, _ := host.ReadIn(projectState, record, maxSettings) // none at first
		// The stamp is taken first, so that an install which ends during a walk is not missed.
		for walks, now := 0, stamp(); walks < maxWalks && string(last) != now && writable(dir); walks, now = walks+1, stamp() {
			if err := walk.folder(u.Root, dir); err != nil {
				return walk.copied, voice.Advise(fmt.Errorf("cannot part %s from your package store: %w", dir, err), "make room on the disk, or remove that folder and install again inside")
			}
			last = []byte(now)
			if err := host.WriteIn(projectState, record, last); err != nil {
				return walk.copied, err
			}
		}
	}
	return walk.copied, nil
}

// InstallsByLinks reports whether the project may use one of those tools.
func (u *Usage) InstallsByLinks() bool { return u.Uses("pnpm", "bun", "uv") }

// holding returns the folders that held any of some names when the project was looked at.
func (u *Usage) holding(names ...string) (dirs []string) {
	for _, name := range names {
		dirs = append(dirs, u.found[name]...)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// linkedFolders gives each folder of installed packages the paths that change with an install.
func (u *Usage) linkedFolders() map[string][]string {
	folders := map[string][]string{}
	if u.Uses("pnpm", "bun") {
		for _, dir := range u.holding("node_modules", "package.json") {
			signs := host.Under(dir, "node_modules/.modules.yaml", "bun.lock", "bun.lockb", "node_modules")
			if host.StampOf(signs[3]) != "" && host.StampOf(signs[0])+host.StampOf(signs[1])+host.StampOf(signs[2]) != "" {
				folders[signs[3]] = signs
			}
		}
	}
	if u.Uses("uv") {
		for _, dir := range u.holding(".venv", "venv", "pyproject.toml", "requirements.txt") {
			for _, lib := range host.Under(dir, ".venv/lib", "venv/lib") {
				versions, _ := os.ReadDir(lib) // without it, this is no environment
				for _, version := range versions {
					folders[filepath.Dir(lib)] = append(folders[filepath.Dir(lib)], filepath.Join(lib, version.Name(), "site-packages"))
				}
			}
		}
	}
	return folders
}

type unlinker struct {
	ctx    context.Context
	copied int
}

func (w *unlinker) folder(root, dir string) error {
	project, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer project.Close()
	name, _ := filepath.Rel(root, filepath.Dir(dir))
	parent, err := project.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return unlessGone(name, err)
	}
	defer parent.Close()
	return w.below(int(parent.Fd()), filepath.Base(dir), 0)
}

const maxDepth = 200

// below works through descriptors and follows no link, since another
// launch may be changing the folder: a copy can only take its original's place.
func (w *unlinker) below(parent int, name string, depth int) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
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
		w.copied++
		return unlessGone(name, replaceWithCopy(parent, file, &st))
	}
	if depth == maxDepth {
		return fmt.Errorf("folders nest more than %d deep", maxDepth)
	}
	names, err := file.Readdirnames(-1)
	err = unlessGone(name, err)
	for i := 0; i < len(names) && err == nil; i++ {
		err = w.below(fd, names[i], depth+1)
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
		return err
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
