package netd

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
	"cordon/linuxnet/hooks"
)

// records is a folder under /run with a file for each launch: a line with its
// owner and cgroup, then its grants. It lets the next service take over.
type records string

const recordHead = "%d %d %d %q\n"

func (dir records) path(number uint16) string { return filepath.Join(string(dir), fmt.Sprint(number)) }

func (dir records) write(l *launch, grants *wire.Update) error {
	frame, err := wire.Marshal(grants)
	if err != nil {
		return err
	}
	path := dir.path(l.number)
	if err := os.WriteFile(path+".new", append(fmt.Appendf(nil, recordHead, l.owner.uid, l.owner.pid, l.cgroup.id, l.cgroup.path), frame...), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (dir records) remove(number uint16) error {
	if err := os.Remove(dir.path(number)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// recover takes over the launches that still run, and clears what dead ones left.
func (r *registry) recover() error {
	if err := os.MkdirAll(string(r.records), 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(string(r.records))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(string(r.records), entry.Name())
		if number, err := strconv.ParseUint(entry.Name(), 10, 16); err != nil || !r.adopt(uint16(number), path) {
			_ = os.Remove(path)
		}
	}
	return nil
}

func (r *registry) adopt(number uint16, path string) bool {
	data, _ := os.ReadFile(path)
	head, frame, _ := bytes.Cut(data, []byte("\n"))
	l := &launch{number: number, open: true}
	var id uint64
	var dir string
	if _, err := fmt.Sscanf(string(head)+"\n", recordHead, &l.owner.uid, &l.owner.pid, &id, &dir); err != nil {
		return false
	}
	var err error
	if l.cgroup, err = openCgroup(r.cgroups, dir); err != nil {
		return false
	}
	// The id is 0 until the launch's first grants.
	if id != 0 && l.cgroup.id != id || l.cgroup.deserted() && unix.Unlinkat(r.cgroups, "."+dir, unix.AT_REMOVEDIR) == nil {
		unix.Close(l.cgroup.fd)
		return false
	}
	message, err := wire.Unmarshal(frame)
	grants, ok := message.(*wire.Update)
	if err != nil || !ok || checkUpdate(grants) != nil {
		grants = &wire.Update{}
	}
	if l.hooks, err = hooks.Recover(l.cgroup.fd); err != nil {
		// Half of its confinement is gone, so it loses its network rather than go on.
		r.tell(fmt.Sprintf("launch %d has lost its eBPF programs, and is cut off: %v", number, err))
		grants, l.owner.pid = &wire.Update{}, 0
	}
	l.grant(grants)
	r.launches[number] = l
	return true
}
