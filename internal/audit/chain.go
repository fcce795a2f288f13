package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"time"
)

const (
	magic   = "cordon-log "
	version = "1"

	// maxLine is well above the longest record that clipped fields can make.
	maxLine = 256 << 10
	// hashSuffix is the length of a line's end: a space, the hash, a newline.
	hashSuffix = 1 + 2*sha256.Size + 1
)

// link is a place in a chain: a record's number and hash. Zero comes before the first.
type link struct {
	seq  uint64
	hash [sha256.Size]byte
}

// after returns the link of the next record, given its line without the hash.
func (l link) after(body []byte) link {
	next := link{seq: l.seq + 1}
	h := sha256.New()
	h.Write(l.hash[:])
	h.Write(body)
	h.Sum(next.hash[:0])
	return next
}

func (l link) appendSuffix(line []byte) []byte {
	return append(hex.AppendEncode(append(line, ' '), l.hash[:]), '\n')
}

// appendNext starts the line of the record that follows l.
func (l link) appendNext(line []byte) []byte {
	return append(strconv.AppendUint(line, l.seq+1, 10), ' ')
}

// ends reports whether text ends in l's hash.
func (l link) ends(text []byte) bool {
	return bytes.HasSuffix(text, l.appendSuffix(make([]byte, 0, hashSuffix)))
}

// follow reports whether line is, byte for byte, the record that comes after l.
func (l link) follow(line []byte) (link, bool) {
	if len(line) < hashSuffix || !bytes.HasPrefix(line, l.appendNext(make([]byte, 0, 24))) {
		return l, false
	}
	next := l.after(line[:len(line)-hashSuffix])
	return next, next.ends(line)
}

// tornBy reports whether rest is what a crash leaves of the record after l.
// Some file systems leave zeros where a write did not arrive.
func (l link) tornBy(rest []byte) bool {
	written, start := bytes.TrimRight(rest, "\x00"), l.appendNext(nil)
	return len(rest) < maxLine && !bytes.Contains(rest, []byte("\n")) && (bytes.HasPrefix(written, start) || bytes.HasPrefix(start, written))
}

// checkpoint is the first line of a segment. It says where the chain stood, so
// that the segment can be checked once those before it have been rotated out.
func checkpoint(id string, j Journal, before link) []byte {
	return before.appendSuffix(strconv.AppendUint([]byte(magic+version+" "+id+" "+string(j)+" "), before.seq, 10))
}

// parseLink reads the number and hash that end a checkpoint or an anchor. It
// gives nonsense for nonsense: callers compare what they read with what they would write.
func parseLink(line []byte) (l link) {
	if words := strings.Fields(string(line)); len(words) >= 2 {
		l.seq, _ = strconv.ParseUint(words[len(words)-2], 10, 64)
		hash, _ := hex.DecodeString(words[len(words)-1])
		copy(l.hash[:], hash)
	}
	return l
}

// record is one line of a journal: all that can be seen without the key.
type record struct {
	seq      uint64
	time     time.Time
	writer   string // a launch, or a command outside any
	envelope []byte // the writer's key as an age file, in its first record of each segment
	sealed   []byte
}

// appendTo writes r as the line that follows before.
func (r record) appendTo(lines []byte, before link) ([]byte, link) {
	start := len(lines)
	lines = strconv.AppendInt(before.appendNext(lines), r.time.UnixMicro(), 10)
	lines = append(lines, " "+r.writer+" "...)
	lines = append(base64.RawStdEncoding.AppendEncode(lines, r.envelope), ':')
	lines = base64.RawStdEncoding.AppendEncode(lines, r.sealed)
	next := before.after(lines[start:])
	return next.appendSuffix(lines), next
}

func parseRecord(line []byte) (r record, ok bool) {
	words := strings.SplitN(string(line), " ", 5)
	if len(words) != 5 {
		return r, false
	}
	envelope, sealed, _ := strings.Cut(words[3], ":")
	var micros int64
	var errs [4]error
	r.seq, errs[0] = strconv.ParseUint(words[0], 10, 64)
	micros, errs[1] = strconv.ParseInt(words[1], 10, 64)
	r.envelope, errs[2] = base64.RawStdEncoding.DecodeString(envelope)
	r.sealed, errs[3] = base64.RawStdEncoding.DecodeString(sealed)
	r.time, r.writer = time.UnixMicro(micros), words[2]
	return r, errs == [4]error{}
}
