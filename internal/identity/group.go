package identity

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"cordon/internal/voice"
)

// GroupKind is what the builds of a group have in common.
type GroupKind string

// The kinds of group.
const (
	Exact     GroupKind = "exact"   // their bytes
	BySigner  GroupKind = "signer"  // an identifier and a team, verified
	ByChannel GroupKind = "channel" // an install location
)

// GroupKinds lists them.
func GroupKinds() []GroupKind { return []GroupKind{Exact, BySigner, ByChannel} }

// Track is the line of releases that a group covers.
type Track string

// The tracks. No build is on Joined: only an approval can be.
const (
	Stable Track = "stable"
	Beta   Track = "beta"
	Joined Track = "stable+beta"
)

// Group is a set of builds that one approval covers.
type Group struct {
	Kind  GroupKind `json:"kind"`
	Name  string    `json:"name"`            // a SHA-256, "identifier team", or a location
	Track Track     `json:"track,omitempty"` // none for Exact
	Via   string    `json:"via,omitempty"`   // as in Evidence: wrappers never change unasked
}

// Label is the name in full, for a log.
func (g Group) Label() string {
	if g.Track == "" {
		return g.Name
	}
	return fmt.Sprintf("%s (%s)", g.Name, g.Track)
}

func (g Group) covers(other Group) bool {
	if g.Track == Joined {
		other.Track = Joined
	}
	return g == other
}

func (g Group) valid() bool {
	tracked := slices.Contains([]Track{Stable, Beta, Joined}, g.Track)
	return g.Name != "" && (g.Kind == Exact && g.Track == "" || tracked && (g.Kind == BySigner || g.Kind == ByChannel))
}

// groups returns those by which a build can be approved, and why none is wider than Exact.
func (w *walk) groups(b *Build) (groups []Group, limit string) {
	end, exact := w.last(), Group{Kind: Exact, Name: b.SHA256, Via: b.Via}
	wide := Group{Kind: ByChannel, Name: w.installed.location, Track: Stable, Via: b.Via}
	if w.installed.Beta || prerelease(b.Version) || prerelease(end.Version) {
		wide.Track = Beta
	}
	if b.Signer.Verified {
		wide.Kind, wide.Name = BySigner, w.Vendor.Identifier+" "+w.Vendor.Team
	}
	switch {
	case w.exposed != "":
		limit = "a sandbox could have written or redirected " + w.Dirs.Short(w.exposed)
	case w.doubted != "":
		limit = w.doubted
	case end.Format == MachO && !b.Signer.Verified:
		limit = "it has no signature that codesign verifies as the vendor's"
	case wide.Name == "":
		limit = "it is not where the vendor's installers put a build"
	case end.Format == Unknown:
		limit = "it is neither a program nor a script"
	case b.Version == "":
		limit = "its version is not known, so it could be stable or beta"
	case !utf8.ValidString(wide.Name):
		limit = "its path is not valid UTF-8"
	default:
		return []Group{wide, exact}, ""
	}
	return []Group{exact}, limit
}

// Choice is how the user wants a build approved.
type Choice struct {
	Kind GroupKind // "" leaves it to cordon
	Join bool      // stable with beta
}

func (b *Build) exact() Group { return b.Groups[len(b.Groups)-1] }

func (b *Build) choose(c Choice) (Group, error) {
	fix := "cordon approve " + voice.Word(b.Path)
	group := b.Groups[0]
	switch {
	case c.Kind == Exact:
		group = b.exact()
	case group.Kind == Exact && (c.Kind != "" || c.Join):
		return Group{}, voice.Advise(fmt.Errorf("%s can be approved only by its exact bytes: %s", b.Path, b.Limit), fix)
	case c.Kind != "" && c.Kind != group.Kind:
		return Group{}, voice.Advise(fmt.Errorf("%s can be approved by %s, but not by %s", b.Path, group.Kind, c.Kind), fix)
	}
	if c.Join && group.Kind != Exact {
		group.Track = Joined
	}
	return group, nil
}
