package secrets

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/voice"
)

// A hidden file is a mount point, which cannot be renamed. Its folder can, and
// keeps its inode, so that is what is followed.

// follow carries the hidden files over, wherever their folders now are.
func (s *search) follow() error {
	lost := map[uint64][]string{}
	for name, v := range s.last.verdicts {
		if !v.hidden() {
			continue
		}
		dir := path.Dir(name)
		folder, _ := s.stat(dir)
		if dir != "." && (max(folder.Ino, 1) != v.folder || !s.direct(dir)) {
			lost[v.folder] = append(lost[v.folder], name)
		} else if err := s.keep(name); err != nil {
			return err
		}
	}
	var blind error
	if err := s.seek(".", lost, &blind); err != nil || len(lost) == 0 {
		return err
	}
	return blind
}

// direct reports whether no link lies on the way to a folder.
func (s *search) direct(dir string) bool {
	resolved, _ := filepath.EvalSymlinks(filepath.Join(s.Root, dir))
	return resolved == filepath.Join(s.Root, dir)
}

func (s *search) keep(name string) error {
	var st unix.Stat_t
	switch err := unix.Fstatat(s.root, name, &st, unix.AT_SYMLINK_NOFOLLOW); {
	case err == nil && st.Mode&unix.S_IFMT == unix.S_IFREG:
		s.hide(name)
	case err != nil && !errors.Is(err, unix.ENOENT):
		return s.cannotTell(path.Dir(name), err)
	}
	return nil
}

// seek has no bound, since an agent chooses where a folder goes. It runs only
// when one that held a hidden file has been moved or removed.
func (s *search) seek(name string, lost map[uint64][]string, blind *error) error {
	if len(lost) == 0 {
		return nil
	}
	st, _ := s.stat(name)
	for _, from := range lost[st.Ino] {
		if err := s.moved(from, path.Join(name, path.Base(from))); err != nil {
			return err
		}
	}
	delete(lost, st.Ino)
	dir, err := s.openFolder(name)
	var entries []os.DirEntry
	if err == nil {
		entries, err = dir.ReadDir(-1)
		dir.Close()
	}
	// Nothing can have been moved into a folder that another user keeps closed.
	if foreign := errors.Is(err, unix.EACCES) && st.Ino != 0 && int(st.Uid) != os.Geteuid(); err != nil && !foreign {
		*blind = s.cannotTell(name, err)
	}
	for _, entry := range entries {
		if entry.IsDir() {
			if err := s.seek(path.Join(name, entry.Name()), lost, blind); err != nil {
				return err
			}
		}
	}
	return nil
}

// moved does not let a file be carried to a place that was opened for another.
func (s *search) moved(from, to string) error {
	if _, kind := s.stat(to); kind == unix.S_IFREG && s.Granted(filepath.Join(s.Root, to)) && !s.Granted(filepath.Join(s.Root, from)) {
		return voice.Advise(fmt.Errorf("the hidden file %s has been moved to %s, which a grant opens", from, to), "move its folder back, or revoke that grant and allow it again")
	}
	return s.keep(to)
}

func (s *search) cannotTell(dir string, err error) error {
	dir = filepath.Join(s.Root, dir)
	if errors.Is(err, unix.EACCES) {
		return voice.Advise(fmt.Errorf("a hidden file may lie in %s, which cannot be searched", dir), "chmod u+rx "+voice.Word(filepath.Dir(dir))+" "+voice.Word(dir))
	}
	return voice.Advise(fmt.Errorf("a hidden file may lie in %.200s: %w", dir, err), "move that folder nearer to the top of the project, or out of it")
}
