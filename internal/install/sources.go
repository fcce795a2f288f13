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

// programSet is where the programs of one build are.
type programSet struct {
	paths  map[string]string // by name
	hashes map[string]string // that they must have, where a manifest says
	source string
}

func programsIn(dir string) programSet {
	set := programSet{paths: map[string]string{}, source: dir}
	for _, name := range systemPrograms(runtime.GOOS) {
		set.paths[name] = filepath.Join(dir, name)
	}
	return set
}

func (set programSet) read() (map[string][]byte, error) {
	programs := map[string][]byte{}
	for name, path := range set.paths {
		data, err := host.ReadFile(path, maxProgramSize)
		if wanted := set.hashes[name]; err == nil && wanted != "" && digest(data) != wanted {
			err = fmt.Errorf("%s changed while it was read", path)
		}
		if err != nil {
			return nil, voice.Advise(err, freshCopyFix)
		}
		programs[name] = data
	}
	return programs, nil
}

// gather finds the programs that a manifest lists, by their hashes, so that a
// repair never gives a damaged program a new hash.
func (m manifest) gather() (programSet, error) {
	set := programSet{map[string]string{}, map[string]string{}, m.Source}
	for _, name := range systemPrograms(runtime.GOOS) {
		path := filepath.Join(systemBin, name)
		e, _ := m.find(path)
		places := []string{path, filepath.Join(m.Source, name), staged(path), kept(path)}
		found := slices.IndexFunc(places, func(place string) bool {
			sum, err := digestOf(place)
			return err == nil && sum == e.SHA256 && (name != programName || executable(place))
		})
		if found < 0 {
			return set, voice.Advise(fmt.Errorf("no sound copy of %s is left to repair it from", path), freshCopyFix)
		}
		set.paths[name], set.hashes[name] = places[found], e.SHA256
	}
	return set, nil
}

// installedPrograms returns the build that the install's own cordon belongs to.
// After an upgrade that was cut short, that can be the old one or the new.
func installedPrograms() (programSet, error) {
	self, _ := digestOf(SystemProgram) // if it is gone, any whole build will do
	var known []manifest
	for _, path := range []string{journalPath, manifestPath} {
		if m, err := readManifest(path); err == nil {
			known = append(known, m)
		}
	}
	if len(known) == 0 {
		return programsIn(systemBin), nil
	}
	own := slices.IndexFunc(known, func(m manifest) bool {
		e, _ := m.find(SystemProgram)
		return e.SHA256 == self
	})
	return known[max(own, 0)].gather()
}

// systemFix is the command that puts the system install right. It never has
// root run a program whose hash is not the recorded one.
func systemFix() string {
	set, err := installedPrograms()
	cordon := set.paths[programName]
	if err != nil || filepath.Base(cordon) != programName || !executable(cordon) {
		return freshCopyFix
	}
	return "sudo " + voice.Word(cordon) + " install --system"
}

func withRepair(err error) error {
	if err == nil || voice.Fix(err) != "" {
		return err
	}
	return voice.Advise(err, systemFix())
}
