package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/voice"
)

// Journal names one of the two chains. Each has its own size limit, so no
// amount of activity can push a launch out.
type Journal string

const (
	Launches Journal = "launches"
	Activity Journal = "activity"
)

// Journals lists both.
func Journals() []Journal { return []Journal{Launches, Activity} }

// Log is where a log is. Making one touches no file.
type Log struct {
	Dir string // the journals
	Key string // an age key file, outside Dir so that Dir can be handed over without it

	segmentSize int64 // a segment of this size takes no more records
	segments    int   // how many each journal keeps
}

// In returns the log under cordon's state folder.
func In(state string) Log {
	return Log{Dir: filepath.Join(state, "log"), Key: filepath.Join(state, "log-key", "key.txt"), segmentSize: 4 << 20, segments: 16}
}

const restartFix = "run `cordon audit restart`, which keeps the old log and starts a new one"

func damaged(j Journal, why string) error {
	return voice.Advise(fmt.Errorf("the %s journal is damaged: %s", j, why), "see `cordon audit verify`, then "+restartFix)
}

// unwritable advises on a failure that came without advice of its own.
func (l Log) unwritable(err error) error {
	if err == nil {
		return nil
	}
	return voice.Advise(fmt.Errorf("cannot write to the log: %w", err), "make sure that "+l.Dir+" is writable and has room")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (j Journal) anchorName() string { return string(j) + ".anchor" }

// segmentName names a file of records after the first of them.
func (j Journal) segmentName(first uint64) string { return fmt.Sprintf("%s-%012d.log", j, first) }

// listSegments returns the first record of each segment, oldest first.
func (j Journal) listSegments(dir *os.Root) (firsts []uint64, err error) {
	files, err := fs.ReadDir(dir.FS(), ".")
	for _, file := range files {
		digits := strings.TrimSuffix(strings.TrimPrefix(file.Name(), string(j)+"-"), ".log")
		if first, _ := strconv.ParseUint(digits, 10, 64); first > 0 && file.Name() == j.segmentName(first) {
			firsts = append(firsts, first)
		}
	}
	slices.Sort(firsts)
	return firsts, err
}
