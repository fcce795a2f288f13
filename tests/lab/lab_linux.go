package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Places inside the lab.
const (
	Bin   = "/mnt/bin"   // cordon's programs and the probe
	Tools = "/mnt/tools" // the real client and the peers, where they are installed
	Work  = "/mnt/work"
	// MacBin holds a cordon that takes the macOS path, against stand-ins.
	MacBin = "/mnt/macos/bin"
	// Source is the repository, read-only.
	Source = "/mnt/source"
)

const stageVariable = "CORDON_LAB_STAGE"

// Enter runs this program again inside a new lab for each engine, or for the
// one that ENGINE names, and there calls main.
func Enter(main func() int, engines ...string) int {
	var code int
	var err error
	switch os.Getenv(stageVariable) {
	case "":
		code, err = build(engines)
	case "init":
		code, err = boot()
	default:
		if err = startNetwork(); err == nil {
			code = main()
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		return 1
	}
	return code
}

func build(engines []string) (int, error) {
	dir, source, err := buildInto("./cmd/... ./tests/probe ./tests/standin ./tests/bench/empty")
	defer os.RemoveAll(dir)
	if err == nil {
		err = buildForMacOS(dir, source)
	}
	if err != nil {
		return 0, err
	}
	// Without its log of opened files, go test never reuses a result, as is right for built programs.
	args := slices.DeleteFunc(os.Args[1:], func(arg string) bool { return strings.HasPrefix(arg, "-test.testlogfile") })
	code := 0
	for _, engine := range engines {
		if only := os.Getenv("ENGINE"); only == "" || only == engine {
			status, err := start(dir, source, engine, args)
			if code = max(code, status); err != nil {
				return 0, err
			}
		}
	}
	return code, nil
}

func buildForMacOS(dir, source string) error {
	const settings = "LDFLAGS=-X cordon/internal/host.system=darwin -X cordon/internal/host.systemRoot=/mnt/macos"
	return errors.Join(
		run("make", "-C", source, "build", "BIN="+dir+"/macos/bin", "PROGRAMS=./cmd/cordon", settings),
		run("sh", "-ec", `cd "$1"; mkdir -p macos/usr/bin macos/usr/sbin; cp bin/cordon-guest bin/cordon-mcp macos/bin
			cp bin/standin macos/usr/bin/sandbox-exec; cp bin/standin macos/usr/sbin/netstat; chmod -R a+rX .`, "sh", dir))
}

func start(dir, source, engine string, args []string) (int, error) {
	defer func() { _, _ = os.RemoveAll(dir+"/work"), os.RemoveAll(dir+"/etc") }()
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = []string{
		stageVariable + "=init", "PATH=" + systemPath, "CI=" + os.Getenv("CI"),
		"CORDON_LAB_ENGINE=" + engine, "CORDON_LAB_DIR=" + dir, "CORDON_LAB_SOURCE=" + source, fmt.Sprint("CORDON_LAB_ROOT=", os.Geteuid() == 0),
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWUTS, Pdeathsig: unix.SIGKILL, Setsid: true}
	if os.Geteuid() != 0 {
		mapSelf(cmd.SysProcAttr, 0)
	} else if engine == "cgroup" {
		remove, err := ownCgroup(cmd.SysProcAttr)
		if err != nil {
			return 0, err
		}
		defer remove()
	}
	runtime.LockOSThread() // Pdeathsig follows the thread
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, fmt.Errorf("the tests need user namespaces, as cordon does: %w", err)
	}
	return cmd.ProcessState.ExitCode(), nil
}

// mapSelf makes the caller appear as id in a new user namespace.
func mapSelf(attr *syscall.SysProcAttr, id int) {
	attr.Cloneflags |= unix.CLONE_NEWUSER
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getegid(), Size: 1}}
}

// boot is the lab's init. When it ends, the kernel ends everything in the lab.
func boot() (int, error) {
	if err := furnish(os.Getenv("CORDON_LAB_DIR")); err != nil {
		return 0, err
	}
	if err := mountOwnCgroup(); err != nil {
		return 0, err
	}
	os.Setenv(stageVariable, "main")
	main, err := syscall.ForkExec("/mnt/main", os.Args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	for err == nil || errors.Is(err, unix.EINTR) {
		var status syscall.WaitStatus
		var pid int
		if pid, err = syscall.Wait4(-1, &status, 0, nil); pid == main {
			return status.ExitStatus(), nil
		}
	}
	return 0, err
}

func furnish(dir string) error {
	unix.Umask(0o022)
	script := `set -e
		mount --make-rprivate /
		mount -t proc proc /proc
		cd "$1"
		cp /proc/1/exe main
		mkdir -p work source tools etc/ssl/certs
		mount --bind -o ro "$2" source
		if [ -d "$2/.tools" ]; then mount --bind -o ro "$2/.tools" tools; fi
		for client in /usr/local/bin/claude /usr/bin/claude /opt/homebrew/bin/claude /home/linuxbrew/.linuxbrew/bin/claude; do
			if [ -e $client ]; then mount --bind /dev/null $client; fi # the machine's own must never run
		done
		for name in alternatives ld.so.cache ld.so.conf ld.so.conf.d os-release protocols services terminfo localtime; do
			if [ -e /etc/$name ]; then cp -RP /etc/$name etc/; fi
		done
		(cd /etc; for name in java-* maven/m2.conf maven/logging chromium.d fonts; do
			if [ -e $name ]; then cp -RP --parents $name "$1/etc/"; fi
		done)`
	if err := run("sh", "-c", script, "sh", dir, os.Getenv("CORDON_LAB_SOURCE")); err != nil {
		return err
	}
	passwd, group := "root:x:0:0:root:/root:/bin/sh\nsshd:x:102:65534::/run/sshd:/bin/false\nnobody:x:65534:65534::/:/bin/false\n", "root:x:0:\ntty:x:5:\nnogroup:x:65534:\n"
	for _, user := range []User{Alice, Bob} {
		passwd += fmt.Sprintf("%s:x:%d:%[2]d::/:/bin/sh\n", user.Name, user.ID)
		group += fmt.Sprintf("%s:x:%d:\n", user.Name, user.ID)
	}
	for name, content := range map[string]string{
		"networks": "", "passwd": passwd, "group": group, "hosts": "127.0.0.1 localhost lab\n::1 localhost\n" + AllowedAddr + " hosts-file.test\n",
		"resolv.conf": "nameserver " + NameServer + "\n", "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, "etc", name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	return errors.Join(
		unix.Sethostname([]byte("lab")),
		unix.Mount(dir, "/mnt", "", unix.MS_BIND|unix.MS_REC, ""),
		unix.Mount("/mnt/etc", "/etc", "", unix.MS_BIND, ""),
		unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"),
		unix.Mount("tmpfs", "/dev/shm", "tmpfs", 0, "mode=1777"),
		unix.Mount("devpts", "/dev/pts", "devpts", 0, "ptmxmode=666,mode=620"),
		unix.Mount("/dev/pts/ptmx", "/dev/ptmx", "", unix.MS_BIND, ""),
		unix.Mount("tmpfs", "/tmp", "tmpfs", 0, "mode=1777"),
	)
}
