package sbpl

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Quote returns s as an SBPL string, or says why macOS would not read the same
// string back. Go's and JSON's quoting do not serve: SBPL has no \u escapes, so
// their output can load and match nothing.
func Quote(s string) (string, error) {
	quoted := enquote(s)
	var why string
	switch {
	case !utf8.ValidString(s):
		why = "it is not valid UTF-8"
	case strings.ContainsFunc(s, unicode.IsControl):
		why = "it holds a control character"
	case strings.Contains(s, "${"):
		why = "macOS reads ${ as the start of a variable"
	case len(quoted)-len(`""`) > safeStringBytes:
		why = fmt.Sprintf("it is longer than %d bytes", safeStringBytes)
	default:
		return quoted, nil
	}
	return "", fmt.Errorf("SBPL cannot express %s: %s", printable(cite(s)), why)
}

func enquote(s string) string { return `"` + backslash(s, `"\`) + `"` }

// QuoteRegex returns a pattern for [Regex] that matches s as it stands.
func QuoteRegex(s string) string { return backslash(s, `\.+*?()|[]{}^$`) }

// backslash escapes each byte of s that is in special.
func backslash(s, special string) string {
	if !strings.ContainsAny(s, special) {
		return s
	}
	var b strings.Builder
	for i := range len(s) {
		if strings.IndexByte(special, s[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(s[i])
	}
	return b.String()
}
