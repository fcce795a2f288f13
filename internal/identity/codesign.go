package identity

import (
	"fmt"
	"slices"

	"cordon/internal/host"
)

// Signer is who signed a Mach-O file. Unless it is verified, these are the file's own claims.
type Signer struct {
	Claims
	Verified bool `json:"verified,omitempty"` // by codesign, as the vendor's
}

// requirement is cordon's own. The two fields mark Apple's Developer ID authority
// and a Developer ID certificate, which a team's development builds lack.
func (v Vendor) requirement() string {
	return `anchor apple generic and identifier "` + v.Identifier + `"` +
		` and certificate 1[field.1.2.840.113635.100.6.2.6] exists and certificate leaf[field.1.2.840.113635.100.6.1.13] exists` +
		` and certificate leaf[subject.OU] = "` + v.Team + `"`
}

func (r Registry) signer(c Content) Signer {
	if len(c.Signatures) == 0 {
		return Signer{}
	}
	first := c.Signatures[0].Claims
	if slices.ContainsFunc(c.Signatures, func(s Signature) bool {
		return s.Class != first.Class || s.Identifier != first.Identifier || s.Team != first.Team
	}) {
		return Signer{Claims: Claims{Class: Mixed}}
	}
	return Signer{first, c.verified == r.Vendor.requirement()}
}

// confirm asks codesign about a file that claims to be the vendor's. Only a yes
// is remembered, since a no may be a passing failure.
func (r Registry) confirm(path string, stamp host.Stamp, c Content) Content {
	claimed := r.signer(c)
	if claimed.Verified || claimed.Class != DeveloperID || claimed.Identifier != r.Vendor.Identifier || claimed.Team != r.Vendor.Team {
		return c
	}
	requirement := r.Vendor.requirement()
	_, err := r.Dirs.Output(host.Program{Name: r.Codesign, Args: []string{"--verify", "--strict", "--all-architectures", "-R=" + requirement, path}})
	// codesign takes a path, which must still name the file that was hashed.
	if err == nil && host.StampOf(path) == stamp {
		c.verified = requirement
		r.remember(path, stamp, c)
	}
	return c
}

// String never lets a claim read as a fact.
func (s Signer) String() string {
	switch {
	case s.Verified:
		return fmt.Sprintf("%s, as %s of team %s; verified by codesign", s.Authority, s.Identifier, s.Team)
	case s.Class == "":
		return "nobody: this kind of file carries no signature"
	case s.Class == Unsigned:
		return "nobody: it is unsigned"
	case s.Class == AdHoc:
		return fmt.Sprintf("nobody: it is signed ad hoc, as %q", s.Identifier)
	case s.Class == Damaged:
		return "nobody: its signature cannot be read"
	case s.Class == Mixed:
		return "NOT VERIFIED: its architectures are signed differently"
	}
	return fmt.Sprintf("NOT VERIFIED: it claims %q (%s), as %q of team %q", s.Authority, s.Class, s.Identifier, s.Team)
}
