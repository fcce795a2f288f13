package claude

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	maxTranscript = 1 << 30
	maxOpening    = 32 << 20 // searched for the working folder; a first prompt may hold images
	copyPiece     = 4 << 20
	partialName   = ".cordon-partial"
)

var (
	errDiverged = errors.New("it went on both inside and outside")
	errTooLarge = errors.New("it is larger than the limit of 1 GiB")
)

// copy brings one transcript up to date. It only ever adds to the end of one,
// so neither side can rewrite or erase what the other has.
func (t *Transcripts) copy(ctx context.Context, source *os.Root, path string, to side, name string) error {
	from, info, err := host.OpenRegular(source, path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer from.Close()
	if !t.owns(openingOf(from)) {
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
		return create(ctx, target, path, from, info)
	} else if err != nil {
		return err
	}
	return keepDate(target, path, info)
}

// keepDate matters because --continue takes the latest, which a date in the future would stay.
func keepDate(root *os.Root, path string, source os.FileInfo) error {
	if source.ModTime().After(time.Now()) {
		return nil
	}
	return root.Chtimes(path, source.ModTime(), source.ModTime())
}

// opening is the first record of a conversation that says where it began.
type opening struct {
	Cwd        string `json:"cwd"`
	Entrypoint string `json:"entrypoint"`
}

func (t *Transcripts) owns(o opening) bool {
	return o.Cwd != "" && policy.Within(filepath.Clean(o.Cwd), t.project)
}

func openingOf(transcript io.ReaderAt) opening {
	lines := bufio.NewScanner(io.NewSectionReader(transcript, 0, maxOpening))
	lines.Buffer(nil, maxOpening)
	for lines.Scan() {
		if record := decode[opening](lines.Bytes()); record.Cwd != "" {
			return record
		}
	}
	return opening{}
}

func extend(root *os.Root, path string, from *os.File, size int64) error {
	to, info, err := host.OpenRegular(root, path, os.O_RDWR|os.O_APPEND)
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

// create lets the client see a transcript only once it is whole and has its date.
func create(ctx context.Context, root *os.Root, path string, from *os.File, source os.FileInfo) error {
	if err := root.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(path), partialName)
	_ = root.Remove(partial) // left by a launch that was killed
	to, _, err := host.OpenRegular(root, partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	// In pieces, so that a launch that ends does not wait for a large one.
	for left := source.Size(); left > 0 && err == nil; left -= copyPiece {
		if err = ctx.Err(); err == nil {
			_, err = io.CopyN(to, from, min(left, copyPiece))
		}
	}
	if err = errors.Join(err, to.Close(), keepDate(root, partial, source)); err != nil {
		return errors.Join(err, root.Remove(partial))
	}
	return root.Rename(partial, path)
}
