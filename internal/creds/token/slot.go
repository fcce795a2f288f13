package token

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/home"
	"cordon/internal/host"
	"cordon/internal/kernel"
)

// slot is a folder of the private home that one launch has to itself, and the
// next one reuses. Each bundle of roots in it ends with the launch's own CA, and
// only that end is written anew.
type slot struct {
	home home.Home
	dir  string   // relative to the home
	lock *os.File // out of the agent's reach; it also records what the files were made from
}

func takeSlot(private home.Home) (*slot, error) {
	for n := 0; ; n++ {
		lock, err := os.OpenFile(filepath.Join(private.State, fmt.Sprint("tokens-", n)), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return &slot{private, fmt.Sprint(".cordon/", n), lock}, nil
		}
		if lock.Close(); !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("lock %s: %w", lock.Name(), err)
		}
	}
}

// file is one of a slot's files: a head that lasts, and perhaps a tail made from the launch's CA.
type file struct {
	name    string
	text    string   // that the head is made from, beside the sources
	sources []string // host paths
	head    func() []byte
	tail    func(der []byte) []byte
}

func textFile(name, text string) file {
	return file{name: name, text: text, head: func() []byte { return []byte(text) }}
}

const recordVersion = "1"

// fill brings the files up to date. The record is a cache: without it, all are made again.
func (s *slot) fill(files []file, der []byte) error {
	root, err := os.OpenRoot(s.home.Dir())
	if err != nil {
		return err
	}
	defer root.Close()
	last, _ := io.ReadAll(s.lock)
	record := ""
	for _, f := range files {
		from := recordVersion + f.text
		for _, source := range f.sources {
			from += "\x00" + source + string(host.StampOf(source))
		}
		key := f.name + "-" + host.Key(from+"/x") + " "
		_, known, _ := strings.Cut(string(last), key)
		known, _, _ = strings.Cut(known, "\n")
		var tail []byte
		if f.tail != nil {
			tail = f.tail(der)
		}
		name := filepath.Join(s.dir, f.name)
		state, err := patch(root, name, known, tail)
		if err != nil {
			head := f.head()
			if err := s.home.Write(name, append(head, tail...)); err != nil {
				return err
			}
			state = fmt.Sprint(len(head), " ", host.StampOf(filepath.Join(s.home.Dir(), name)))
		}
		record += key + state + "\n"
	}
	_, err = s.lock.WriteAt([]byte(record+strings.Repeat("\n", max(len(last)-len(record), 0))), 0)
	return err
}

var errStale = errors.New("the file is not as it was left")

// patch replaces a file's tail, if it is the very file whose state was recorded:
// the length of its head, and its stamp. It returns the new state.
func patch(root *os.Root, name, state string, tail []byte) (string, error) {
	length, stamp, _ := strings.Cut(state, " ")
	at, err := strconv.ParseInt(length, 10, 64)
	if err != nil {
		return "", err
	}
	f, err := root.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	var st unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &st); err != nil || kernel.Stamp(&st) != stamp {
		return "", errStale
	}
	if tail == nil {
		return state, nil
	}
	// Padding costs less than to cut the file short.
	tail = append(tail, strings.Repeat("\n", int(max(st.Size-at-int64(len(tail)), 0)))...)
	if _, err := f.WriteAt(tail, at); err != nil {
		return "", err
	}
	err = unix.Fstat(int(f.Fd()), &st)
	return length + " " + kernel.Stamp(&st), err
}
