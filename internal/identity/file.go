package identity

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/kernel"
	"cordon/internal/voice"
)

const (
	maxProgram = 2 << 30 // so that a huge sparse file cannot stall a listing
	maxScript  = 32 << 10
	chunkSize  = 256 << 10
)

// read returns a file's content, and the stamp under which that holds. Where a
// sandbox can write, a shared mapping can alter a file and leave its change time
// as it was, so an exposed file is hashed every time.
func (r Registry) read(path string, exposed bool) (Content, host.Stamp, error) {
	// Never waits on a FIFO, takes a terminal, or follows a link made just now.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return Content{}, "", voice.Advise(fmt.Errorf("cannot read %s: %w", path, err), "make it readable")
	}
	defer unix.Close(fd)
	var before, after unix.Stat_t
	switch err := unix.Fstat(fd, &before); {
	case err != nil:
		return Content{}, "", fmt.Errorf("%s: %w", path, err)
	case before.Mode&unix.S_IFMT != unix.S_IFREG:
		return Content{}, "", fmt.Errorf("%s is not a regular file", path)
	case before.Size > maxProgram:
		return Content{}, "", fmt.Errorf("%s is larger than the limit of %d GiB", path, maxProgram>>30)
	}
	stamp := host.Stamp(kernel.Stamp(&before))
	if !exposed {
		if content, ok := r.recall(path, stamp); ok {
			return r.confirm(path, stamp, content), stamp, nil
		}
	}
	time.Sleep(settling(time.Unix(before.Ctim.Unix()), time.Now()))
	content, err := scan(io.NewSectionReader(descriptor(fd), 0, before.Size), r.Vendor.VersionMark)
	if err = errors.Join(err, unix.Fstat(fd, &after)); err != nil {
		return Content{}, "", fmt.Errorf("%s: %w", path, err)
	}
	if host.Stamp(kernel.Stamp(&after)) != stamp {
		return Content{}, "", errChanged(path)
	}
	if !exposed {
		r.remember(path, stamp, content)
		content = r.confirm(path, stamp, content)
	}
	return content, stamp, nil
}

func errChanged(path string) error {
	return voice.Advise(fmt.Errorf("%s changed while it was being checked", path), "let the update finish, and try again")
}

// settling is how long to wait before hashing. Two writes within one tick of a
// file system's clock leave one change time, so a stamp stands for the bytes
// only once its tick is over. The wait is a whole tick, however much of it
// seems to have passed, since a file server's clock may differ from ours.
func settling(changed, now time.Time) time.Duration {
	switch {
	case now.Sub(changed) > time.Minute:
		return 0
	case changed.Nanosecond() == 0:
		return 2*time.Second + 20*time.Millisecond // FAT counts in twos
	}
	return 20 * time.Millisecond // twice the kernel's longest tick
}

// descriptor reads an open file without the set-up that an os.File costs a launch.
type descriptor int

func (d descriptor) ReadAt(p []byte, offset int64) (done int, err error) {
	for done < len(p) {
		n, err := unix.Pread(int(d), p[done:], offset+int64(done))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return done, err
		case n == 0:
			return done, io.EOF
		default:
			done += n
		}
	}
	return done, nil
}

// scan hashes a file and looks for its version in one pass.
func scan(file *io.SectionReader, mark string) (Content, error) {
	var content Content
	sum := sha256.New()
	// Each window starts with the end of the last, for a version that lies across two.
	overlap := len(mark) + maxVersion + 1
	window := make([]byte, overlap+int(min(file.Size()+1, chunkSize)))
	for kept := 0; ; {
		n, err := io.ReadFull(file, window[kept:])
		last := err == io.EOF || err == io.ErrUnexpectedEOF
		if err != nil && !last {
			return content, err
		}
		data := window[:kept+n]
		sum.Write(data[kept:])
		if kept == 0 {
			// A wrapper is parsed from the very bytes that were hashed.
			if content.Format = formatOf(data); content.Format == Script && n <= maxScript {
				content.script = bytes.Clone(data)
			}
		}
		if content.Version == "" {
			content.Version = versionAfter(data, mark)
		}
		if last {
			break
		}
		kept = copy(window, data[len(data)-overlap:])
	}
	content.SHA256 = hex.EncodeToString(sum.Sum(nil))
	if content.Format == MachO {
		content.Signatures = readSignatures(file)
	}
	return content, nil
}

func formatOf(start []byte) Format {
	switch {
	case bytes.HasPrefix(start, []byte("\x7fELF")):
		return ELF
	case bytes.HasPrefix(start, []byte("#!")):
		return Script
	case isMachO(start):
		return MachO
	}
	return Unknown
}
