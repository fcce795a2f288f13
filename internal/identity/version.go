package identity

import (
	"bytes"
	"strings"
)

const (
	maxVersion        = 64
	digits            = "0123456789"
	versionCharacters = digits + ".-+abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// release returns the numbers that a version starts with, and the rest.
func release(version string) (numbers, suffix string) {
	suffix = strings.TrimLeft(version, digits+".")
	return strings.TrimSuffix(version, suffix), suffix
}

// validVersion accepts numbers with dots between, and a suffix after "-" or "+".
func validVersion(text string) bool {
	numbers, suffix := release(text)
	return len(text) <= maxVersion && !strings.Contains("."+numbers+".", "..") &&
		(suffix == "" || strings.ContainsAny(suffix[:1], "-+") && strings.Trim(suffix, versionCharacters) == "")
}

func prerelease(version string) bool {
	_, suffix := release(version)
	return strings.HasPrefix(suffix, "-")
}

// versionAfter returns the first version that follows mark and ends within data.
func versionAfter(data []byte, mark string) string {
	for mark != "" {
		var found bool
		if _, data, found = bytes.Cut(data, []byte(mark)); !found {
			break
		}
		text := data[:min(len(data), maxVersion+1)]
		rest := bytes.TrimLeft(text, versionCharacters)
		if version := string(text[:len(text)-len(rest)]); len(rest) > 0 && validVersion(version) {
			return version
		}
	}
	return ""
}
