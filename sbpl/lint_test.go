package sbpl

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each profile has one warning with bad in place of %, and none with good.
func TestWarnings(t *testing.T) {
	const (
		filter = "(deny file-read* %)"
		path   = `(deny file-read* (subpath "%"))`
		regex  = `(deny file-read* (regex #"%"))`
	)
	for _, c := range []struct{ template, bad, good, says string }{
		{path, "/tmp", "/private/tmp", `write "/private/tmp"`},
		{path, "/var/folders", "/various", "/var is a symlink"},
		{filter, `(literal "/etc/hosts")`, `(literal "/etc")`, `write "/private/etc/hosts"`},
		{filter, `(prefix "/tmp/a")`, `(prefix "/tmp/a" "/private/tmp/a")`, "symlink"},
		{`(deny file* (subpath "/tmp/a"))(% file* (subpath "/private/tmp/a"))`, "allow", "deny", "symlink"},
		{regex, "^/tmp/a", "^(/private)?/tmp/a", `write "^/private/tmp/a"`},
		{path, "/System/Volumes/Data/Users", "/System/Volumes/Data", `write "/Users"`},
		{path, "/a//b", "/a/b", "doubled slash"},
		{path, "/a/./b", "/a/.b", ". or .."},
		{filter, `(literal "/a/..")`, `(prefix "/a/.")`, ". or .."},
		{path, "~/.ssh", "/~/.ssh", "not absolute"},
		{path, "/${HOME}", "/$HOME", "variable syntax"},
		{path, "/a/*.key", "/a/b*c", "not a glob"},
		{path, "/a/", "/", "ends in a slash"},
		{filter, `(literal "/a/")`, `(prefix "/a/")`, "ends in a slash"},
		{path, `/a\u0026b`, "/a&b", "not an escape"},
		{filter, `(regex "a\.b")`, `(regex "a\\.b")`, "not an escape"},

		{regex, "^/a(?:b|c)", "^/a(b|c)", "(?:...)"},
		{regex, "(?i)a", "[Aa]", "not a flag"},
		{regex, "a{2}", `a\{2\}`, "{n}"},
		{regex, "a{1,3}", "a{b}", "{n}"},
		{regex, "[a-z-]", "[-a-z]", "hyphen last"},
		{regex, `[a\-.]`, "([a.]|-)", "does not escape"},
		{regex, "[[:digit:]]", "[0-9]", "not known to work"},
		{regex, `a\\.b`, `a\\\.b`, "matches a backslash"},
		{regex, "^/a/$USER", "^/a(/|$)", "$ in the middle"},

		{`(allow % (local ip "*:*"))`, "network-outbound", "network-bind", "source address"},
		{`(allow network* (% ip "localhost:*"))`, "local", "remote", "source address"},
		{"(allow network-outbound %)", "(local ip)", "(require-all (local ip) (require-not (remote ip)))", "every connection"},
		{`(allow network-bind (% tcp "*:80"))`, "remote", "local", "use local"},
		{"(allow signal (target %))", "others", "same-sandbox", "matches nothing"},
		{`(allow % (subpath "/a"))`, "mach-lookup", "mach-lookup file-read*", "subpath never matches mach-lookup"},
		{`(allow % (xattr "a"))`, "file-read-data", "file*", "xattr never matches"},
		{`(allow mach-lookup %)`, `(global-name "com.apple.*")`, `(global-name-prefix "com.apple.")`, "global-name-prefix"},
		{"(allow %)", "mach-per-user-lookup", "mach-lookup", "no longer governs"},
		{"(allow % (with no-sandbox))", "file-read*", "process-exec", "only to process-exec"},
		{"(allow syscall-unix (syscall-number %))", "SYS_read SYS_write", "3 4", "not checked"},
		{"%", `(allow file-read*) (subpath "/a")`, `(allow file-read* (subpath "/a"))`, "outside any rule"},
		{"(% #t (deny signal) (deny lsopen) (deny pseudo-tty))", "if", "when", "never evaluated"},
	} {
		t.Run(c.bad, func(t *testing.T) {
			warnings := mustLoad(t, header+strings.Replace(c.template, "%", c.bad, 1)).Warnings
			require.Len(t, warnings, 1)
			assert.Equal(t, SeverityWarning, warnings[0].Severity)
			assert.Equal(t, 2, warnings[0].Pos.Line)
			assert.Contains(t, warnings[0].Message+" "+warnings[0].Hint, c.says)
			assert.Empty(t, mustLoad(t, header+strings.Replace(c.template, "%", c.good, 1)).Warnings)
		})
	}
}

func TestWarningsPointAtEachUseInOrder(t *testing.T) {
	p := mustLoad(t, header+`(define (under p) (subpath p))
(deny file* (under "/tmp/a")
  (literal "/ok" "/etc/b"))
"\q"`)
	var places []string
	for _, w := range p.Warnings {
		places = append(places, w.Pos.String())
	}
	assert.Equal(t, []string{"test.sb:3:13", "test.sb:4:18", "test.sb:5:1"}, places)
}

func TestWarningsAreCapped(t *testing.T) {
	const rule = `(deny file* (subpath "/tmp"))`
	all := mustLoad(t, header+strings.Repeat(rule, maxWarnings)).Warnings
	require.Len(t, all, maxWarnings)
	assert.Contains(t, all[maxWarnings-1].Message, "symlink")

	capped := mustLoad(t, header+strings.Repeat(rule, 5000)).Warnings
	require.Len(t, capped, maxWarnings+1)
	assert.Contains(t, capped[maxWarnings].Message, "not shown")
}
