package review

import (
	"iter"
	"strconv"
	"strings"
)

// rows is the format of this package's files: lines of quoted fields. Unlike
// JSON it keeps every byte of a path, and a torn last line spoils no other.
type rows []byte

func (r *rows) add(fields ...string) {
	for _, field := range fields {
		*r = append(strconv.AppendQuote(*r, field), ' ')
	}
	*r = append(*r, '\n')
}

// row is padded when read, so a field that is missing is empty.
type row []string

func (r row) at(i int) string {
	if i < len(r) {
		return r[i]
	}
	return ""
}

func (r row) number(i int) int64 {
	n, _ := strconv.ParseInt(r.at(i), 10, 64) // what is damaged counts as 0
	return n
}

func (r row) from(i int) []string { return r[min(i, len(r)):] }

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

func (r rows) all() iter.Seq[row] {
	return func(yield func(row) bool) {
		for line := range strings.Lines(string(r)) {
			var fields row
			for quoted, err := strconv.QuotedPrefix(line); err == nil; quoted, err = strconv.QuotedPrefix(line) {
				field, _ := strconv.Unquote(quoted) // it has just been checked
				fields, line = append(fields, field), strings.TrimPrefix(line[len(quoted):], " ")
			}
			if line == "\n" && !yield(fields) {
				return
			}
		}
	}
}
