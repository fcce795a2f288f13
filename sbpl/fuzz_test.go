package sbpl

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func addSeeds(f *testing.F) {
	for _, seed := range []string{
		`(deny default (with message "a\"\\\x41;"))(allow file-read* (subpath "/usr" "/tmp") (regex #"^/a\.[^/]+(b|c)*$"))`,
		`(allow network* (remote tcp "localhost:8877") (local ip) (remote unix-socket (path "/s")))(allow sysctl-write)`,
		`(define (f . p) (apply literal p))(with-filter (vnode-type TTY) (allow file* (require-not (f (param "HOME")))))`,
		"(macro (m f) `(begin ,@(cdr f)))(m (let loop ((i #o3)) (cond ((> i 0) (allow signal (target self)) (loop (- i 1))))))",
		`(allow mach* (apply-message-filter (deny mach-message-send (message-number 1))) (require-entitlement "e"))`,
		"; note\r\n(do ((i 0 (+ i 1))) ((= i 2)) (case i ((1) (string #\\a)) (else '(a . b))))",
	} {
		f.Add(header + seed)
	}
}

func FuzzLoad(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		var found []*Diagnostic
		if p, err := load(text); err != nil {
			found = append(found, diagnosticOf(t, err))
		} else {
			found = p.Warnings
		}
		for _, d := range found {
			require.LessOrEqual(t, d.Pos.Line, 1+strings.Count(text, "\n"))
			output := strings.ReplaceAll(d.Render(), "\n", "")
			require.True(t, utf8.ValidString(output) && !strings.ContainsFunc(output, unicode.IsControl), "%q", output)
		}
	})
}

func FuzzLoadPrintLoad(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		p, err := load(text)
		if err != nil {
			return
		}
		printed, err := format(p.version, "", p.rules)
		if err != nil {
			require.ErrorContains(t, err, "SBPL cannot express")
			return
		}
		requireRoundTrip(t, p, printed)
	})
}

func FuzzQuote(f *testing.F) {
	f.Add(`a "b" \ & (é) [^x]{2}$`)
	f.Fuzz(func(t *testing.T, s string) {
		if _, err := Quote(s); err != nil {
			return
		}
		p, err := Build(s, Allow(MachLookup).Where(GlobalName.Is(s)))
		require.NoError(t, err)
		require.Len(t, p.rules, 1)
		require.Equal(t, s, p.rules[0].filter.arg)

		regex, failure := parseRegex("^"+QuoteRegex(s)+"$", false)
		require.Nil(t, failure)
		require.Nil(t, regex.warning)
		require.True(t, regex.matches(s))
	})
}

// Whatever the checker accepts, the evaluator must be able to run.
func FuzzRegex(f *testing.F) {
	f.Add(`^(a|[^]b-d\]+|[[:digit:]-])*\.(?:x){2}$`)
	f.Fuzz(func(t *testing.T, pattern string) {
		if regex, failure := parseRegex(pattern, true); failure == nil {
			require.NotPanics(t, func() { regex.matches("/a") })
		}
	})
}
