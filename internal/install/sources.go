package install

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"cordon/internal/host"
	"cordon/internal/voice"
)

const freshCopyFix = "unpack a release of cordon, or build it, and run there: sudo ./cordon install --system"

// programSet is the programs of one build.
type programSet struct {
	data   map[string][]byte // by name
	source string
	cordon string // a sound copy of cordon itself
}

// readPrograms reads those that lie in one folder.
func readPrograms(dir string) (programSet, error) {
	set := programSet{map[string][]byte{}, dir, filepath.Join(dir, programName)}
	for _, name := range systemPrograms(runtime.GOOS) {
		var err error
		if set.data[name], err = host.ReadFile(filepath.Join(dir, name), maxProgramSize); err != nil {
			return set, voice.Advise(err, freshCopyFix)
		}
	}
	return set, nil
}

// gather finds the programs that a manifest lists, by their hashes, so that a
// repair never gives a damaged program a new hash.
func (m manifest) gather() (programSet, error) {
	set := programSet{data: map[string][]byte{}, source: m.Source}
	for _, name := range systemPrograms(runtime.GOOS) {
		path := filepath.Join(systemBin, name)
		e, _ := m.find(path)
		places := []string{path, filepath.Join(m.Source, name), staged(path), kept(path)}
		found := slices.IndexFunc(places, func(place string) bool {
			set.data[name], _ = host.ReadFile(place, maxProgramSize)
			return digest(set.data[name]) == e.SHA256 && (name != programName || executable(place))
		})
		if found < 0 {
			return set, voice.Advise(fmt.Errorf("no sound copy of %s is left to repair it from", path), freshCopyFix)
		}
		set.cordon = places[found] // it is the last
	}
	return set, nil
}

// installedPrograms returns the build that the install's own cordon belongs to.
// After an upgrade that was cut short, that can be the old one or the new.
func installedPrograms() (programSet, error) {
	self, _ := host.ReadFile(SystemProgram, maxProgramSize) // if it is gone, any whole build will do
	var known []manifest
	for _, path := range []string{journalPath, manifestPath} {
		if m, err := readManifest(path); err == nil {
			known = append(known, m)
		}
	}
	if len(known) == 0 {
		return readPrograms(systemBin)
	}
	own := slices.IndexFunc(known, func(m manifest) bool {
		e, _ := m.find(SystemProgram)
		return e.SHA256 == digest(self)
	})
	return known[max(own, 0)].gather()
}

// systemFix is the command that puts the system install right. It never has
// root run a program whose hash is not the recorded one.
func systemFix() string {
	set, err := installedPrograms()
	if err != nil || filepath.Base(set.cordon) != programName {
		return freshCopyFix
	}
	return "sudo " + voice.Word(set.cordon) + " install --system"
}

func withRepair(err error) error {
	if err == nil || voice.Fix(err) != "" {
		return err
	}
	return voice.Advise(err, systemFix())
}
