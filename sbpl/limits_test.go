package sbpl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// repeating makes a profile that sets x to first, then n times to next, then runs last.
func repeating(first, next, last string) func(int) string {
	return func(n int) string {
		return fmt.Sprintf("(define x %s)(do ((i 0 (+ i 1))) ((= i %d)) (set! x %s))%s", first, n, next, last)
	}
}

func counting(format string) func(int) string {
	return func(n int) string { return fmt.Sprintf(format, n) }
}

func nested(open, inner, closing string) func(int) string {
	return func(n int) string { return strings.Repeat(open, n) + inner + strings.Repeat(closing, n) }
}

// longPaths returns filters on n paths of 220 bytes, that share the first shared of them.
func longPaths(n, shared int) []string {
	filters := make([]string, n)
	for i := range filters {
		filters[i] = fmt.Sprintf(`(literal "/%s%04d%s")`, strings.Repeat("a", shared-1), i, strings.Repeat("b", 216-shared))
	}
	return filters
}

func oneRule(filters []string) string { return "(deny file* " + strings.Join(filters, " ") + ")" }

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		name        string
		profile     func(n int) string
		fits, large int
		message     string
	}{
		{"loop", counting("(let loop ((n %d)) (unless (= n 0) (loop (- n 1))))"), 1000, -1, "steps"},
		{"recursion", counting("(define (f n) (if (= n 0) 0 (+ 1 (f (- n 1)))))(f %d)"), 1000, -1, "recursion is deeper"},
		{"recursion through apply", counting("(define (f n) (unless (= n 0) (apply f (list (- n 1)))))(f %d)"), 1000, -1, "recursion is deeper"},
		{"macro", counting("(define-macro (m n) (if (= n 0) 0 `(m ,(- n 1))))(m %d)"), 100, -1, "steps"},
		{"call tree", counting("(define (f n) (when (> n 0) (f (- n 1)) (f (- n 1))))(f %d)"), 8, 60, "steps"},
		{"doubling string", repeating(`"ab"`, "(string-append x x)", ""), 10, 60, "steps"},
		{"doubling list", repeating("'(1)", "(append x x)", ""), 10, 60, "steps"},
		{"doubling tree", repeating("1", "(cons x x)", "(equal? x x)"), 10, 60, "steps"},
		{"doubling program", repeating("1", "(list '+ x x)", "(eval x)"), 10, 60, "steps"},
		{"doubling template", repeating("1", "(list x x)", "(eval (list 'quasiquote x))"), 10, 60, "steps"},
		{"doubling filter", repeating(`(literal "/a")`, "(require-not (require-any x x))", "(deny file* x)"), 5, 60, "too large"},
		{"doubling alternatives", repeating(`(literal "/a")`, "(require-any x x)", "(deny file* x)"), 5, 60, "too large"},
		{"deep filter", repeating(`(literal "/a")`, "(require-not x)", "(deny file* x)"), 100, 1000, "filters are nested deeper"},
		{"repeated rule", repeating(`(regex "`+strings.Repeat("a", 1000)+`")`, "(begin (deny file* x) x)", ""), 10, 10000, "too large"},
		{"wide regex classes", repeating("\"[!-\uffff]\"", "(string-append x x)", "(deny file* (regex x))"), 3, 12, "too large"},
		{"parentheses", nested("(list ", "", ")"), maxNesting - 1, 100000, "lists are nested deeper"},
		{"quotes", nested("'", "a", ""), 100, 100000, "lists are nested deeper"},
		{"regex groups", func(n int) string { return `(deny file* (regex "` + nested("(", "a", ")")(n) + `"))` }, maxNesting, maxNesting + 1, "groups are nested deeper"},
		{"file size", nested(" ", "", ""), maxSourceBytes - len(header), maxSourceBytes, "too large"},
		{"one list of paths", func(n int) string { return oneRule(longPaths(n, 40)) }, 340, 400, "exceeds maximum (65535)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			mustLoad(t, header+c.profile(c.fits))
			assert.Contains(t, mustReject(t, header+c.profile(c.large)).Message, c.message)
		})
	}
}

func TestSizeNearTheLimitIsAWarning(t *testing.T) {
	many := longPaths(400, 40)
	for name, rules := range map[string]string{
		"shared prefixes": oneRule(longPaths(400, 200)),
		"split rules":     oneRule(many[:200]) + oneRule(many[200:]),
	} {
		warnings := mustLoad(t, header+rules).Warnings
		require.Len(t, warnings, 1, name)
		assert.Contains(t, warnings[0].Message, "88000 bytes of patterns", name)
	}
	assert.Empty(t, mustLoad(t, header+oneRule(many[:200])+oneRule(many[:200])).Warnings, "a repeated path is stored once")
}

func TestDeepestRegexStillMatches(t *testing.T) {
	pattern := "^/" + nested("(x|a", "", ")+")(maxNesting) + "$"
	p, err := Load("a.sb", header+`(allow file* (regex (param "R")))`, Options{Params: Params{"R": pattern}})
	require.NoError(t, err)
	assert.True(t, ask(t, p, FileReadData, "/aax").Allowed)
	assert.False(t, ask(t, p, FileReadData, "/aab").Allowed)
}
