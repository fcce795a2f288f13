package sbpl

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each profile is rejected with bad in place of %, and loads with good.
func TestErrors(t *testing.T) {
	const (
		whole   = "%"
		form    = header + "%"
		rule    = header + "(deny %)"
		filter  = header + "(deny file-read* %)"
		address = header + `(deny network-outbound (remote tcp "%"))`
		regex   = header + `(deny file-read* (regex #"%"))`
	)
	long := strings.Repeat("a", maxStringBytes)
	for _, c := range []struct{ template, bad, good, message, hint string }{
		{whole, "", header, "no version specified", "(version 1)"},
		{whole, "(allow default)(version 1)", "(define a 1)(version 1)", "no version specified", "(version 1)"},
		{whole, "(version -1)", "(version 2)", "invalid version number -1", "(version 1)"},
		{whole, "(version 1.5)", "(version 3)", "version number must be integer (1.5)", "(version 1)"},
		{whole, `(version "1")`, "(version 1)", "must be integer", "(version 1)"},
		{"(version %)(allow iokit-open)", "2", "1", "unbound variable: iokit-open", "only in (version 1)"},
		{`(version %)(trace "t")`, "3", "1", "unbound variable: trace", "only in (version 1)"},

		{"%" + header, byteOrderMark, "", "UTF-8 byte-order mark", "without"},
		{form, byteOrderMark + "(deny default)", `"` + byteOrderMark + `"`, "UTF-8 byte-order mark", "without"},
		{"%" + header, "\xff\xfe", "", "UTF-16 byte-order mark", "UTF-8"},
		{form, "; \x00", "; \x01", "NUL byte", "text"},
		{form, "(deny default", "(deny default)", "syntax error: expecting ')'", "still open"},
		{form, "(deny default))", "(deny default)", "unexpected ')'", "too early"},
		{form, `"abc`, `"abc"`, "Error reading string", "never closed"},
		{form, `"abc\`, `"abc\\"`, "Error reading string", "never closed"},
		{form, `#"a\"b"`, `#"a\"`, "unbound variable: b", "define"},
		{form, `"\xZZ"`, `"\x41;"`, "Error reading string", "hexadecimal"},
		{form, `"\777"`, `"\101"`, "Error reading string", "octal"},
		{header + `"%"`, long + "a", long, "Error reading string", "at most 1023"},
		{header + `#"%"`, long + "a", long, "Error reading string", "at most 1023"},
		{form, "# note", "; note", "undefined sharp expression", "comments start"},
		{form, "#| note |#", "#!/usr/bin/sandbox-exec -f", "undefined sharp expression", "comments start"},
		{form, "// note", ";; note", "unbound variable: //", "comments start"},
		{form, "'(a . b c)", "'(a . b)", "illegal dot expression", "one item"},
		{form, "(list ')", "(list 'a)", "nothing follows '", "double quotes"},

		{rule, "file-raed*", "file-read*", "unbound variable: file-raed*", "did you mean file-read*?"},
		{rule, "file-read", "file-read*", "unbound variable: file-read", "did you mean file-read*?"},
		{rule, "mach_lookup", "mach-lookup", "unbound variable: mach_lookup", "did you mean mach-lookup?"},
		{rule, "pasteboard*", "mach*", "unbound variable: pasteboard*", "not a glob"},
		{rule, "file-write-unmount", "file-unmount", "unbound variable: file-write-unmount", "file-unmount"},
		{rule, "default\u00a0", "default ", `unbound variable: default\u00a0`, "invisible"},
		{rule, "", "default", "at least one operation", "name one"},
		{rule, `(literal "/a")`, `(literal "/a") file*`, "at least one operation", "name one"},
		{rule, `"file-read*"`, "file-read*", "illegal argument", "no quotes"},
		{rule, "tcp", "network*", "illegal argument: tcp", "keyword"},
		{rule, "debug", "default", "illegal argument: #<MACRO>", "a rule takes"},
		{rule, "(file-read*)", "file-read*", "illegal function", "(allow file-read* ...)"},
		{rule, "xpc-message-send", "mach-bootstrap (apply-message-filter (deny xpc-message-send))", "not applicable in this context", "apply-message-filter"},
		{form, "(allow mach* (apply-message-filter (deny signal)))", "(allow mach* (apply-message-filter))", "not applicable in this context", "no others"},
		{header + "(% storage-class-map)", "allow", "deny", "storage class definition", "remove"},

		{filter, "literal", `(literal "/a")`, "illegal argument: #<FOREIGN PROCEDURE>", "parentheses"},
		{filter, `(subpth "/a")`, `(subpath "/a")`, "unbound variable: subpth", "did you mean subpath?"},
		{filter, `(subpath /a)`, `(subpath "/a")`, "unbound variable: /a", "double quotes"},
		{filter, `(home-subpath "/a")`, `(subpath "/a")`, "unbound variable: home-subpath", "not built in"},
		{filter, `(list (literal "/a"))`, `(apply require-any (list (literal "/a")))`, "illegal argument", "apply"},
		{filter, `(literal (param "NO"))`, `(literal (param "HOME"))`, "path filter; expected pattern, got boolean", "pass -D NO=VALUE"},
		{filter, `(global-name 1)`, `(global-name "a")`, "global-name filter; expected pattern, got number", "1"},
		{filter, `(literal (string-append (param "NO") "/a"))`, `(literal (string-append (param "HOME") "/a"))`, "string-append: argument 1 must be: string", "-D NO="},
		{filter, `(subpath (param "EMPTY"))`, `(prefix (param "EMPTY"))`, "empty subpath pattern", "empty"},
		{filter, `(subpath)`, `(subpath "/a" "/b")`, "subpath: not enough arguments", "at least 1"},
		{filter, `(require-all)`, `(require-all (literal "/a"))`, "not enough arguments", "at least 1"},
		{filter, `(require-not (literal "/a") (literal "/b"))`, `(require-not (literal "/a" "/b"))`, "too many arguments", "at most 1"},
		{filter, `(require-any "/a")`, `(require-any (literal "/a"))`, "argument 1 must be: filter", `"/a"`},
		{filter, `(path-ancestors "a")`, `(path-ancestors "/a")`, "path must start with a /", "absolute"},
		{filter, `(vnode-type self)`, `(vnode-type SYMLINK)`, "invalid data type of vnode-type filter", "DIRECTORY"},
		{filter, `(file-mode "4")`, `(file-mode #o4000)`, "expected integer, got string", `"4"`},
		{filter, `(ioctl-command TIOCGETA)`, `(ioctl-command (_IO "t" 19))`, "unbound variable: TIOCGETA", "number"},

		{header + "(% default (with report))", "deny", "allow", "report modifier does not apply to deny action", "message"},
		{header + "(% process-exec (with no-sandbox))", "deny", "allow", "no-sandbox modifier does not apply to deny", "allow"},
		{header + "(with-modifier (with %) (deny default))", "report", "no-log", "report modifier", "allow"},
		{filter, "(with message)", `(with message "a")`, "with message: not enough arguments", "at least 1"},
		{filter, "(with no-log 1)", "(with errno ENOENT)", "too many arguments", "at most 0"},
		{filter, `(with send-signal "KILL")`, "(with send-signal SIGKILL)", "expected integer", "KILL"},
		{filter, `(with "report")`, "(with telemetry)", "illegal argument", "no-log"},

		{address, "192.0.2.3:22", "*:22", "host must be * or localhost", "proxy"},
		{address, "[::1]:22", "localhost:22", "host must be * or localhost", "proxy"},
		{address, "*.example.com:*", "*:*", "host must be * or localhost", "proxy"},
		{address, ":22", "*:22", "host must be * or localhost", "proxy"},
		{address, "localhost", "localhost:*", "port missing", "HOST:PORT"},
		{address, "*:65536", "*:65535", "invalid port", "65535"},
		{address, "*:0", "*:1", "invalid port", "65535"},
		{address, "*:80-90", "*:80", "invalid port", "range"},
		{address, "*:https", "*:443", "invalid port", "number"},
		{rule, `network* (remote ip4 "192.0.2.3:22")`, `network* (remote ip4 "*:22")`, "host must be * or localhost", "proxy"},
		{rule, `network* (local ip 80)`, `network* (local ip)`, "local expects string argument", "*:PORT"},
		{rule, `network* (remote "*:80")`, `network* (to tcp "*:80")`, "invalid data type of remote filter", "tcp"},
		{rule, `network* (remote host "a")`, `network* (remote unix-socket)`, "unbound variable: host", "by port"},

		{regex, "/a^b", "(^|/)a|^b", "unexpected ^ operator in middle of expression", `\^`},
		{regex, "(?s)^a", "^[Aa]", "unexpected ^ operator", "[Aa]"},
		{regex, "[a", "[]a]", "unterminated bracket expression", `\[`},
		{regex, "[z-a]", "[a-z]", "invalid range z-a", "lower"},
		{regex, "(a", `\(a`, "unbalanced (", `\(`},
		{regex, "a)", "(|a)", "unbalanced )", `\)`},
		{regex, "*.key", `.*\.key`, "nothing to repeat", "glob"},
		{regex, "a+?", "(a+)?", "lazy", "one of"},
		{regex, `\d`, "[0-9]", `\d is not part`, "[0-9]"},
		{regex, `[\w]`, `[\.]`, `\w is not part`, "[0-9]"},
		{regex, "a(?!b)", "a([^b])", "look-around", "require-not"},
		{regex, `a\`, `a\\`, "trailing backslash", "ends the string"},

		{header + "(define (f a) a)%", "(f)", "(f 1)", "f: not enough arguments", "at least 1"},
		{header + "(define my-folder 1)%", "my-foldr", "my-folder", "unbound variable: my-foldr", "did you mean my-folder?"},
		{header + "(when % (allow new-operation))", "#t", "(defined? 'new-operation)", "unbound variable: new-operation", "defined?"},
		{form, "(set! a 1)", "(define a 0)(set! a 1)", "unbound variable: a", "define"},
		{form, "(let (a 1) a)", "(let ((a 1)) a)", "syntax error in let", "((NAME VALUE)"},
		{form, `(define "a" 1)`, "(define a 1)", "variable is not a symbol", "without quotes"},
		{form, "((list))", "(list)", "illegal function", "extra parentheses"},
		{form, `(substring "ab" 1 3)`, `(substring "ab" 1 2)`, "out of bounds: 3", "length"},
		{form, "(car '())", "(car '(1))", "car: argument 1 must be: pair", "()"},
		{form, "(length 1)", "(length '(1))", "expected a list", "parentheses"},
		{form, "(/ 1 0)", "(/ 1 2)", "division by zero", "arguments"},
		{header + `(if % (error "needs" 'HOME))`, "#t", "#f", "needs HOME", "itself"},
	} {
		t.Run(clip(c.bad, 40), func(t *testing.T) {
			d := mustReject(t, strings.Replace(c.template, "%", c.bad, 1))
			assert.Contains(t, d.Message, c.message)
			assert.Contains(t, d.Hint, c.hint)
			assert.Positive(t, d.Pos.Line)
			mustLoad(t, strings.Replace(c.template, "%", c.good, 1))
		})
	}
}

func TestRenderPointsAtTheMistake(t *testing.T) {
	d := mustReject(t, "(version 1)\r\n\t(deny file* (literal \"/é日\") (subpth \"/a\"))\r\n")
	assert.Equal(t, `test.sb:2:31: error: unbound variable: subpth
   (deny file* (literal "/é日") (subpth "/a"))
                                 ^
  hint: did you mean subpath?
`, d.Render())
	assert.EqualError(t, d, "test.sb:2:31: unbound variable: subpth")

	encoded, err := json.Marshal(d)
	require.NoError(t, err)
	assert.JSONEq(t, `{"severity": "error", "position": {"file": "test.sb", "line": 2, "column": 31},
		"message": "unbound variable: subpth", "hint": "did you mean subpath?"}`, string(encoded))
}

func TestErrorInProcedureNamesItsCaller(t *testing.T) {
	d := mustReject(t, header+"(define (under p) (subpath p))\n(deny file* (under (param \"NO\")))")
	assert.Equal(t, 2, d.Pos.Line)
	assert.Contains(t, d.Render(), "called from test.sb:3:1")
}

func TestRenderCutsLongLines(t *testing.T) {
	padding := strings.Repeat(`"é" `, 5000)
	lines := strings.Split(mustReject(t, header+padding+"oops "+padding).Render(), "\n")
	assert.Less(t, len(lines[1]), 200)
	caret := strings.Index(lines[2], "^")
	assert.Equal(t, "oops", string([]rune(lines[1])[caret:caret+4]))
}

func TestOutputCannotDriveATerminal(t *testing.T) {
	const hostile = "\x1b[2J\a\b\x7f\u009b\u202e\u2028\x9b"
	_, err := Load("a\n"+hostile, header+`"`+hostile+"\r\" "+hostile, Options{})
	warned := mustLoad(t, header+`(deny file* (prefix "`+hostile+`") (prefix "/") (with message "`+hostile+`\r"))`)
	require.Len(t, warned.Warnings, 1)
	for _, output := range []string{diagnosticOf(t, err).Render(), err.Error(), warned.Warnings[0].Render(), ask(t, warned, FileReadData, "//"+hostile).String()} {
		assert.Regexp(t, `^[ -~\n]+$`, output)
		assert.Contains(t, output, `\x1b[2J`)
	}
}
