package secrets

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/gitrepo"
	"cordon/internal/host"
	"cordon/internal/kernel"
	"cordon/internal/policy"
	"cordon/internal/project"
)

// search is one pass over a project, which redoes only what has changed.
type search struct {
	Project
	root       int
	read       host.Stamp // of the record
	last, next record
	changed    bool
	entries    int
	repos      map[string]*repository
}

func (s *search) stat(name string) (st unix.Stat_t, kind uint32) {
	if unix.Fstatat(s.root, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return st, 0
	}
	return st, uint32(st.Mode) & unix.S_IFMT //nolint:unconvert // narrower on macOS
}

func (s *search) walk(bound Bound) {
	queue := append(make([]string, 0, nearFolders), ".")
	for i := 0; i < len(queue) && s.entries < bound.Entries; i++ {
		name := queue[i]
		st, kind := s.stat(name)
		if kind != unix.S_IFDIR {
			continue
		}
		f, known := s.last.folders[name]
		if stamp := kernel.Stamp(&st); !known || f.stamp != stamp || i >= nearFolders || bound.Folders > nearFolders {
			var whole bool
			// A second change within the clock's tick would leave the same stamp.
			if f, whole = s.list(name); whole && time.Since(time.Unix(st.Ctim.Unix())) > 20*time.Millisecond {
				f.stamp = stamp
			}
			s.changed = s.changed || i < nearFolders && f.stamp != s.last.folders[name].stamp
		}
		for _, child := range f.children[:min(len(f.children), bound.Folders-len(queue))] {
			queue = append(queue, path.Join(name, child))
		}
		for _, file := range f.suspects {
			s.judge(path.Join(name, file))
		}
		if i < nearFolders {
			f.children = f.children[:min(len(f.children), nearFolders)]
			s.next.folders[name] = f
		}
	}
}

func (s *search) list(name string) (f folder, whole bool) {
	dir, err := s.openFolder(name)
	if err != nil {
		return f, false
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(Far().Entries)
	s.entries += len(entries)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.IsDir() && !foreign(name):
			f.children = append(f.children, name)
		case !entry.IsDir() && suspect(name) != harmless:
			f.suspects = append(f.suspects, name)
		}
	}
	slices.Sort(f.children)
	return f, true
}

func (s *search) openFolder(name string) (*os.File, error) {
	fd, err := unix.Openat(s.root, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), filepath.Join(s.Root, name)), nil
}

// judge decides about a suspect or, if it is a link within the project, about where it leads.
func (s *search) judge(name string) {
	suspicion := suspect(path.Base(name))
	st, kind := s.stat(name)
	if kind == unix.S_IFLNK {
		target, err := filepath.EvalSymlinks(filepath.Join(s.Root, name))
		if name, _ = filepath.Rel(s.Root, target); err != nil || !policy.Within(target, s.Root) || strings.HasPrefix(name, ".git/") {
			return
		}
		st, kind = s.stat(name)
	}
	if _, done := s.next.verdicts[name]; done || kind != unix.S_IFREG {
		return
	}
	repo := s.repository(path.Dir(name))
	v := verdict{stamp: kernel.Stamp(&st) + string(repo.index)}
	if s.last.verdicts[name] != v && (suspicion == secret || s.holdsKey(name)) && !repo.tracks(filepath.Join(s.Root, name)) {
		s.hide(name)
	} else {
		s.next.verdicts[name] = v
	}
}

func (s *search) hide(name string) {
	st, _ := s.stat(path.Dir(name))
	s.next.verdicts[name] = verdict{folder: max(st.Ino, 1)}
}

func (s *search) holdsKey(name string) bool {
	data, _ := host.ReadIn(s.Root, name, 1<<20) // no key is larger
	text := string(data)
	// Rails keeps its master key as bare hex.
	bareHex := len(text) >= 32 && len(text) <= 130 && strings.Trim(text, "0123456789abcdef\r\n") == ""
	return bareHex || strings.Contains(text, "PRIVATE KEY-----") || strings.Contains(text, "PRIVATE KEY BLOCK-----") || strings.HasPrefix(text, "PuTTY-User-Key-File")
}

// repository is the one around a folder: the project's, or one nested in it.
type repository struct {
	*gitrepo.Repo // nil for none
	index         host.Stamp
}

func (r *repository) tracks(file string) bool {
	return r.Repo != nil && r.Tracks(strings.TrimPrefix(file, r.Work+"/"))
}

func (s *search) repository(dir string) *repository {
	r := s.repos[dir]
	if r != nil {
		return r
	}
	r = &repository{}
	if _, kind := s.stat(dir + "/.git"); kind != 0 {
		work := filepath.Join(s.Root, dir)
		if r.Repo = project.Repo(work); r.Repo != nil {
			r.index = host.StampOf(r.Git + "/index")
		}
	} else if dir != "." {
		r = s.repository(path.Dir(dir))
	}
	if s.repos == nil {
		s.repos = map[string]*repository{}
	}
	s.repos[dir] = r
	return r
}
