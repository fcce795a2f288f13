package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
)

// Content lies in segments, which never change once written. Small files share
// one, since making 100,000 files would take far longer than reading them.
const (
	smallFile   = 1 << 20
	segmentSize = 16 << 20
)

type segment uint32

func (s segment) in(dir string) string { return filepath.Join(dir, strconv.FormatUint(uint64(s), 10)) }

// segmentsIn returns the size of each.
func segmentsIn(dir string) (map[segment]int64, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sizes := make(map[segment]int64, len(entries))
	for _, entry := range entries {
		id, nameErr := strconv.ParseUint(entry.Name(), 10, 32)
		if info, err := entry.Info(); err == nil && nameErr == nil {
			sizes[segment(id)] = info.Size()
		}
	}
	return sizes, nil
}

var errDamaged = errors.New("the saved copy is damaged")

// reader gives content back.
type reader struct {
	dir    string
	sizes  map[segment]int64 // of those that a new snapshot may refer to
	open   *os.File
	openID segment
	buffer []byte
}

func (r *reader) usable(n *node) bool { return n.size == 0 || r.sizes[n.segment] >= n.offset+n.size }

// copyTo fails, after writing it, for content that is not what was saved.
func (r *reader) copyTo(w io.Writer, b blob, size int64) error {
	if size == 0 {
		return nil
	}
	if r.open == nil || r.openID != b.segment {
		r.close()
		f, err := os.Open(b.segment.in(r.dir))
		if errors.Is(err, fs.ErrNotExist) {
			return errDamaged
		} else if err != nil {
			return err
		}
		r.open, r.openID = f, b.segment
	}
	if r.buffer == nil {
		r.buffer = make([]byte, 256<<10)
	}
	digest := sha256.New()
	if _, err := io.CopyBuffer(io.MultiWriter(w, digest), io.NewSectionReader(r.open, b.offset, size), r.buffer); err != nil {
		return err
	}
	if !bytes.Equal(digest.Sum(nil), b.sum[:]) {
		return errDamaged
	}
	return nil
}

// text returns "" for what is not a saved file within the limit.
func (r *reader) text(n *node, limit int64) string {
	var out bytes.Buffer
	if !n.holds(file) || n.size > limit || r.copyTo(&out, n.blob, n.size) != nil {
		return ""
	}
	return out.String()
}

func (r *reader) close() {
	if r.open != nil {
		r.open.Close()
		r.open = nil
	}
}

// writer adds segments. Until a record names them, pruning takes them away again.
type writer struct {
	dir   string
	known map[[sha256.Size]byte]blob
	made  []segment

	shared *os.File // takes small files
	buffer *bufio.Writer
	next   blob
}

func (w *writer) create() (*os.File, segment, error) {
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return nil, 0, err
	}
	for {
		id := segment(rand.Uint32() | 1)
		f, err := os.OpenFile(id.in(w.dir), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			w.made = append(w.made, id)
		}
		if !errors.Is(err, fs.ErrExist) {
			return f, id, err
		}
	}
}

func (w *writer) add(content []byte, sum [sha256.Size]byte) (b blob, err error) {
	if b, ok := w.known[sum]; ok {
		return b, nil
	}
	if w.shared == nil {
		if w.shared, w.next.segment, err = w.create(); err != nil {
			return b, err
		}
		w.buffer, w.next.offset = bufio.NewWriterSize(w.shared, 256<<10), 0
	}
	b = blob{sum, w.next.segment, w.next.offset}
	w.known[sum] = b
	w.next.offset += int64(len(content))
	if _, err := w.buffer.Write(content); err != nil || w.next.offset < segmentSize {
		return b, err
	}
	return b, w.seal()
}

// addLarge copies up to size bytes into a segment of their own, and says how many there were.
func (w *writer) addLarge(ctx context.Context, from *os.File, size int64) (blob, int64, error) {
	f, id, err := w.create()
	if err != nil {
		return blob{}, 0, err
	}
	defer f.Close()
	// From file to file, the kernel shares the blocks where the file system can.
	if size, err = copyPatiently(ctx, f, from, size); err != nil {
		return blob{}, 0, err
	}
	sum, err := sumOf(ctx, io.NewSectionReader(f, 0, size), size)
	if err != nil {
		return blob{}, 0, err
	}
	if b, ok := w.known[sum]; ok {
		return b, size, os.Remove(f.Name())
	}
	w.known[sum] = blob{sum: sum, segment: id}
	return w.known[sum], size, f.Sync()
}

// copyPatiently copies up to size bytes, and can be told to stop.
func copyPatiently(ctx context.Context, to io.Writer, from io.Reader, size int64) (done int64, err error) {
	for n := int64(1); n > 0 && done < size && err == nil; done += n {
		if n, err = io.Copy(to, io.LimitReader(from, min(size-done, segmentSize))); err == nil {
			err = ctx.Err()
		}
	}
	return done, err
}

func sumOf(ctx context.Context, from io.Reader, size int64) ([sha256.Size]byte, error) {
	digest := sha256.New()
	_, err := copyPatiently(ctx, digest, from, size)
	return [sha256.Size]byte(digest.Sum(nil)), err
}

// seal puts the shared segment on disk.
func (w *writer) seal() error {
	if w.shared == nil {
		return nil
	}
	f := w.shared
	w.shared = nil
	return errors.Join(w.buffer.Flush(), f.Sync(), f.Close())
}

// finish returns once all that was added would outlast a loss of power.
func (w *writer) finish() error {
	if err := w.seal(); err != nil || len(w.made) == 0 {
		return err
	}
	return syncFolder(w.dir)
}

// discard takes back what was added.
func (w *writer) discard() {
	if w.shared != nil {
		w.shared.Close()
	}
	for _, id := range w.made {
		_ = os.Remove(id.in(w.dir)) // or else by pruning
	}
}

func syncFolder(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Sync(); err != nil {
		return fmt.Errorf("flush %s: %w", dir, err)
	}
	return nil
}
