package broker

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"cordon/internal/policy"
	"cordon/internal/voice"
)

const maxEntries = 100_000

func (c *call) pageSize() int { return c.powers.ResultKiB(pageKiB) << 10 }

func (c *call) readFile() ([]string, error) {
	f, err := c.open(policy.Read)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// Even opening a device or a FIFO can do something.
	if info, err := f.Stat(f.name); err == nil && !info.Mode().IsRegular() {
		return nil, f.ordinary(info)
	}
	file, info, err := f.openFile(f.dir, f.name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	from, size := c.args.Offset, info.Size()
	if from > size {
		return nil, failure{fmt.Errorf("offset %d is past the end of the file's %d bytes", from, size)}
	}
	page := make([]byte, min(int64(c.pageSize()), size-from))
	n, err := file.ReadAt(page, from)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, f.problem(err)
	}
	if err := f.commit(); err != nil {
		return nil, err
	}
	return filePage(page[:n], from, size, c.pageSize()), nil
}

// filePage returns a page's text, and a note unless that is the whole file as it is.
func filePage(page []byte, from, size int64, limit int) []string {
	if size == 0 {
		return []string{"", "[the file is empty]"}
	}
	whole, form := page, ""
	for cut := 1; cut < utf8.UTFMax && from+int64(len(page)) < size && len(whole) > 1 && !utf8.Valid(whole); cut++ {
		whole = whole[:len(whole)-1] // the page may end within a character
	}
	text := string(whole)
	if !utf8.Valid(whole) || bytes.IndexByte(whole, 0) >= 0 {
		whole, form = page[:min(len(page), base64.StdEncoding.DecodedLen(limit))], "base64 of "
		text = base64.StdEncoding.EncodeToString(whole)
	}
	end := from + int64(len(whole))
	switch {
	case end < size:
		return []string{text, fmt.Sprintf("[%sbytes %d to %d of %d; for more, call again with offset %[3]d]", form, from, end, size)}
	case from > 0 || form != "":
		return []string{text, fmt.Sprintf("[%sbytes %d to %d, the end of the file]", form, from, end)}
	}
	return []string{text}
}

func (c *call) listFolder() ([]string, error) {
	f, err := c.open(policy.Read)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	d, err := f.sub(f.name, false)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	self, err := d.Open(".")
	if err != nil {
		return nil, f.problem(err)
	}
	defer self.Close()
	names, err := self.Readdirnames(maxEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, f.problem(err)
	}
	if len(names) > maxEntries {
		return nil, voice.Advise(fmt.Errorf("%.200q has more than %d entries", f.name, maxEntries), "name the files that you need")
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !f.verdict(filepath.Join(d.path, name)).Allowed })
	slices.Sort(names)
	texts, err := c.linePage(names, func(name string) string { return entryLine(d, name) })
	if err == nil {
		err = f.commit()
	}
	if err != nil {
		return nil, err
	}
	return texts, nil
}

// entryLine never says where a link leads, which may be a real path.
func entryLine(d dir, name string) string {
	info, err := d.Lstat(name)
	if name != voice.Printable(name) || name[0] == '"' {
		name = strconv.Quote(name)
	}
	switch {
	case err != nil:
		return name
	case info.IsDir():
		return name + "/"
	case info.Mode().IsRegular():
		return fmt.Sprintf("%s\t%d bytes", name, info.Size())
	case info.Mode()&fs.ModeSymlink != 0:
		return name + "\tlink"
	}
	return name + "\tnot a regular file"
}

// linePage returns a line for each item from the call's offset on, as many as fit.
func (c *call) linePage(items []string, line func(string) string) ([]string, error) {
	if c.args.Offset > int64(len(items)) {
		return nil, failure{fmt.Errorf("offset %d is past the end of the %d entries", c.args.Offset, len(items))}
	}
	var page strings.Builder
	from, limit := int(c.args.Offset), c.pageSize()
	for i, item := range items[from:] {
		text := line(item) + "\n"
		if i > 0 && page.Len()+len(text) > limit {
			return []string{page.String(), fmt.Sprintf("[entries %d to %d of %d; for more, call again with offset %[2]d]", from, from+i, len(items))}, nil
		}
		page.WriteString(text)
	}
	return []string{cmp.Or(page.String(), "[no entries]")}, nil
}
