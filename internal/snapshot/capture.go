package snapshot

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// capture reads the files that a scan found and no older snapshot has.
type capture struct {
	*scan
	out   *writer // nil to compare without saving
	spare int64   // what files may grow by, between the scan and the reading
	// moved is set when git was at work meanwhile, so that refs and history may not agree.
	moved  bool
	buffer []byte
}

// pending reports a file whose content is not in the store yet.
func (f found) pending() bool { return f.gap == saved && f.sum == [sha256.Size]byte{} }

// choose leaves out what does not fit, and returns how much is to be copied.
// limit is for the snapshot as a whole, and free for what it adds to the disk.
func (c *capture) choose(limit, free Size) (adding int64) {
	costs := func(f found) (whole, added int64) {
		if f.pending() && f.like == nil {
			added = f.size
		}
		if c.guide != nil { // the limit is all for what undo would otherwise lose
			return added, added
		}
		return f.size, added
	}
	var total int64
	for _, f := range c.files {
		whole, added := costs(f)
		if whole > int64(limit.ofOneFile()) && !f.role.ofGit() {
			f.gap, f.blob = tooLarge, blob{}
		} else { // capped, since sparse files could add up past any number
			total, adding = total+min(whole, int64(limit)+1), adding+min(added, int64(limit)+1)
		}
	}
	if total > int64(limit) || adding > int64(free) {
		total, adding = 0, 0
		for _, f := range slices.SortedStableFunc(slices.Values(c.files), func(a, b found) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.size, b.size)) }) {
			switch whole, added := costs(f); {
			case f.gap != saved:
			case whole > int64(limit)-total:
				f.gap, f.blob = pastLimit, blob{}
			case added > int64(free)-adding:
				f.gap = diskFull
			default:
				total, adding = total+whole, adding+added
			}
		}
	}
	c.spare = int64(limit) - total
	return adding
}

func (c *capture) all() error {
	for _, f := range c.files {
		if !f.pending() {
			continue
		}
		if err := c.ctx.Err(); err != nil {
			return err
		}
		seen := f.stamp
		if err := c.file(f); err != nil {
			return fmt.Errorf("%s: %w", c.disk.shown(join(f.dir, f.name)), err)
		}
		c.moved = c.moved || f.role.ofGit() && (!f.exists() || f.role != history && f.stamp != seen)
		if f.role == gitState && f.name == "index" && f.holds(file) {
			f.text = c.staged(f.dir)
		}
	}
	return nil
}

func (c *capture) file(f found) error {
	var st unix.Stat_t
	fd, err := c.disk.openFile(f.dir, f.name, &st)
	if err != nil {
		return f.failed(err)
	}
	grown := max(st.Size-f.size, 0)
	f.describe(&st)
	f.fresh = fresh(f.changed)
	if grown > c.spare {
		f.gap = pastLimit
		return unix.Close(fd)
	}
	if c.spare -= grown; f.size > smallFile {
		return c.large(f, os.NewFile(uintptr(fd), f.name))
	}
	defer unix.Close(fd)
	if c.buffer == nil {
		c.buffer = make([]byte, smallFile)
	}
	content := c.buffer[:0]
	for n := 1; n > 0 && len(content) < int(f.size); content = content[:len(content)+n] {
		if n, err = again(func() (int, error) { return unix.Read(fd, c.buffer[len(content):f.size]) }); err != nil {
			return f.failed(err)
		}
	}
	f.size, f.sum = int64(len(content)), sha256.Sum256(content)
	if f.like != nil && f.like.sum == f.sum {
		f.blob = f.like.blob
	} else if c.out != nil && f.size > 0 {
		f.blob, err = c.out.add(content, f.sum)
	}
	return err
}

func (c *capture) large(f found, source *os.File) (err error) {
	defer source.Close()
	if f.like != nil {
		if f.sum, err = sumOf(c.ctx, io.NewSectionReader(source, 0, f.size), f.size); err != nil {
			return err
		} else if f.sum == f.like.sum {
			f.blob = f.like.blob
			return nil
		}
	}
	if c.out != nil {
		f.blob, f.size, err = c.out.addLarge(c.ctx, source, f.size)
	}
	return err
}

// fresh reports a change time so recent that the next change could have the same one.
func fresh(changed int64) bool {
	tick := 20 * time.Millisecond
	if changed%int64(time.Millisecond) == 0 { // a file system with coarse times
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(0, changed)) < tick
}
