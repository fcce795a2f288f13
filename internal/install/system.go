package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/kernel"
	"cordon/internal/policy"
	"cordon/internal/version"
	"cordon/internal/voice"
)

// System works on the install that root owns, for all users.
type System struct {
	Self        string // the running cordon, which has the other programs beside it
	Completions Completions
	Tell        func(string)
}

// NeedRoot names the command that has it.
func (s System) NeedRoot(args string) error {
	if os.Geteuid() == 0 {
		return nil
	}
	return voice.Advise(errors.New("only root can change the system install"), "sudo "+voice.Word(s.Self)+" "+args)
}

// begin shuts out other runs, and turns the signals that would end this one into a request to stop.
func begin() (stopping context.Context, end func(), err error) {
	f, err := os.OpenFile(filepath.Join(runDir, "cordon-install.lock"), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX); err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	unix.Umask(0o022) // so that a folder is right from its first moment, whenever this is killed
	stopping, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGPIPE)
	return stopping, func() { stop(); f.Close() }, nil
}

// RootDirs stand in for a user's when root starts a program: the system's own, or
// the cordon that it is already running.
func RootDirs() host.Dirs { return host.Dirs{State: systemDir} }

// output runs one of the system's programs, or one of the install's.
func output(name string, args ...string) (string, error) {
	out, err := RootDirs().Output(host.Program{Name: name, Args: args})
	if failed := new(exec.ExitError); errors.As(err, &failed) {
		err = fmt.Errorf("`%s %s` failed: %s", name, strings.Join(args, " "), strings.Join(strings.Fields(failed.String()+" "+string(failed.Stderr)), " "))
	}
	return out, err
}

func thisMachine() machine {
	m := machine{goos: runtime.GOOS}
	if host.StampOf("/etc/apparmor.d/abi/4.0") != "" {
		m.appArmor = usernsProfile
	} else if host.StampOf(kernel.AppArmorSetting) != "" && host.StampOf("/etc/apparmor.d") != "" {
		m.appArmor = olderProfile
	}
	return m
}

// Install installs, upgrades or repairs. Whatever stops it, short of kill -9,
// leaves the install that was there or the new one, whole and locked.
func (s System) Install() error {
	stopping, end, err := begin()
	if err != nil {
		return err
	}
	defer end()
	wanted, err := s.plan()
	if err != nil {
		return err
	}
	u := upgrade{wanted: wanted, before: recorded()}
	if u.needed() {
		if err := u.run(stopping); err != nil {
			return err
		}
		for _, line := range u.report() {
			s.Tell(line)
		}
	}
	if err := s.activate(len(u.changed) > 0); err != nil {
		return voice.Advise(fmt.Errorf("cordon's files are installed, but %w", err), "put that right, then run: sudo "+SystemProgram+" install --system")
	}
	s.Tell(fmt.Sprintf("cordon %s is installed for all users, in %s", wanted.Version, systemDir))
	return nil
}

// plan returns the manifest to install. It changes nothing.
func (s System) plan() (_ manifest, err error) {
	set := programsIn(filepath.Dir(s.Self))
	if InSystem(s.Self) {
		if set, err = installedPrograms(); err != nil {
			return manifest{}, err
		}
	}
	programs, err := set.read()
	if err != nil {
		return manifest{}, err
	}
	lines, err := startupLines()
	if err != nil {
		return manifest{}, err
	}
	before := recorded()
	m := manifest{Format: manifestFormat, Version: version.String(), Source: set.source}
	for _, e := range append(thisMachine().layout(programs, s.Completions), lines...) {
		_, listed := before.find(e.Path)
		if e.Optional && (parents{}.check(filepath.Dir(e.Path)) != nil || !listed && e.foreign()) {
			continue
		}
		m = m.and(foldersFor(e, before)).and([]entry{e})
	}
	m = m.and([]entry{newEntry(manifestFile, manifestPath, nil)})
	return m, m.checkParents()
}

// foreign reports whether something that is not cordon's is in the entry's place.
func (e entry) foreign() bool {
	if _, err := os.Lstat(e.Path); host.Absent(err) || e.Kind == startupLine {
		return false
	}
	if e.Kind == symlink {
		target, _ := os.Readlink(e.Path)
		return target != e.Target
	}
	data, _ := host.ReadFile(e.Path, maxStartupFile)
	return signedBy(data) == ""
}

// foldersFor lists the folders above an entry that cordon has made or must make, outermost first.
func foldersFor(e entry, before manifest) (folders []entry) {
	for dir := range policy.Upward(filepath.Dir(e.Path)) {
		if earlier, _ := before.find(dir); !InSystem(dir) && (earlier.Kind == madeFolder || host.StampOf(dir) == "") {
			folders = slices.Insert(folders, 0, entry{Path: dir, Kind: madeFolder, Optional: true})
		}
	}
	return folders
}
