package main

import (
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/sbpl"
)

// call is one system call that waits for its verdict.
type call struct {
	profile *sbpl.Profile
	tid     int
	args    [6]uint64
}

// operand locates a path among the arguments: its folder's descriptor, or cwd, then its text.
type operand struct{ dir, text int }

const cwd = -1

func calls() map[uint32]func(call) bool {
	at := operand{0, 1}
	judges := map[uint32]func(call) bool{
		unix.SYS_OPENAT:     func(c call) bool { return c.open(at, c.args[2]) },
		unix.SYS_FACCESSAT:  func(c call) bool { return c.access(at, c.args[2]) },
		unix.SYS_FACCESSAT2: func(c call) bool { return c.access(at, c.args[2]) },
		unix.SYS_STATX:      func(c call) bool { return c.file(sbpl.FileReadMetadata, at, false) },
		unix.SYS_UNLINKAT:   func(c call) bool { return c.file(sbpl.FileWriteUnlink, at, false) },
		unix.SYS_MKDIRAT:    func(c call) bool { return c.create(at) },
		unix.SYS_SYMLINKAT:  func(c call) bool { return c.create(operand{1, 2}) },
		unix.SYS_LINKAT:     func(c call) bool { return c.file(sbpl.FileLink, at, false) && c.create(operand{2, 3}) },
		unix.SYS_RENAMEAT:   func(c call) bool { return c.rename(at, operand{2, 3}) },
		unix.SYS_RENAMEAT2:  func(c call) bool { return c.rename(at, operand{2, 3}) },
		unix.SYS_FCHMODAT:   func(c call) bool { return c.chmod(at, c.args[2]) },
		unix.SYS_CONNECT:    func(c call) bool { return c.network(sbpl.NetworkOutbound, 1) },
		unix.SYS_SENDTO:     func(c call) bool { return c.network(sbpl.NetworkOutbound, 4) },
		unix.SYS_BIND:       func(c call) bool { return c.network(sbpl.NetworkBind, 1) },
		unix.SYS_KILL:       func(c call) bool { return c.allows(sbpl.Signal, kinship(int(int32(c.args[0])))) },
	}
	maps.Copy(judges, olderCalls())
	return judges
}

func (c call) allows(op sbpl.Operation, target string) bool {
	access, err := sbpl.ParseAccess(op, target)
	return err == nil && c.profile.Eval(access).Allowed
}

func (c call) memory(address uint64, size int) []byte {
	data := make([]byte, size)
	mem, err := os.Open(fmt.Sprintf("/proc/%d/mem", c.tid))
	if err != nil {
		return data
	}
	defer mem.Close()
	_, _ = mem.ReadAt(data, int64(address)) // short at the end of a mapping
	return data
}

func (c call) place(o operand, follow bool) host.Place {
	dir := "cwd"
	if o.dir != cwd && int32(c.args[o.dir]) != unix.AT_FDCWD {
		dir = fmt.Sprint("fd/", int32(c.args[o.dir]))
	}
	return c.resolve(dir, unix.ByteSliceToString(c.memory(c.args[o.text], 4096)), follow)
}

func (c call) resolve(dir, path string, follow bool) host.Place {
	if path == "" {
		return host.Place{} // a descriptor that is already open
	}
	if !filepath.IsAbs(path) {
		dir, _ = os.Readlink(fmt.Sprintf("/proc/%d/%s", c.tid, dir))
		path = dir + "/" + path
	}
	// Linux's own folders have no counterpart in a profile.
	if !strings.HasPrefix(path, "/mnt/work/") && !strings.HasPrefix(path, "/tmp/") && path != "/etc/networks" {
		return host.Place{}
	}
	if follow {
		place, _ := new(host.Resolver).Resolve(path)
		return place
	}
	parent, name := filepath.Split(strings.TrimRight(path, "/"))
	place, _ := new(host.Resolver).Resolve(parent)
	place.Path = filepath.Join(place.Path, name)
	_, err := os.Lstat(place.Path)
	place.Exists = err == nil
	return place
}

// file also asks about each link on the way, as macOS does.
func (c call) file(op sbpl.Operation, o operand, follow bool) bool {
	place := c.place(o, follow)
	for _, link := range place.Links {
		if !c.allows(sbpl.FileReadMetadata, link.Path) {
			return false
		}
	}
	return !place.Exists || c.allows(op, place.Path)
}

func (c call) create(o operand) bool {
	place := c.place(o, false)
	return place.Path == "" || place.Exists || c.allows(sbpl.FileWriteCreate, place.Path)
}

func (c call) open(o operand, flags uint64) bool {
	mode := flags & unix.O_ACCMODE
	return flags&unix.O_PATH != 0 || (flags&unix.O_CREAT == 0 || c.create(o)) &&
		(mode == unix.O_WRONLY || c.file(sbpl.FileReadData, o, true)) && (mode == unix.O_RDONLY || c.file(sbpl.FileWriteData, o, true))
}

func (c call) access(o operand, mode uint64) bool {
	return mode&unix.W_OK == 0 || c.file(sbpl.FileWriteData, o, true)
}

func (c call) rename(from, to operand) bool {
	return c.file(sbpl.FileWriteUnlink, from, false) && c.file(sbpl.FileWriteUnlink, to, false) && c.create(to)
}

func (c call) chmod(o operand, mode uint64) bool {
	return c.file("file-write-mode", o, true) && (mode&(unix.S_ISUID|unix.S_ISGID) == 0 || c.file("file-write-setugid", o, true))
}

func (c call) network(op sbpl.Operation, arg int) bool {
	if c.args[arg] == 0 {
		return true
	}
	raw := c.memory(c.args[arg], int(min(c.args[arg+1], 128))+24)
	var addr netip.Addr
	switch binary.NativeEndian.Uint16(raw) {
	case unix.AF_UNIX:
		place := c.resolve("cwd", unix.ByteSliceToString(raw[2:max(c.args[arg+1], 2)]), true)
		return place.Path == "" || c.allows(op, place.Path)
	case unix.AF_INET:
		addr = netip.AddrFrom4([4]byte(raw[4:]))
	case unix.AF_INET6:
		addr = netip.AddrFrom16([16]byte(raw[8:]))
	default:
		return true
	}
	proto := make([]byte, 32)
	n, _ := unix.Getxattr(fmt.Sprintf("/proc/%d/fd/%d", c.tid, c.args[0]), "system.sockprotoname", proto)
	return n >= 3 && c.allows(op, strings.ToLower(string(proto[:3]))+":"+netip.AddrPortFrom(addr, binary.BigEndian.Uint16(raw[2:])).String())
}

// kinship says whether a process was started under this stand-in.
func kinship(pid int) string {
	for pid > 1 {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) < 2 {
			break
		}
		if pid, _ = strconv.Atoi(fields[1]); pid == os.Getpid() {
			return "same-sandbox"
		}
	}
	return "others"
}
