package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

const (
	maxBatch      = 64                 // entries in one append, which keeps its lock short
	maxUnanchored = maxBatch * maxLine // how far past the anchor a writer reads
)

// appender is a journal that is held for writing. Records go first and the
// anchor after them, so a crash can leave bytes past the anchor, but never fewer.
type appender struct {
	held
	file *os.File // the newest segment
}

// append adds all of the entries to a journal, or none. Given none, it
// checks that it could, and tidies up after a crash.
func (l Log) append(j Journal, s *sealer, entries ...Entry) error {
	dir, err := os.OpenRoot(l.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return l.removed()
	} else if err != nil {
		return err
	}
	defer dir.Close()
	var a appender
	defer a.close()
	if err := a.hold(dir, j, true); errors.Is(err, errNoAnchor) {
		return damaged(j, err.Error())
	} else if err != nil {
		return err
	}
	torn, err := a.findEnd()
	if err != nil {
		return err
	}
	if torn > 0 {
		if err := a.file.Truncate(a.size); err != nil {
			return err
		}
		note := Entry{Time: time.Now(), Kind: KindCrash, Outcome: Failed, Detail: fmt.Sprintf("dropped %d bytes of a record that a crash left unfinished", torn)}
		entries = append([]Entry{note}, entries...)
	}
	if a.size >= l.segmentSize && a.end.seq >= a.segment {
		if err := a.rotate(l.segments); err != nil {
			return err
		}
	}
	if len(entries) == 0 {
		return nil
	}
	return a.write(s, entries)
}

func (a *appender) close() {
	a.release()
	if a.file != nil {
		a.file.Close()
	}
}

// findEnd opens the newest segment, and checks that it ends where the anchor
// says. It takes in whole records that a crash left past the anchor, and returns
// the length of an unfinished one.
func (a *appender) findEnd() (torn int, err error) {
	name := a.journal.segmentName(a.segment)
	if a.file, err = a.open(name, os.O_RDWR|os.O_APPEND); errors.Is(err, fs.ErrNotExist) {
		return 0, damaged(a.journal, name+" is missing")
	} else if err != nil {
		return 0, err
	}
	info, err := a.file.Stat()
	if err != nil {
		return 0, err
	}
	if extra := info.Size() - a.size; extra >= 0 && extra <= maxUnanchored {
		tail := make([]byte, hashSuffix+extra)
		if _, err := a.file.ReadAt(tail, a.size-hashSuffix); err != nil {
			return 0, err
		}
		if a.end.ends(tail[:hashSuffix]) {
			if rest := a.adopt(tail[hashSuffix:]); a.end.tornBy(rest) {
				return len(rest), nil
			}
		}
	}
	return 0, damaged(a.journal, name+" does not end where its anchor says")
}

// adopt moves the end past those records in tail that continue the chain.
func (a *appender) adopt(tail []byte) (rest []byte) {
	for line := range bytes.Lines(tail) {
		next, ok := a.end.follow(line)
		if !ok {
			break
		}
		a.end, a.size, tail = next, a.size+int64(len(line)), tail[len(line):]
	}
	return tail
}

func (a *appender) write(s *sealer, entries []Entry) error {
	envelope, err := s.envelopeFor(a.anchor)
	if err != nil {
		return err
	}
	var lines []byte
	for _, e := range entries {
		r := record{seq: a.end.seq + 1, time: e.Time, writer: s.id, envelope: envelope}
		r.sealed = s.seal(a.journal, r, e.encode())
		lines, a.end = r.appendTo(lines, a.end)
		envelope = nil
	}
	before := a.size
	a.size += int64(len(lines))
	if _, err = a.file.Write(lines); err == nil {
		err = a.save()
	}
	if err != nil {
		_ = a.file.Truncate(before) // failing that, it is what a crash would have left
		return err
	}
	s.wrote(a.anchor)
	return nil
}

// rotate starts a segment, and drops all but the newest keep. The anchor moves
// before anything is deleted, so a crash leaves at worst files that are ignored.
func (a *appender) rotate(keep int) error {
	first := a.end.seq + 1
	name, header := a.journal.segmentName(first), checkpoint(a.id, a.journal, a.end)
	if info, err := a.dir.Stat(name); err == nil && info.Size() > int64(len(header)) {
		return damaged(a.journal, "its anchor is older than "+name)
	}
	file, err := a.open(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	a.file.Close()
	a.file = file
	if _, err := file.Write(header); err != nil {
		return err
	}
	firsts, err := a.journal.listSegments(a.dir)
	if err != nil {
		return err
	}
	a.segment, a.size = first, int64(len(header))
	if len(firsts) > keep {
		a.oldest = min(max(a.oldest, firsts[len(firsts)-keep]), first)
	}
	if err := a.save(); err != nil {
		return err
	}
	for _, old := range firsts {
		if old < a.oldest {
			_ = a.dir.Remove(a.journal.segmentName(old)) // tried again at the next rotation
		}
	}
	return nil
}
