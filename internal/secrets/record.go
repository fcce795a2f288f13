package secrets

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const recordHeader = "cordon secrets 1"

// folder is what a search saw in one folder.
type folder struct {
	stamp    string
	children []string // folders
	suspects []string // files
}

// verdict is what was decided about a suspect.
type verdict struct {
	stamp  string // of the file and the index, for one that stays open
	folder uint64 // the inode of its folder, for one that is hidden
}

func (v verdict) hidden() bool { return v.folder != 0 }

// record is kept between launches. Paths are relative to the project.
type record struct {
	folders  map[string]folder
	verdicts map[string]verdict
}

func newRecord() record { return record{map[string]folder{}, map[string]verdict{}} }

// encode writes fields that end in NUL, with lists joined by slashes: no name
// holds either, and every launch reads this, which JSON would make slow.
func (r record) encode() []byte {
	fields := []string{recordHeader}
	for name, f := range r.folders {
		fields = append(fields, "folder", name, f.stamp, strings.Join(f.children, "/"), strings.Join(f.suspects, "/"))
	}
	for name, v := range r.verdicts {
		fields = append(fields, "file", name, v.stamp, strconv.FormatUint(v.folder, 10), "")
	}
	return []byte(strings.Join(append(fields, "end"), "\x00"))
}

func decode(data []byte) (record, error) {
	const width = 5
	fields := strings.Split(string(data), "\x00")
	r := record{make(map[string]folder, len(fields)/width), map[string]verdict{}}
	if fields[0] != recordHeader || len(fields)%width != 2 || fields[len(fields)-1] != "end" {
		return r, errors.New("it is damaged, or from a later cordon")
	}
	list := func(joined string) []string {
		if joined == "" {
			return nil
		}
		return strings.Split(joined, "/")
	}
	for f := fields[1:]; len(f) > 1; f = f[width:] {
		if f[0] == "folder" {
			r.folders[f[1]] = folder{f[2], list(f[3]), list(f[4])}
			continue
		}
		inode, err := strconv.ParseUint(f[3], 10, 64)
		if err != nil {
			return r, fmt.Errorf("it is damaged: %w", err)
		}
		r.verdicts[f[1]] = verdict{f[2], inode}
	}
	return r, nil
}
