package toolchain

import (
	"bytes"
	"path"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// tableFormat says which keys of a TOML file are kept. Each is a dotted path, in
// which * stands for one name, and keeps all that is below it.
type tableFormat struct {
	keys         string
	texts        string // these are kept only as text, since as a table they hold a token
	certificates string
}

func (f tableFormat) filter(c *copier, source string, data []byte) []byte {
	var tree map[string]any
	if err := toml.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &tree); err != nil {
		return unreadable(source)
	}
	kept := f.keep(tree, "", func(file string) string {
		return c.certificates(filepath.Dir(source), file) // cargo's paths start above its folder
	})
	if kept == nil {
		return nil
	}
	out, _ := toml.Marshal(kept) // it was just read from TOML
	return out
}

// unreadable is the copy of a file that does not parse. It makes the tool fail
// as it does outside, instead of turning to a registry that the user did not choose.
func unreadable(source string) []byte {
	return []byte("cordon could not parse " + source + "; correct it outside, and launch again\n")
}

// keep returns what is left of a value, or nil.
func (f tableFormat) keep(value any, at string, certificates func(string) string) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, child := range value {
			if child = f.keep(child, at+"/"+strings.ReplaceAll(key, "/", "-"), certificates); child != nil {
				kept[key] = child
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return kept
	case []any:
		var kept []any
		for _, child := range value {
			if child = f.keep(child, at, certificates); child != nil {
				kept = append(kept, child)
			}
		}
		if kept == nil {
			return nil
		}
		return kept
	case string:
		if covers(f.certificates, at) {
			return certificates(value)
		} else if covers(f.keys, at) || names(f.texts, at) {
			return WithoutPasswords(value)
		}
		return nil
	}
	if covers(f.keys, at) {
		return value
	}
	return nil
}

func names(patterns, at string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if ok, _ := path.Match("/"+strings.ReplaceAll(pattern, ".", "/"), at); ok {
			return true
		}
	}
	return false
}

func covers(patterns, at string) bool {
	return len(at) > 1 && (names(patterns, at) || covers(patterns, path.Dir(at)))
}
