// Package identity tells the builds of one program apart, and keeps the record
// of those that the user has approved.
//
// It never runs a build. What a file says of itself is shown as a claim, and
// only the system's verifier turns a claim into a signer. A build that a sandbox
// could have written, or whose wrapper cannot be followed, can be approved only
// by its exact bytes.
package identity

import (
	"path/filepath"

	"cordon/internal/host"
)

// Vendor is what is known of the program's makers.
type Vendor struct {
	Layouts     []Layout // the first that matches counts
	VersionMark string   // the text that comes before the version in a build's bytes
	Identifier  string   // of their macOS signature
	Team        string
}

// SystemCodesign is the verifier that macOS ships.
const SystemCodesign = "/usr/bin/codesign"

// Registry inspects builds, and keeps one user's approvals.
type Registry struct {
	Dirs     host.Dirs
	Vendor   Vendor
	Codesign string // an absolute path
}

func (r Registry) path(name string) string { return filepath.Join(r.Dirs.State, "builds", name) }

// Evidence is what tells a build from others. It is part of the stored formats.
type Evidence struct {
	Path     string `json:"path"`     // by which it is launched
	Resolved string `json:"resolved"` // the program at the end of its chain
	Kind     string `json:"kind"`     // of install: a Layout's, or Local
	Version  string `json:"version,omitempty"`
	SHA256   string `json:"sha256"`        // of Resolved
	Via      string `json:"via,omitempty"` // a digest of the wrappers on the way
	Signer   Signer `json:"signer,omitzero"`
}

// Local is the kind of a build that is in no vendor's layout.
const Local = "local"

// Build is one inspected copy of the program.
type Build struct {
	Evidence
	Chain  []File  `json:"chain"`           // the file that a launch starts, then what it leads to
	Groups []Group `json:"groups"`          // by which it can be approved: the widest first, Exact last
	Limit  string  `json:"limit,omitempty"` // why Exact is the only one

	exposed bool // a sandbox could have written part of the chain
}

// File is one step of a chain.
type File struct {
	Path     string     `json:"path"` // as it was named
	Links    []Link     `json:"links,omitempty"`
	Resolved string     `json:"resolved"`
	Stamp    host.Stamp `json:"-"` // of the descriptor that was hashed
	Content
}

// Link is a symbolic link on the way to a file.
type Link struct {
	Path   string `json:"path"`
	Target string `json:"target"`
}

// Content is what a file's bytes say.
type Content struct {
	Format     Format      `json:"format"`
	SHA256     string      `json:"sha256"`
	Version    string      `json:"version,omitempty"`
	Signatures []Signature `json:"signatures,omitempty"` // one for each architecture

	script   []byte // the whole of a short script
	verified string // the requirement that the verifier accepted
}

// Format is how the kernel would start a file.
type Format string

// The formats.
const (
	ELF     Format = "ELF"
	MachO   Format = "Mach-O"
	Script  Format = "script"
	Unknown Format = "unknown"
)
