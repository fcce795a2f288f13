package review

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/gitrepo"
	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	settleTime = 300 * time.Millisecond // a younger file may be half written
	maxNewData = 64 << 20               // of new files in one survey; further ones are moved aside unread
)

func (s *survey) read(path string) content {
	c, ok := s.contents[path]
	if !ok {
		if _, recorded := s.bases[path]; recorded || s.phase == opening || s.bytes < maxNewData || s.stat(path).isLink() {
			c = readContent(path, s.stat(path))
		} else {
			c = unread(s.stat(path))
		}
		s.contents[path], s.bytes = c, s.bytes+len(c.data)
	}
	return c
}

// shielded reports whether a path lies in a folder that the launch cannot write.
func (s *survey) shielded(path string) bool {
	return s.sealOf(filepath.Dir(path), func(dir string) string {
		if _, ok := s.identities[dir]; !ok {
			s.identities[dir] = identity(dir)
		}
		return s.identities[dir]
	}) != "" && s.rootOf(path) != path
}

// examine deals with one file or link. It reports whether what stands there
// afterwards, if anything, needs no review.
func (s *survey) examine(path string, p *place) bool {
	switch {
	case !s.writable(path) || s.shielded(path):
		return true
	case s.phase == opening:
		return s.takeAsBase(path, p)
	}
	st := s.stat(path)
	base, recorded := s.bases[path]
	// A write through a memory map can leave the stamp as it was, so the urgent places are always read.
	if recorded && p.atExit && base.stamp == st.stamp() || !recorded && !p.inGit && !s.anyOnTheWay(path, p, s.touched) {
		return true
	}
	now := s.read(path)
	id := now.id(path, "")
	if id == base.id {
		return true
	}
	if p.atExit && s.leftToAnother(path, p) {
		return true
	}
	if s.phase == running && st.age() < settleTime && !s.waited[path] {
		s.waited[path] = true
		return false
	}
	before := s.baseContent(path, p)
	if s.passes(path, p, now, before) || p.config && s.onlyHarmlessKeys(path, now, before) {
		s.adopt(path, now)
		return true
	}
	if p.config && s.holdKeys(path, now, before) {
		return true
	}
	if p.defused != nil && now.regular() {
		before = &content{now.kind, now.perm, p.defused(cmp.Or(before, &content{}).data, now.data)}
	}
	return s.hold(path, p, now, before)
}

// leftToAnother reports whether a launch that may still be working on a file
// will deal with it, when it ends.
func (s *survey) leftToAnother(path string, p *place) bool {
	if s.others == nil {
		s.others = s.neighbours()
	}
	for _, other := range s.others {
		_, recorded := other.bases[path]
		if other.writable(path) && (recorded || p.inGit || slices.Contains(other.folders, p.anchor)) && other.goesOn() {
			return true
		}
	}
	return false
}

// takeAsBase records what is there at launch, unless a running launch could have put it there.
func (s *survey) takeAsBase(path string, p *place) bool {
	sealed := len(s.others) > 0 && s.sealedForAll(path)
	for _, other := range s.others {
		if sealed || !other.writable(path) {
			continue
		}
		if theirs, recorded := other.bases[path]; recorded {
			s.bases[path] = theirs
			return s.read(path).id(path, "") == theirs.id
		}
		if s.anyOnTheWay(path, p, func(st *status) bool { return st.changed() >= other.since }) {
			return false
		}
	}
	st := s.stat(path)
	stamp := st.settledStamp()
	compute := func() ([]string, error) {
		id := s.read(path).id(path, "")
		s.learned[id] = s.read(path)
		return []string{id}, nil
	}
	var ids []string
	if p.atExit {
		ids, _ = s.memo.get(path, st, compute)
	} else {
		ids, _ = compute()
	}
	s.bases[path] = base{row(ids).at(0), stamp}
	return true
}

// anyOnTheWay asks about a path, and the folders whose renaming could have brought it here.
func (s *survey) anyOnTheWay(path string, p *place, test func(*status) bool) bool {
	root := s.rootOf(path)
	for dir := range policy.Upward(path) {
		if dir != path && (dir == p.anchor || len(dir) <= len(root)) {
			break
		}
		if st := s.stat(dir); st == nil || test(st) {
			return true
		}
	}
	return false
}

// baseContent returns what belongs at a path, or nil if nothing does.
func (s *survey) baseContent(path string, p *place) *content {
	if base, recorded := s.bases[path]; recorded {
		if c, ok := s.store.recall(path, base.id); ok && c.kind != Other {
			if st := s.stat(path); st.isFile() && c.regular() {
				c.perm &= st.perm() | 0o700 // the user may have closed it since that version was learned
			}
			return &c
		}
		return nil
	}
	if filepath.Base(path) == "commondir" && p.inGit && ofWorktree(filepath.Dir(path)) {
		return &content{File, 0o644, []byte(worktreeCommonDir)}
	}
	// In a folder that was not recorded, the file may be an edit of a committed one.
	if !p.inGit && p.anchor != "" && !slices.Contains(s.folders, p.anchor) {
		if past, name := s.past(path); past != nil {
			if version, ok := past.Latest(name); ok {
				c := committedContent(version)
				return &c
			}
		}
	}
	return nil
}

