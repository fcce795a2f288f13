package claude

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"cordon/internal/policy"
)

const (
	maxTranscript = 1 << 30
	maxOpening    = 32 << 20 // searched for the working folder; a first prompt may hold images
	partialName   = ".cordon-partial"
)

var (
	errDiverged = errors.New("it went on both inside and outside")
	errTooLarge = errors.New("it is larger than the limit of 1 GiB")
)

// copy brings one transcript up to date. It only ever adds to the end of one,
// so neither side can rewrite or erase what the other has.
func (t *Transcripts) copy(source *os.Root, path string, to side, name string) error {
	from, info, err := openRegular(source, path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer from.Close()
	if !t.owns(from) {
		return nil
	}
	if info.Size() > maxTranscript {
		return errTooLarge
	}
	if err := os.MkdirAll(to.root, 0o700); err != nil {
		return err
	}
	target, err := os.OpenRoot(to.root)
	if err != nil {
		return err
	}
	defer target.Close()
	path = filepath.Join(to.name, name)
	if err = extend(target, path, from, info.Size()); errors.Is(err, os.ErrNotExist) {
		err = create(target, path, from, info.Size())
	}
	// --continue takes the latest, which a date in the future would stay.
	if err != nil || info.ModTime().After(time.Now()) {
		return err
	}
	return target.Chtimes(path, info.ModTime(), info.ModTime())
}

func openRegular(root *os.Root, path string, flag int) (*os.File, os.FileInfo, error) {
	f, err := root.OpenFile(path, flag|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, nil, errors.Join(err, errors.New("it is not a regular file"))
	}
	return f, info, nil
}

// owns reports whether a conversation began in the project.
func (t *Transcripts) owns(transcript io.ReaderAt) bool {
	lines := bufio.NewScanner(io.NewSectionReader(transcript, 0, maxOpening))
	lines.Buffer(nil, maxOpening)
	for lines.Scan() {
		var record struct {
			Cwd string `json:"cwd"`
		}
		if json.Unmarshal(lines.Bytes(), &record) == nil && record.Cwd != "" {
			return policy.Within(filepath.Clean(record.Cwd), t.project)
		}
	}
	return false
}

func extend(root *os.Root, path string, from *os.File, size int64) error {
	to, info, err := openRegular(root, path, os.O_RDWR|os.O_APPEND)
	if err != nil {
		return err
	}
	defer to.Close()
	if !bytes.Equal(hashOf(to, info.Size()), hashOf(from, info.Size())) {
		return errDiverged
	}
	_, err = io.Copy(to, io.NewSectionReader(from, info.Size(), max(0, size-info.Size())))
	return errors.Join(err, to.Close())
}

func hashOf(file io.ReaderAt, size int64) []byte {
	hash := sha256.New()
	_, _ = io.Copy(hash, io.NewSectionReader(file, 0, size)) // a short read gives another hash
	return hash.Sum(nil)
}

// create lets the client see a transcript only once it is whole.
func create(root *os.Root, path string, from *os.File, size int64) error {
	if err := root.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(path), partialName)
	_ = root.Remove(partial) // left by a launch that was killed
	to, _, err := openRegular(root, partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = io.CopyN(to, from, size)
	if err = errors.Join(err, to.Close()); err != nil {
		return errors.Join(err, root.Remove(partial))
	}
	return root.Rename(partial, path)
}
