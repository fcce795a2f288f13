package audit

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
)

// segment is one file of a snapshot.
type segment struct {
	first uint64
	file  *os.File
	size  int64
}

// snapshot is a journal as it was at one moment. The lock is held only while
// the files are opened, so a slow reader neither holds up a launch nor loses a
// file to rotation.
type snapshot struct {
	anchor
	anchored bool // false when the anchor is missing or was edited
	segments []segment
}

// snapshot is empty and not anchored when there is no log.
func (l Log) snapshot(j Journal) (*snapshot, error) {
	s := &snapshot{anchor: anchor{journal: j}}
	dir, err := os.OpenRoot(l.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	var h held
	defer h.release()
	if err = h.hold(dir, j, false); err != nil && !errors.Is(err, errNoAnchor) {
		return nil, err
	}
	s.anchor, s.anchored = h.anchor, err == nil
	firsts, err := j.listSegments(dir)
	for _, first := range firsts {
		if err == nil && first >= s.oldest {
			err = s.add(&h, first)
		}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *snapshot) add(h *held, first uint64) error {
	file, err := h.open(s.journal.segmentName(first), os.O_RDONLY)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return err
	}
	s.segments = append(s.segments, segment{first, file, info.Size()})
	return nil
}

func (s *snapshot) hasRecords() bool {
	empty := int64(len(checkpoint(s.id, s.journal, link{})))
	return len(s.segments) > 1 || len(s.segments) == 1 && s.segments[0].size > empty
}

func (s *snapshot) close() {
	for _, segment := range s.segments {
		segment.file.Close()
	}
}

// position is a place in a journal's files.
type position struct {
	segment uint64
	offset  int64
}

// scanner reads a snapshot line by line in constant memory. A line that is too
// long comes in pieces, and those and an unfinished line have no newline.
type scanner struct {
	rest   []segment
	in     *bufio.Reader
	opened bool
	at     position // after line
	line   []byte   // valid until the next scan
	err    error
}

// start reads s from a position on, or from the next segment that is still there.
func (sc *scanner) start(s *snapshot, from position) {
	if sc.in == nil {
		sc.in = bufio.NewReaderSize(nil, maxLine)
	}
	sc.rest, sc.at, sc.opened = s.segments, from, false
	for len(sc.rest) > 0 && sc.rest[0].first < from.segment {
		sc.rest = sc.rest[1:]
	}
}

func (sc *scanner) scan() bool {
	for ; len(sc.rest) > 0 && sc.err == nil; sc.rest, sc.opened = sc.rest[1:], false {
		if s := sc.rest[0]; !sc.opened {
			if sc.at.segment != s.first {
				sc.at = position{segment: s.first}
			}
			sc.in.Reset(io.NewSectionReader(s.file, sc.at.offset, max(0, s.size-sc.at.offset)))
			sc.opened = true
		}
		line, err := sc.in.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			sc.err = err
		} else if len(line) > 0 {
			sc.line, sc.at.offset = line, sc.at.offset+int64(len(line))
			return true
		}
	}
	return false
}

// atCheckpoint reports whether the line is the first of its segment.
func (sc *scanner) atCheckpoint() bool { return sc.at.offset == int64(len(sc.line)) }

// unfinished reports whether the journal stops in the middle of the line.
func (sc *scanner) unfinished() bool {
	return len(sc.rest) == 1 && sc.at.offset >= sc.rest[0].size && sc.line[len(sc.line)-1] != '\n'
}
