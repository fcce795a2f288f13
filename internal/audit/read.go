package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"cordon/internal/voice"
)

// Filter chooses entries. What is not set matches everything.
type Filter struct {
	Journal      Journal
	Project      string
	Launch       string // the start of an ID
	Since, Until time.Time
	Outcomes     []Outcome
}

// matchesRecord needs no key.
func (f Filter) matchesRecord(r record) bool {
	return strings.HasPrefix(r.writer, f.Launch) && (f.Since.IsZero() || !r.time.Before(f.Since)) && (f.Until.IsZero() || r.time.Before(f.Until))
}

func (f Filter) matchesEntry(e Entry) bool {
	return (f.Project == "" || e.Project == f.Project) && (len(f.Outcomes) == 0 || slices.Contains(f.Outcomes, e.Outcome))
}

// Reader reads a log, and then whatever has been added to it.
type Reader struct {
	log     Log
	cursors []*cursor
	checked bool
}

// Reader touches no file, so it can wait for a log that does not exist yet.
func (l Log) Reader(filter Filter) *Reader {
	r := &Reader{log: l}
	filter.Project = voice.Printable(filter.Project) // as it is in entries
	for _, j := range Journals() {
		if filter.Journal == "" || filter.Journal == j {
			r.cursors = append(r.cursors, &cursor{journal: j, filter: filter})
		}
	}
	return r
}

// Read shows the entries that are new since the last call, the journals merged
// by time. It reads on past damage, and returns warnings for that and for every
// record that it could not show. The first call also checks the chains.
func (r *Reader) Read(show func(Entry) error) (warnings []error, err error) {
	if !r.checked {
		reports, err := r.log.Verify()
		if err != nil {
			return nil, err
		}
		if r.checked = true; firstProblem(reports) != nil {
			warnings = append(warnings, firstProblem(reports))
		}
	}
	for _, c := range r.cursors {
		s, err := r.log.snapshot(c.journal)
		if err != nil {
			return warnings, err
		}
		defer s.close()
		if err := c.resume(r.log, s); err != nil {
			return warnings, err
		}
	}
	for c := r.earliest(); c != nil; c = r.earliest() {
		if err := show(*c.next); err != nil {
			return warnings, err
		}
		c.advance()
	}
	for _, c := range r.cursors {
		if c.err != nil {
			return warnings, c.err
		}
		warnings = append(warnings, c.warnings()...)
	}
	return warnings, nil
}

// precedes puts an end last among entries of the same microsecond.
func precedes(a, b *Entry) bool {
	return a.Time.Before(b.Time) || a.Time.Equal(b.Time) && b.Kind == KindEnd
}

func (r *Reader) earliest() (first *cursor) {
	for _, c := range r.cursors {
		if c.next != nil && (first == nil || precedes(c.next, first.next)) {
			first = c
		}
	}
	return first
}

// cursor is how far one journal has been read.
type cursor struct {
	scanner
	journal    Journal
	filter     Filter
	logID      string
	identities []age.Identity
	keys       map[string]*writerKey // of this segment's writers
	next       *Entry                // nil at the end
	last       uint64                // the last record seen

	unreadable, missed uint64
}

func (c *cursor) resume(l Log, s *snapshot) (err error) {
	if s.anchored && s.id != c.logID { // restarted, perhaps with another key
		c.logID, c.at, c.last, c.identities = s.id, position{}, 0, nil
	}
	if c.identities == nil && s.hasRecords() {
		if c.identities, err = l.identities(); err != nil {
			return err
		}
	}
	if c.at.segment > 0 && c.at.segment < s.oldest && c.last+1 < s.oldest {
		c.missed += s.oldest - c.last - 1
	}
	c.start(s, c.at)
	c.advance()
	return nil
}

func (c *cursor) advance() {
	for c.next = nil; c.next == nil && c.scan(); {
		if c.unfinished() { // the next writer replaces it
			c.at.offset -= int64(len(c.line))
			c.rest = nil
			return
		}
		if c.atCheckpoint() {
			c.keys, c.last = map[string]*writerKey{}, c.at.segment-1
			if strings.HasPrefix(string(c.line), magic) {
				continue
			}
		}
		if !c.decrypt() {
			c.unreadable++
		}
	}
}

// decrypt sets next if the line is a record that the filter matches.
func (c *cursor) decrypt() (readable bool) {
	r, ok := parseRecord(c.line)
	if !ok {
		return false
	}
	if c.last = r.seq; len(r.envelope) > 0 {
		c.keys[strings.Clone(r.writer)] = &writerKey{envelope: r.envelope}
	}
	if !c.filter.matchesRecord(r) {
		return true
	}
	key := c.keys[r.writer]
	if key == nil {
		return false
	}
	e := Entry{Journal: c.journal, Seq: r.seq, Time: r.time.UTC(), ID: voice.Printable(r.writer)}
	if plain, ok := key.open(c.identities, c.journal, r); !ok || !e.decode(plain) {
		return false
	}
	if c.filter.matchesEntry(e) {
		c.next = &e
	}
	return true
}

func (c *cursor) warnings() (warnings []error) {
	if c.unreadable > 0 {
		warnings = append(warnings, voice.Advise(fmt.Errorf("%s: records that are damaged or were written for another key: %d", c.journal, c.unreadable),
			"see `cordon audit verify`, or name that key with --key"))
	}
	if c.missed > 0 {
		warnings = append(warnings, fmt.Errorf("%s: records that were rotated out before they could be shown: %d", c.journal, c.missed))
	}
	c.unreadable, c.missed = 0, 0
	return warnings
}
