package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cordon/internal/voice"
)

// A lock is held for microseconds, unless its holder was suspended just then.
const lockPatience = 10 * time.Second

// anchor says where a journal begins and ends. It is always the same length and
// is overwritten in place: a kill cannot split so short a write, and renaming
// over a file makes ext4 flush it.
type anchor struct {
	id      string // of the log
	journal Journal
	oldest  uint64 // the first record that is kept
	segment uint64 // the first record of the newest segment
	size    int64  // of that segment, up to end
	end     link
}

func (a anchor) bytes() []byte {
	text := a.end.appendSuffix(fmt.Appendf(nil, magic+version+" %s %s %020d %020d %020d %020d", a.id, string(a.journal), a.oldest, a.segment, a.size, a.end.seq))
	return link{}.after(text).appendSuffix(append(text, "sum"...))
}

var errNoAnchor = errors.New("its anchor is missing or was edited")

func parseAnchor(text []byte, j Journal) (anchor, error) {
	a := anchor{journal: j}
	line, _, _ := bytes.Cut(text, []byte("\n"))
	words := strings.Fields(string(line))
	if len(words) > 1 && words[0]+" " == magic && words[1] != version {
		return a, voice.Advise(fmt.Errorf("the log has format version %.8q, and this cordon knows only "+version, words[1]), "upgrade cordon, or "+restartFix)
	}
	if len(words) == 9 {
		a.id, a.end = words[2], parseLink(line)
		a.oldest, _ = strconv.ParseUint(words[4], 10, 64)
		a.segment, _ = strconv.ParseUint(words[5], 10, 64)
		a.size, _ = strconv.ParseInt(words[6], 10, 64)
	}
	if !bytes.Equal(text, a.bytes()) || a.size < hashSuffix {
		return anchor{journal: j}, errNoAnchor
	}
	return a, nil
}

// held is a journal under lock. Its files are reached through dir, so they stay
// those of one log even if that log is set aside meanwhile.
type held struct {
	anchor
	dir  *os.Root
	lock *os.File // the anchor's file
}

// hold locks a journal and reads its anchor. Call release even after an error.
func (h *held) hold(dir *os.Root, j Journal, write bool) (err error) {
	h.dir, h.journal = dir, j
	flags, how := os.O_RDONLY, syscall.LOCK_SH
	if write {
		flags, how = os.O_RDWR, syscall.LOCK_EX
	}
	if h.lock, err = h.open(j.anchorName(), flags); errors.Is(err, fs.ErrNotExist) {
		return errNoAnchor
	} else if err != nil {
		return err
	}
	if err := flock(h.lock, how); err != nil {
		return err
	}
	var text [512]byte
	n, err := h.lock.ReadAt(text[:], 0)
	if err == nil || errors.Is(err, io.EOF) {
		h.anchor, err = parseAnchor(text[:n], j)
	}
	return err
}

// open never waits on a FIFO.
func (h *held) open(name string, flags int) (*os.File, error) {
	return h.dir.OpenFile(name, flags|syscall.O_NONBLOCK, 0o600)
}

func (h *held) save() error {
	_, err := h.lock.WriteAt(h.bytes(), 0)
	return err
}

// release unlocks by hand, since a child that has been forked but has not yet
// run its program shares the open file.
func (h *held) release() {
	if h.lock != nil {
		_ = syscall.Flock(int(h.lock.Fd()), syscall.LOCK_UN)
		h.lock.Close()
	}
}

// flock polls, because a blocking call could not give up.
func flock(f *os.File, how int) error {
	var waited time.Duration
	for pause := 50 * time.Microsecond; waited < lockPatience; pause = min(2*pause, 5*time.Millisecond) {
		if err := syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return os.NewSyscallError("flock", err)
		}
		time.Sleep(pause)
		waited += pause
	}
	return voice.Advise(fmt.Errorf("another process keeps %s locked", f.Name()), "resume or end any suspended cordon or claude")
}
