package toolchain

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/plan"
)

// StoreDir is a project's nth store of additions to the host's caches.
func StoreDir(projectState string, n int) string {
	return filepath.Join(projectState, "caches", strconv.Itoa(n))
}

// OpenStore readies the first store that no other launch of the project is
// using, since two overlays cannot share one, and holds it until release.
func OpenStore(projectState string, p *plan.Plan) (release func(), err error) {
	for n := 0; ; n++ {
		dir := StoreDir(projectState, n)
		lock, err := tryLock(dir)
		if errors.Is(err, unix.EWOULDBLOCK) {
			continue
		} else if err != nil {
			return nil, err
		}
		p.Caches.Store = dir
		for _, c := range p.Caches.List {
			err = errors.Join(err, furnishStore(p, c))
		}
		return func() {
			for _, c := range p.Caches.List {
				_ = clearWork(filepath.Join(dir, c.Name)) // or else the next launch does
			}
			lock.Close()
		}, err
	}
}

func tryLock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(dir+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		lock.Close()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return lock, nil
}

func furnishStore(p *plan.Plan, c plan.Cache) error {
	dir := filepath.Join(p.Caches.Store, c.Name)
	upper := filepath.Join(dir, "upper")
	if _, err := os.Lstat(upper); err == nil {
		return clearWork(dir)
	}
	if err := os.MkdirAll(filepath.Join(dir, "work"), 0o700); err != nil {
		return err
	}
	if name, inHome := strings.CutPrefix(c.Target, p.Home+"/"); inHome && adopt(p.PrivateHome, name, upper) {
		return nil
	}
	return os.Mkdir(upper, 0o755)
}

// adopt keeps what earlier launches downloaded while the host had no such cache.
func adopt(privateHome, name, upper string) bool {
	home, err := os.OpenRoot(privateHome)
	if err != nil {
		return false
	}
	defer home.Close()
	parent, err := home.OpenFile(filepath.Dir(name), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer parent.Close()
	old, err := home.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer old.Close()
	// An empty one may be the mount point of another launch.
	if _, err := old.Readdirnames(1); err != nil || unix.Renameat(int(parent.Fd()), filepath.Base(name), unix.AT_FDCWD, upper) != nil {
		return false
	}
	if info, err := os.Lstat(upper); err == nil && info.IsDir() {
		return true
	}
	_ = os.Remove(upper) // a link that the agent left
	return false
}

// clearWork removes what the kernel keeps beside an overlay. It has no
// permissions, and while it is there, the overlay cannot be mounted again.
func clearWork(dir string) error {
	work := filepath.Join(dir, "work/work")
	if err := os.Chmod(work, 0o700); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	_, _ = os.Chmod(work+"/incompat", 0o700), os.Chmod(work+"/incompat/volatile", 0o700) // RemoveAll reports what matters
	return os.RemoveAll(work)
}

// CloneCaches is how macOS, which has no overlays, reuses downloads: the private
// home gets a copy-on-write clone of each cache, once. Where that cannot be
// made, as on another volume, the project's cache starts empty.
func CloneCaches(projectState string, p *plan.Plan) error {
	home, err := os.OpenRoot(p.PrivateHome)
	if err != nil {
		return err
	}
	defer home.Close()
	for _, c := range p.Caches.List {
		name := strings.TrimPrefix(c.Target, p.Home+"/")
		if _, err := home.Lstat(name); err == nil || home.MkdirAll(filepath.Dir(name), 0o700) != nil {
			continue // the project has its own, or the agent has put something in the way
		}
		if parent, err := home.OpenFile(filepath.Dir(name), os.O_RDONLY|unix.O_DIRECTORY, 0); err == nil {
			cloneInto(projectState, c.Source, parent, filepath.Base(name))
			parent.Close()
		}
		_ = home.Mkdir(name, 0o700)
	}
	return nil
}

func cloneInto(projectState, source string, parent *os.File, name string) {
	temp, err := os.MkdirTemp(projectState, "clone-")
	if err != nil {
		return
	}
	defer os.RemoveAll(temp)
	if cloneTree(source, temp+"/tree") == nil {
		_ = unix.Renameat(unix.AT_FDCWD, temp+"/tree", int(parent.Fd()), name) // another launch may have been first
	}
}
