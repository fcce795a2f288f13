package identity

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/host"
)

// The cache has one small file for each program, so that launches never contend
// for it. Its fields are parted by NUL, which no path holds: every launch reads
// an entry, and preparing a JSON decoder takes longer than all the rest.
const (
	cacheDir    = "hashes"
	cacheFormat = "1" // raise it whenever scan learns something new
	maxEntry    = 1 << 20
)

const (
	fieldCacheFormat = iota
	fieldPath
	fieldStamp
	fieldFormat
	fieldSHA256
	fieldVersion
	fieldVerified
	fieldSignatures
	fieldScript // last, since it may hold anything
	fieldCount
)

// entryEnd shows that a crash did not cut an entry short.
const entryEnd = "\x00end"

func (r Registry) entry(name string) (fields []string, ok bool) {
	data, err := host.ReadFile(r.path(filepath.Join(cacheDir, name)), maxEntry)
	text, whole := strings.CutSuffix(string(data), entryEnd)
	fields = strings.SplitN(text, "\x00", fieldCount)
	return fields, err == nil && whole && len(fields) == fieldCount && fields[fieldCacheFormat] == cacheFormat
}

func (r Registry) recall(path string, stamp host.Stamp) (Content, bool) {
	fields, ok := r.entry(host.Key(path))
	if !ok || fields[fieldStamp] != string(stamp) {
		return Content{}, false
	}
	c := Content{Format: Format(fields[fieldFormat]), SHA256: fields[fieldSHA256], Version: fields[fieldVersion], verified: fields[fieldVerified]}
	if script := fields[fieldScript]; script != "" {
		c.script = []byte(script)
	}
	return c, c.Format != MachO || json.Unmarshal([]byte(fields[fieldSignatures]), &c.Signatures) == nil
}

// remember passes over failures, whose only cost is hashing again.
func (r Registry) remember(path string, stamp host.Stamp, c Content) {
	signatures, err := json.Marshal(c.Signatures)
	if err != nil || os.MkdirAll(r.path(cacheDir), 0o700) != nil {
		return
	}
	r.prune()
	fields := [fieldCount]string{
		fieldCacheFormat: cacheFormat, fieldPath: path, fieldStamp: string(stamp), fieldFormat: string(c.Format), fieldSHA256: c.SHA256,
		fieldVersion: c.Version, fieldVerified: c.verified, fieldSignatures: string(signatures), fieldScript: string(c.script),
	}
	_ = host.WriteIn(r.path(cacheDir), host.Key(path), []byte(strings.Join(fields[:], "\x00")+entryEnd))
}

// prune drops the entries of files that have changed or gone.
func (r Registry) prune() {
	names, _ := os.ReadDir(r.path(cacheDir))
	for _, name := range names {
		if strings.HasPrefix(name.Name(), ".") {
			continue // another launch is writing it
		}
		if fields, ok := r.entry(name.Name()); !ok || string(host.StampOf(fields[fieldPath])) != fields[fieldStamp] {
			_ = os.Remove(r.path(filepath.Join(cacheDir, name.Name())))
		}
	}
}
