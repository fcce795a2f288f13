package audit

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"

	"cordon/internal/voice"
)

// Damage is what was done to a journal.
type Damage string

const (
	Edited     Damage = "edited"
	Removed    Damage = "removed"
	Reordered  Damage = "reordered"
	Inserted   Damage = "inserted" // something stands before the record that does not belong there
	CutOff     Damage = "cut off"
	Unanchored Damage = "unanchored" // the anchor is missing, edited or older than the journal
)

// Problem is the first thing that is wrong with a journal.
type Problem struct {
	Damage Damage `json:"damage"`
	Record uint64 `json:"record,omitempty"`
	File   string `json:"file"`
}

func (p Problem) String() string {
	switch p.Damage {
	case Unanchored:
		return p.File + " is missing, edited or out of date, so the end cannot be checked"
	case Inserted:
		return fmt.Sprintf("something was inserted before record %d, in %s", p.Record, p.File)
	}
	return fmt.Sprintf("record %d was %s, in %s", p.Record, p.Damage, p.File)
}

// Report is what Verify found in one journal.
type Report struct {
	Journal Journal  `json:"journal"`
	First   uint64   `json:"first"`   // earlier records have been rotated out
	Last    uint64   `json:"last"`    // the last sound record; First-1 if there is none
	Hash    string   `json:"hash"`    // of Last
	Crashed bool     `json:"crashed"` // a writer died mid-write, which is no problem
	Problem *Problem `json:"problem"`
}

func firstProblem(reports []Report) error {
	for _, r := range reports {
		if r.Problem != nil {
			return damaged(r.Journal, r.Problem.String())
		}
	}
	return nil
}

// Verify checks both chains, without the key and while launches write. There are
// no reports if nothing has ever been logged.
func (l Log) Verify() (reports []Report, err error) {
	if keyed := exists(l.Key); !exists(l.Dir) { // the key first, since it is made last
		if keyed {
			return nil, l.removed()
		}
		return nil, nil
	}
	var v verifier
	for _, j := range Journals() {
		s, err := l.snapshot(j)
		if err != nil {
			return nil, voice.Advise(err, "make sure that "+l.Dir+" is readable")
		}
		reports = append(reports, v.verify(s))
		s.close()
		if v.err != nil {
			return nil, v.err
		}
	}
	return reports, nil
}

// verifier walks one chain.
type verifier struct {
	scanner
	*snapshot
	sound   link // the last record that has checked out
	arrived bool // at the anchor
	crashed bool
}

func (v *verifier) verify(s *snapshot) Report {
	*v = verifier{scanner: v.scanner, snapshot: s}
	first := max(s.oldest, 1)
	v.sound.seq = first - 1
	problem := &Problem{Damage: Unanchored, File: s.journal.anchorName()}
	if s.anchored {
		v.start(s, position{})
		problem = v.walk()
	}
	return Report{Journal: s.journal, First: first, Last: v.sound.seq, Hash: hex.EncodeToString(v.sound.hash[:]), Crashed: v.crashed, Problem: problem}
}

func (v *verifier) walk() *Problem {
	for v.scan() {
		var problem *Problem
		if v.atCheckpoint() {
			problem = v.checkCheckpoint()
		} else {
			problem = v.checkRecord()
		}
		if problem != nil {
			return problem
		}
		if v.sound.seq == v.end.seq && v.at.segment == v.segment && !v.arrived {
			if v.arrived = true; v.sound != v.end || v.at.offset != v.size {
				return v.problem(Edited, v.end.seq) // with its hash made to fit
			}
		}
	}
	if !v.arrived {
		v.at.segment = v.segment
		return v.problem(CutOff, v.sound.seq+1)
	}
	return nil
}

func (v *verifier) problem(damage Damage, seq uint64) *Problem {
	return &Problem{Damage: damage, Record: seq, File: v.journal.segmentName(v.at.segment)}
}

func (v *verifier) checkCheckpoint() *Problem {
	claimed := parseLink(v.line)
	if v.at.segment == v.oldest && v.oldest > 1 {
		v.sound.hash = claimed.hash // the next record's hash covers it
	}
	want, next := checkpoint(v.id, v.journal, v.sound), v.sound.seq+1
	switch {
	case v.arrived && len(v.rest) == 1 && v.rest[0].size <= int64(len(want)) && v.at.segment == next && bytes.HasPrefix(want, v.line):
		v.crashed = true // while rotating
	case v.arrived:
		return &Problem{Damage: Unanchored, File: v.journal.anchorName()}
	case v.unfinished():
		return v.problem(CutOff, next)
	case !bytes.Equal(v.line, want) || v.at.segment != next:
		if claimed.seq != v.sound.seq && bytes.Equal(v.line, checkpoint(v.id, v.journal, claimed)) && v.at.segment > v.sound.seq {
			return v.misplaced(claimed.seq + 1)
		}
		return v.problem(Edited, next)
	}
	return nil
}

func (v *verifier) checkRecord() *Problem {
	if next, ok := v.sound.follow(v.line); ok {
		v.sound, v.crashed = next, v.arrived
		return nil
	}
	switch {
	case v.unfinished() && !v.arrived:
		return v.problem(CutOff, v.sound.seq+1)
	case v.unfinished() && v.sound.tornBy(v.line):
		v.crashed = true
		return nil
	case v.arrived:
		return v.problem(Inserted, v.sound.seq+1)
	}
	number, rest, _ := bytes.Cut(v.line, []byte(" "))
	if _, renumbered := v.sound.follow(append(v.sound.appendNext(nil), rest...)); renumbered {
		return v.problem(Edited, v.sound.seq+1)
	}
	found, _ := strconv.ParseUint(string(number), 10, 64)
	return v.misplaced(found)
}

// misplaced names the damage when record found stands where the next should. It
// depends on whether the right one turns up further on.
func (v *verifier) misplaced(found uint64) *Problem {
	p := v.problem(Edited, v.sound.seq+1)
	later := false
	for !later && v.scan() {
		_, later = v.sound.follow(v.line)
	}
	switch {
	case later && found > p.Record:
		p.Damage = Reordered
	case later:
		p.Damage = Inserted
	case found > p.Record:
		p.Damage = Removed
	}
	return p
}
