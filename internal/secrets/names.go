package secrets

import (
	"path"
	"slices"
	"strings"
)

// suspicion is what a file's name says about it.
type suspicion uint8

const (
	harmless suspicion = iota
	secret
	secretIfKey // public certificates have the same names
)

func suspect(name string) suspicion {
	name = strings.ToLower(name)
	ext := path.Ext(name)
	switch {
	case strings.HasPrefix(name, ".env.") || strings.HasPrefix(name, ".env-") || strings.HasPrefix(name, ".env_") || ext == ".env" || name == ".dev.vars":
		words := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' })
		if slices.ContainsFunc(words, isExample) {
			return harmless
		}
		return secret
	case ext == ".p12" || ext == ".pfx":
		return secret
	case ext == ".pem" || ext == ".key" || ext == ".p8" || ext == ".ppk":
		return secretIfKey
	case ext == "" && (strings.HasPrefix(name, "id_") || hasSuffix(name, "_key", "-key", "_rsa", "_ecdsa", "_ed25519")):
		return secretIfKey
	case ext == ".json" && (strings.Contains(name, "service-account") || strings.Contains(name, "service_account") || strings.Contains(name, "serviceaccount") || strings.Contains(name, "adminsdk")):
		return secretIfKey
	}
	return harmless
}

func isExample(word string) bool {
	return slices.Contains([]string{"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}, word)
}

func hasSuffix(name string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// foreign reports folders of other people's code and of build output, whose keys are test data.
func foreign(name string) bool {
	switch name {
	case ".git", "node_modules", "vendor", "target", "site-packages", "__pycache__", ".venv", "venv", ".tox", ".cache", ".gradle", ".terraform", ".next", ".yarn", ".pnpm-store", "Pods":
		return true
	}
	return false
}
