package policyfile

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const (
	repositoryFile = ".cordon.toml"
	maxKeptDenies  = 20_000
)

// record is what cordon remembers, out of the agent's reach, about one
// repository's file.
type record struct {
	Version int        `json:"version"`
	Trusted string     `json:"trusted,omitempty"` // SHA-256 of the accepted bytes
	Denies  []keptDeny `json:"denies,omitempty"`  // every deny seen since then
}

type keptDeny struct {
	Kind  policy.Kind `json:"kind"`
	Value string      `json:"value"`
	Until time.Time   `json:"until,omitzero"`
}

func keep(r policy.Rule) keptDeny { return keptDeny{r.Kind, r.Value.String(), r.Until.UTC()} }

// repository is one .cordon.toml, read together with its record.
type repository struct {
	file    File
	digest  string
	trusted bool
	allows  []policy.Rule
	denies  []policy.Rule // the file's own, then those that it dropped
	dropped []policy.Rule
	unseen  bool // the file has a deny that the record lacks
	record  record
}

func (l Layers) recordPath(dir string) string {
	return filepath.Join(l.Dirs.ProjectState(dir), "trust.json")
}

// loadRepository also remembers new denies, so that deleting one changes
// nothing until the user trusts the file again.
func (l Layers) loadRepository(dir string, stamps host.Stamps) (repository, error) {
	stamps.Add(filepath.Join(dir, repositoryFile))
	stamps.Add(l.recordPath(dir))
	repo, err := l.readRepository(dir)
	if err != nil || !repo.unseen {
		return repo, err
	}
	unlock, err := host.Lock(l.Dirs.State)
	if err != nil {
		return repo, err
	}
	defer unlock()
	if repo, err = l.readRepository(dir); err != nil {
		return repo, err
	}
	return repo, l.writeRecord(dir, repo.record.Trusted, repo.denies)
}

func (l Layers) readRepository(dir string) (repo repository, err error) {
	repo.file = File{filepath.Join(dir, repositoryFile), policy.Repository, policy.Base{Home: l.Dirs.Home, Dir: dir}}
	data, err := repo.file.bytes()
	if err != nil {
		return repo, err
	}
	d, err := parse(repo.file, data)
	if err != nil {
		return repo, err
	}
	if repo.record, err = l.readRecord(dir); err != nil {
		return repo, err
	}
	sum := sha256.Sum256(data)
	repo.digest = hex.EncodeToString(sum[:])
	repo.trusted = repo.record.Trusted == repo.digest
	if !repo.trusted && dir == l.Project.Root && dir != l.Project.Main {
		main, err := l.readRecord(l.Project.Main)
		if err != nil {
			return repo, err
		}
		repo.trusted = main.Trusted == repo.digest
	}
	current := map[keptDeny]bool{}
	for _, rule := range d.rules() {
		if rule.Deny {
			repo.denies, current[keep(rule)] = append(repo.denies, rule), true
		} else {
			repo.allows = append(repo.allows, rule)
		}
	}
	for _, kept := range repo.record.Denies {
		if current[kept] {
			delete(current, kept)
			continue
		}
		value, err := policy.ParseValue(kept.Kind, kept.Value, repo.file.Base)
		if err != nil {
			return repo, l.damaged(dir, err)
		}
		source := policy.Source{Layer: policy.Repository, File: repo.file.Path, Why: "removed there, kept until `cordon trust`"}
		repo.dropped = append(repo.dropped, policy.Rule{Value: value, Deny: true, Until: kept.Until, Source: source})
	}
	repo.unseen = len(current) > 0
	repo.denies = append(repo.denies, repo.dropped...)
	return repo, nil
}

func (l Layers) readRecord(dir string) (r record, err error) {
	data, err := host.ReadFile(l.recordPath(dir), 64<<20)
	if host.Absent(err) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err == nil && r.Version != 1 {
		err = fmt.Errorf("format version %d is not known to this cordon", r.Version)
	}
	if err != nil {
		return r, l.damaged(dir, err)
	}
	return r, nil
}

func (l Layers) damaged(dir string, err error) error {
	path := l.recordPath(dir)
	return voice.Advise(fmt.Errorf("%s: %w", path, err), "remove "+path+", then run `cordon trust` in "+dir)
}

func (l Layers) writeRecord(dir, trusted string, denies []policy.Rule) error {
	r, seen := record{Version: 1, Trusted: trusted}, map[keptDeny]bool{}
	for _, rule := range denies {
		if kept := keep(rule); !seen[kept] {
			r.Denies, seen[kept] = append(r.Denies, kept), true
		}
	}
	if len(r.Denies) > maxKeptDenies {
		err := fmt.Errorf("%s has held more than %d different denies", filepath.Join(dir, repositoryFile), maxKeptDenies)
		return voice.Advise(err, "shorten it, then run `cordon trust` in "+dir)
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return host.WriteFile(l.recordPath(dir), data, 0o600)
}

// Offer is what trusting the repository's file would change.
type Offer struct {
	Path    string
	Grants  []policy.Rule
	Dropped []policy.Rule // denies that would end
	Pending bool          // false when there is nothing to accept
	Digest  string
}

// Offer reads the repository's file for the user to look at.
func (l Layers) Offer() (Offer, error) {
	repo, err := l.readRepository(l.Project.Root)
	pending := len(repo.dropped) > 0 || !repo.trusted && host.StampOf(repo.file.Path) != ""
	return Offer{repo.file.Path, repo.allows, repo.dropped, pending, repo.digest}, err
}

// Trust accepts exactly the bytes that were offered.
func (l Layers) Trust(offer Offer) error {
	unlock, err := host.Lock(l.Dirs.State)
	if err != nil {
		return err
	}
	defer unlock()
	repo, err := l.readRepository(l.Project.Root)
	if err != nil {
		return err
	}
	if repo.digest != offer.Digest {
		return voice.Advise(errors.New(offer.Path+" changed after it was shown"), "run `cordon trust` again")
	}
	own := slices.Clip(repo.denies[:len(repo.denies)-len(repo.dropped)])
	if err := l.writeRecord(l.Project.Root, repo.digest, own); err != nil {
		return err
	}
	if saved, err := l.readRecord(l.Project.Root); err != nil || saved.Trusted != repo.digest {
		return fmt.Errorf("%s does not read back as it was written", l.recordPath(l.Project.Root))
	}
	return nil
}