// passes reports whether a changed file needs no review.
func (s *survey) passes(path string, p *place, now content, before *content) bool {
	_, recorded := s.bases[path]
	id := now.id(path, "")
	var old []byte
	if before != nil && before.regular() {
		old = before.data
	}
	switch {
	case s.store.knows(id), s.sealedForAll(path):
		return true
	case now.regular() && p.harmless != nil && p.harmless(s, path, old, now.data):
		return true
	case p.inGit && !recorded && !s.anyOnTheWay(path, p, func(st *status) bool { return s.duringALaunch(path, st) }):
		return true
	case p.inGit && (!p.folder || gitAnchor(path) != ""): // but a hook may be a link to a committed script
		return false
	}
	// Committing what was once held back, and checking it out later, gains nothing.
	return !s.shelf.has(id) && s.committed(path, now)
}

func (s *survey) adopt(path string, c content) {
	id := c.id(path, "")
	s.problem(s.store.learn(id, c))
	s.bases[path] = base{id: id}
	delete(s.waited, path)
	var line rows
	line.add("base", path, id)
	s.remember(line)
}

// duringALaunch reports whether any launch could have been the last to change a file.
func (s *survey) duringALaunch(path string, st *status) bool {
	if s.others == nil {
		s.others = s.neighbours()
	}
	at := st.changed()
	for _, other := range s.others {
		if at >= other.since && other.writable(path) {
			return true
		}
	}
	for dir := range policy.Upward(path) {
		if _, ok := s.spans[dir]; !ok {
			s.spans[dir] = s.store.spans(dir)
		}
		if slices.ContainsFunc(s.spans[dir], func(span span) bool { return span.from <= at && at <= span.to }) {
			return true
		}
	}
	return s.touched(st)
}

// past returns the commits that no launch made, of the repository around a path, and its name in them.
func (s *survey) past(path string) (*gitrepo.Past, string) {
	for dir := range policy.Upward(filepath.Dir(path)) {
		if !s.writable(dir) {
			break
		}
		if s.stat(dir+"/.git") == nil {
			continue
		}
		if s.pasts[dir] == nil {
			repo := gitrepo.Open(rootsDisk{s.record}, dir+"/.git", dir)
			if repo == nil {
				break
			}
			s.pasts[dir] = repo.Past(func(f *os.File) bool {
				st, err := fstat(f)
				return err == nil && !s.duringALaunch(f.Name(), st)
			})
		}
		return s.pasts[dir], strings.TrimPrefix(path, dir+"/")
	}
	return nil, ""
}

type rootsDisk struct{ *record }

func (d rootsDisk) Open(path string) (*os.File, error) {
	if path = filepath.Clean(path); !d.writable(path) {
		return nil, fs.ErrPermission
	}
	f, _, err := open(path, unix.O_RDONLY)
	return f, err
}

func committedContent(v gitrepo.Version) content {
	switch v.Mode {
	case "120000":
		return content{Link, 0, v.Data}
	case "100755":
		return content{Program, 0o755, v.Data}
	}
	return content{File, 0o644, v.Data}
}

func (s *survey) committed(path string, now content) bool {
	past, name := s.past(path)
	if past == nil || now.kind == Other {
		return false
	}
	for version := range past.Versions(name) {
		// git may have turned the line ends into CRLF on the way out.
		c := committedContent(version)
		if c.kind == now.kind && (bytes.Equal(c.data, now.data) || c.regular() && bytes.Equal(bytes.ReplaceAll(c.data, []byte("\n"), []byte("\r\n")), now.data)) {
			return true
		}
	}
	return false
}

// fromTemplate passes a hook that git has copied from the user's own template.
func (s *survey) fromTemplate(path string, after []byte) bool {
	if s.template == "" || filepath.Base(filepath.Dir(path)) != "hooks" {
		return false
	}
	place, err := new(host.Resolver).Resolve(filepath.Join(s.template, "hooks", filepath.Base(path)))
	if err != nil || s.writable(place.Path) || s.store.Dirs.Steerable(place) {
		return false
	}
	original, err := host.ReadFile(place.Path, maxFileSize)
	return err == nil && bytes.Equal(original, after)
}

// direnvAllows passes a file for which the user has run `direnv allow` on the host.
func (s *survey) direnvAllows(path string, _, after []byte) bool {
	sum := sha256.Sum256(append([]byte(path+"\n"), after...))
	mark := filepath.Join(filepath.Dir(s.store.Dirs.Data), "direnv/allow", hex.EncodeToString(sum[:]))
	_, err := os.Lstat(mark)
	return err == nil && !s.store.Dirs.WasWritable(mark)
}
