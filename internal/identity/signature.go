package identity

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"

	codesign "github.com/blacktop/go-macho/pkg/codesign/types"
)

// Class is the sort of signature that a file has.
type Class string

// The classes.
const (
	Unsigned         Class = "unsigned"
	AdHoc            Class = "ad hoc"
	Development      Class = "development"
	DeveloperID      Class = "Developer ID"
	OtherCertificate Class = "other certificate"
	Damaged          Class = "damaged"
	Mixed            Class = "mixed" // of a file whose architectures disagree
)

// Claims is what a signature says about who made it.
type Claims struct {
	Class       Class  `json:"class"`
	Identifier  string `json:"identifier,omitempty"`
	Team        string `json:"team,omitempty"`
	Authority   string `json:"authority,omitempty"`   // the signing certificate's name
	Requirement string `json:"requirement,omitempty"` // the designated one
}

// Signature is that of one architecture.
type Signature struct {
	Architecture string `json:"architecture"`
	CDHash       string `json:"cdhash,omitempty"`
	Claims
}

const (
	maxBlobs        = 64
	maxClaim        = 256
	maxRequirements = 4 << 10 // they are parsed by recursion
)

// blob returns what lies at offset, if it has the magic number.
func (s span) blob(offset uint64, magic codesign.Magic) span {
	if s.big(offset) != uint64(magic) {
		return nil
	}
	return s.cut(offset, s.big(offset+4))
}

// read leaves the class as it is if the signature is malformed.
func (s *Signature) read(data span) {
	data = data.blob(0, codesign.MAGIC_EMBEDDED_SIGNATURE)
	var directory, requirements, cms span
	for i := range min(data.big(8), maxBlobs) {
		offset := data.big(16 + 8*i)
		switch slot := codesign.SlotType(data.big(12 + 8*i)); {
		case slot == codesign.CSSLOT_REQUIREMENTS:
			requirements = data.blob(offset, codesign.MAGIC_REQUIREMENTS)
		case slot == codesign.CSSLOT_CMS_SIGNATURE:
			cms = data.blob(offset, codesign.MAGIC_BLOBWRAPPER).from(8)
		case slot == codesign.CSSLOT_CODEDIRECTORY || slot >= codesign.CSSLOT_ALTERNATE_CODEDIRECTORIES && slot < codesign.CSSLOT_CMS_SIGNATURE:
			// The system goes by the directory with the strongest hash.
			if other := data.blob(offset, codesign.MAGIC_CODEDIRECTORY); strengthOf(other) > strengthOf(directory) {
				directory = other
			}
		}
	}
	if directory == nil {
		return
	}
	const firstWithTeam, adHocFlag = 0x20200, 0x2
	s.CDHash, s.Identifier, s.Requirement = cdHash(directory), directory.text(20), designated(requirements)
	if directory.big(8) >= firstWithTeam {
		s.Team = directory.text(48)
	}
	if directory.big(12)&adHocFlag != 0 || len(cms) == 0 {
		s.Class = AdHoc
	} else if leaf := signingCertificate(cms); leaf != nil {
		s.Class, s.Authority = classOf(leaf), clip(leaf.Subject.CommonName, maxClaim)
	}
}

// text returns the string that a field points to.
func (s span) text(field uint64) string {
	if s.big(field) == 0 {
		return ""
	}
	text, _, _ := bytes.Cut(s.from(s.big(field)), []byte{0})
	return clip(string(text), maxClaim)
}

// clip also replaces invalid UTF-8 as JSON does, so that text reads back as it was stored.
func clip(text string, limit int) string { return string([]rune(text[:min(len(text), limit)])) }

// strength orders the hashes that a code directory can use.
type strength int

const (
	noHash strength = iota
	withSHA1
	withShortSHA256
	withSHA256
	withSHA384
)

func strengthOf(directory span) strength {
	byType := [...]strength{1: withSHA1, 2: withSHA256, 3: withShortSHA256, 4: withSHA384}
	if len(directory) < 44 || int(directory[37]) >= len(byType) {
		return noHash
	}
	return byType[directory[37]]
}

// cdHash is cut to 20 bytes, as the system shows it.
func cdHash(directory span) string {
	switch strengthOf(directory) {
	case withSHA1:
		sum := sha1.Sum(directory)
		return hex.EncodeToString(sum[:])
	case withSHA384:
		sum := sha512.Sum384(directory)
		return hex.EncodeToString(sum[:20])
	}
	sum := sha256.Sum256(directory)
	return hex.EncodeToString(sum[:20])
}

// designated gives a digest for a requirement that it cannot print, so that a change still shows.
func designated(set span) string {
	for i := range min(set.big(8), maxBlobs) {
		if set.big(12+8*i) != uint64(codesign.DesignatedRequirementType) {
			continue
		}
		if len(set) <= maxRequirements {
			header := codesign.RequirementsBlob{Magic: codesign.MAGIC_REQUIREMENTS, Length: uint32(len(set)), Data: uint32(set.big(8))}
			if all, err := codesign.ParseRequirementSet(header, set.from(12)); err == nil {
				return clip(all[i].Detail, 4*maxRequirements)
			}
		}
		sum := sha256.Sum256(set)
		return "unreadable, with SHA-256 " + hex.EncodeToString(sum[:])
	}
	return ""
}
