package sbpl

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScheme(t *testing.T) {
	for _, c := range []struct{ program, want string }{
		{`"a\"\\\n\x41;\x42\103"`, "\"a\\\"\\\\\nABC\""},
		{`#"a\.b"`, `"a\\.b"`},
		{`(list #o17 #xff #b11 #d9 -3 +4)`, "(15 255 3 9 -3 4)"},
		{`(map char->integer (list #\a #\space #\( #\;))`, "(97 32 40 59)"},
		{`(list (param "HOME") (param "NO"))`, `("/Users/me" #f)`},
		{`(list (if #f 1 2) (if '() 1 2) (when #t 1 2) (unless #f 3))`, "(2 1 2 3)"},
		{`(list (and) (and 1 2) (and #f unbound) (or) (or #f 3 unbound))`, "(#t 2 #f #f 3)"},
		{`(list (cond (#f 1) (else 2)) (cond (3)) (cond ((assoc 1 '((1 . 4))) => cdr)))`, "(2 3 4)"},
		{`(list (case 2 ((1) 'a) ((2 3) 'b)) (case 9 ((1) 'a) (else 'c)))`, "(b c)"},
		{`(define a 1) (list (let ((a 2) (b a)) b) (let* ((a 2) (b a)) b) a)`, "(1 2 1)"},
		{`(letrec ((even (lambda (n) (or (zero? n) (odd (- n 1))))) (odd (lambda (n) (and (> n 0) (even (- n 1)))))) (even 10))`, "#t"},
		{`(let loop ((i 0) (sum 0)) (if (= i 20000) sum (loop (+ i 1) (+ sum 2))))`, "40000"},
		{`(do ((i 0 (+ i 1)) (s "")) ((= i 3) s) (set! s (string-append s (number->string i))))`, `"012"`},
		{`(define (counter) (define n 0) (lambda () (set! n (+ n 1)) n)) (define c (counter)) (c) (list (c) ((counter)))`, "(2 1)"},
		{`(define (f a . rest) rest) (list (f 1) (f 1 2) ((lambda all all) 3) (apply f 1 2 '(3)))`, "(() (2) (3) (2 3))"},
		{`(define (f subpath) subpath) (define (regex x) x) (list (f 1) (regex 2))`, "(1 2)"},
		{`(when #t (define late 1)) (list (defined? 'late) (defined? 'never) (defined? 'file-link) (let ((x 1)) (defined? 'x)))`, "(#t #f #t #t)"},
		{"(define b '(2 3)) `(1 ,@b (,(car b)) . ,(cadr b))", "(1 2 3 (2) . 3)"},
		{"(macro (second form) (caddr form)) (second unbound 2)", "2"},
		{"(define-macro (twice x) `(list ,x ,x)) (define n 0) (twice (begin (set! n (+ n 1)) n))", "(1 2)"},
		{`(list (append '(1) '() '(2 3)) (reverse '(1 2)) (length '(1 2)) (list-ref '(1 2) 1) (member "b" '("a" "b")) (map + '(1 2) '(3 4)) (eval '(cons 1 2)))`, `((1 2 3) (2 1) 2 2 ("b") (4 6) (1 . 2))`},
		{`(list (eq? 'a 'a) (eqv? '(1) '(1)) (equal? '(1 ("a")) '(1 ("a"))) (equal? '(1) '(2)) (not 1))`, "(#t #f #t #f #f)"},
		{`(list (null? '()) (pair? '()) (atom? 1) (list? '(1 . 2)) (symbol? 'a) (procedure? car) (string? 1) (integer? 1.5) (sbpl-filter? (literal "/")))`, "(#t #f #t #f #t #t #f #f #t)"},
		{`(list (string-length "é") (substring "abc" 1) (substring "abc" 0 2) (string (string-ref "abc" 1)) (list->string (reverse (string->list "ab"))))`, `(2 "bc" "ab" "b" "ba")`},
		{`(list (string=? "a" "a") (string<? "b" "a") (string-ci=? "a" "A") (char=? #\a #\b) (< 1 2 2) (<= 1 2 2) (>= 10.15 10.9))`, "(#t #f #t #f #f #t #f)"},
		{`(list (string->number "1400") (string->number "x") (string->symbol "a") (symbol->string 'b) (regex-quote "a.b+"))`, `(1400 #f a "b" "a\\.b\\+")`},
		{`(list (- 3) (- 7 2 1) (* 2 3) (/ 6 3) (min 2 1) (max 1 2) (quotient -7 2) (remainder -7 2) (modulo -7 2) (logior 1 4) (_IO "h" 47))`, "(-3 4 6 2 1 2 -3 -1 1 5 26671)"},
	} {
		t.Run(c.program, func(t *testing.T) {
			p := mustLoad(t, fmt.Sprintf("%s(if (equal? (begin %s) '%s) (allow default))", header, c.program, c.want))
			assert.True(t, ask(t, p, ProcessFork, "").Allowed, "want %s", c.want)
		})
	}
}

func TestFormsThatShapeRules(t *testing.T) {
	p := mustLoad(t, header+`
(for-each (lambda (p) (allow file-read* (subpath p))) '("/a" "/b"))
(with-filter (extension "e")
  (with-modifier (with report)
    (allow pseudo-tty)
    (allow mach-lookup (global-name "x" "y"))))
(let ((real-allow allow))
  (set! allow (lambda args (apply real-allow (with telemetry) args)))
  (allow lsopen)
  (set! allow real-allow))
(allow iokit-open (apply-message-filter (deny iokit-external-method (iokit-method-number 1))))
(allow (with report) device-camera (require-entitlement "e" (entitlement-value #t)))`)
	var rules []string
	for _, r := range p.rules {
		rules = append(rules, r.String())
	}
	assert.Equal(t, []string{
		`(allow file-read* (subpath "/a"))`,
		`(allow file-read* (subpath "/b"))`,
		`(allow pseudo-tty (with report) (extension "e"))`,
		`(allow mach-lookup (with report) (require-all (require-any (global-name "x") (global-name "y")) (extension "e")))`,
		`(allow lsopen (with telemetry))`,
		`(allow iokit-open (apply-message-filter (deny iokit-external-method (iokit-method-number 1))))`,
		`(allow device-camera (with report) (require-entitlement "e" (entitlement-value #t)))`,
	}, rules)

	printed, err := format(p.version, "", p.rules)
	require.NoError(t, err)
	requireRoundTrip(t, p, printed)
}
