package identity

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
)

// Layout is one way in which the vendor's builds are installed.
type Layout struct {
	Kind string
	// Pattern is the program's resolved path or, if it is relative, the end of it.
	// A * ends a name, and stands for a version.
	Pattern string
	// Manifest leads from the program's folder to a package.json that gives the version.
	Manifest string
	Beta     bool // all that arrives here is ahead of the stable release
	Script   bool // the program itself is a script, and wraps nothing
}

// installation is a program that lies where a layout says.
type installation struct {
	Layout
	location string // its path, with * for the version
	version  string
}

func (v Vendor) installation(path string) (installation, bool) {
	names := strings.Split(path, "/")
	for _, layout := range v.Layouts {
		if in, ok := layout.match(names); ok {
			if layout.Manifest != "" {
				in.version = manifestVersion(filepath.Join(filepath.Dir(path), layout.Manifest))
			}
			return in, true
		}
	}
	return installation{Layout: Layout{Kind: Local}}, false
}

func (l Layout) match(names []string) (installation, bool) {
	in := installation{Layout: l}
	start := len(names) - strings.Count(l.Pattern, "/") - 1
	if start < 0 {
		return in, false
	}
	// An absolute pattern starts with an empty name, as only the whole path does.
	rest := names[start:]
	for pattern := range strings.SplitSeq(l.Pattern, "/") {
		prefix, versioned := strings.CutSuffix(pattern, "*")
		version, ok := strings.CutPrefix(rest[0], prefix)
		if !ok || versioned && !validVersion(version) || !versioned && version != "" {
			return in, false
		}
		if rest = rest[1:]; versioned {
			in.version = version
		}
	}
	in.location = strings.Join(append(slices.Clip(names[:start]), l.Pattern), "/")
	return in, true
}

// manifestVersion is "" for a manifest that is missing or malformed.
func manifestVersion(path string) string {
	var manifest struct{ Version string }
	data, err := host.ReadFile(path, 1<<20)
	if err != nil || json.Unmarshal(data, &manifest) != nil || !validVersion(manifest.Version) {
		return ""
	}
	return manifest.Version
}
