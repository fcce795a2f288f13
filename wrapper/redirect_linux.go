package wrapper

import (
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/voice"
)

// streams returns the descriptors that the guest gets as 0 to 2, and what to call
// once it has them. Through /proc a file can be reopened in a mode that the
// caller did not choose. Where Landlock cannot stop that, pipes stand in.
func (l *Launch) streams(user plan.User) (fds []uintptr, given func(), err error) {
	fds = []uintptr{0, 1, 2}
	var ends []*os.File
	given = func() {
		for _, end := range ends {
			end.Close()
		}
	}
	if kernel.ProbeLandlock().GuardsFiles() {
		return fds, given, nil
	}
	var infos [3]os.FileInfo
	for fd, file := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		info, err := file.Stat()
		reads := flags&unix.O_ACCMODE == unix.O_RDONLY
		// An empty file that is being written has nothing to give away.
		if err != nil || !info.Mode().IsRegular() || flags&unix.O_ACCMODE == unix.O_RDWR || !reads && info.Size() == 0 {
			continue
		}
		if infos[fd] = info; fd == 2 && infos[1] != nil && os.SameFile(info, infos[1]) {
			fds[2] = fds[1] // one pipe keeps their order
			continue
		}
		r, w, err := os.Pipe()
		if err != nil {
			return nil, given, err
		}
		if user.StandsInForRoot {
			_ = r.Chown(user.UID, -1) // or /dev/stdout could not be opened inside
		}
		if reads {
			fds[fd], l.afterExit = r.Fd(), append(l.afterExit, feed(file, r, w))
		} else {
			copied := background(func() error {
				defer r.Close() // so that the command learns of a failure too
				_, err := io.Copy(file, r)
				if err != nil {
					voice.Report(os.Stderr, err)
				}
				return err
			})
			fds[fd], ends, l.afterExit = w.Fd(), append(ends, w), append(l.afterExit, func() { _ = copied() })
		}
	}
	return fds, given, nil
}

// feed leaves the file where the launch stopped reading, for the caller's next command.
func feed(file, r, w *os.File) (finish func()) {
	start, _ := file.Seek(0, io.SeekCurrent)
	fed := background(func() int64 {
		defer w.Close()
		n, _ := io.Copy(w, io.NewSectionReader(file, start, math.MaxInt64-start))
		return n
	})
	return func() {
		w.Close()
		n := fed()
		unread, _ := unix.IoctlGetInt(int(r.Fd()), unix.TIOCINQ)
		_, _ = file.Seek(start+n-int64(unread), io.SeekStart)
	}
}
