package sbpl

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// dialectRegex is a regular expression in macOS's dialect, restated in Go's.
// Checking a profile never compiles it.
type dialectRegex struct {
	goSyntax string
	warning  *problem // the first thing that loads but does not work
	span     int      // the characters in its ranges, which compiling visits one by one

	once     sync.Once
	compiled *regexp.Regexp
}

func (r *dialectRegex) matches(s string) bool {
	// parseRegex writes only syntax that Go accepts, within Go's size limits.
	r.once.Do(func() { r.compiled = regexp.MustCompile(r.goSyntax) })
	return r.compiled.MatchString(s)
}

// neverMatches stands in for the constructs that load and match nothing.
const neverMatches = `[^\x00-\x{10FFFF}]`

type regexParser struct {
	*dialectRegex
	rest   string
	out    strings.Builder
	groups int
	last   regexToken
}

// regexToken is what came before, which decides what may come next.
type regexToken uint8

const (
	afterStart regexToken = iota // of the pattern, a group or an alternative
	afterAnchor
	afterAtom
	afterRepeat
)

// parseRegex checks a pattern. A pattern for paths ignores case and normalisation.
func parseRegex(pattern string, forPaths bool) (*dialectRegex, *problem) {
	p := regexParser{dialectRegex: &dialectRegex{}, rest: pattern}
	p.out.Grow(2*len(pattern) + 8)
	p.out.WriteString("(?s)")
	if forPaths {
		p.rest = norm.NFC.String(pattern)
		p.out.WriteString("(?i)")
	}
	for p.rest != "" {
		if failure := p.token(); failure != nil {
			return nil, failure
		}
	}
	if p.groups > 0 {
		return nil, &problem{"unbalanced ( in regular expression", `close the group, or write \( for the character`}
	}
	p.goSyntax = p.out.String()
	return p.dialectRegex, nil
}

func (p *regexParser) take() rune {
	r, n := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[n:]
	return r
}

func (p *regexParser) emit(s string, token regexToken) {
	p.out.WriteString(s)
	p.last = token
}

func (p *regexParser) literal(r rune) {
	if r < utf8.RuneSelf && r != '/' && !isLetter(byte(r)) && !isDigit(byte(r)) {
		p.out.WriteByte('\\')
	}
	p.out.WriteRune(r)
	p.last = afterAtom
}

func (p *regexParser) warn(message, hint string) {
	if p.warning == nil {
		p.warning = &problem{message, hint}
	}
}

func (p *regexParser) token() *problem {
	switch r := p.take(); r {
	case '^':
		if p.last != afterStart {
			return &problem{"unexpected ^ operator in middle of expression", `^ only starts a pattern or alternative; write \^ for the character, and [Aa] instead of (?i)`}
		}
		p.emit("^", afterAnchor)
	case '$':
		if p.rest != "" && !strings.ContainsAny(p.rest[:1], ")|$") {
			p.warn("$ in the middle of a regex never matches", `write \$ for the character; variables such as $HOME are not expanded`)
		}
		p.emit("$", afterAnchor)
	case '.':
		p.emit(".", afterAtom)
	case '|':
		p.emit("|", afterStart)
	case '(':
		return p.group()
	case ')':
		if p.groups--; p.groups < 0 {
			return &problem{"unbalanced ) in regular expression", `write \) for the character`}
		}
		p.emit(")", afterAtom)
	case '*', '+', '?':
		return p.repeat(r)
	case '{':
		p.brace()
	case '[':
		return p.bracket()
	case '\\':
		return p.escape()
	default:
		p.literal(r)
	}
	return nil
}

func unsupportedRegex(what, instead string) *problem {
	return &problem{what + " is not part of the regex dialect of macOS", instead}
}

func (p *regexParser) group() *problem {
	if p.groups++; p.groups > maxNesting {
		return &problem{fmt.Sprintf("regex groups are nested deeper than the limit of %d", maxNesting), "flatten the pattern"}
	}
	p.emit("(?:", afterStart)
	rest, extended := strings.CutPrefix(p.rest, "?")
	if !extended {
		return nil
	}
	for _, mark := range [...]string{"=", "!", "<=", "<!"} {
		if strings.HasPrefix(rest, mark) {
			return unsupportedRegex("look-around, (?"+mark+",", "combine filters with require-all and require-not")
		}
	}
	if strings.HasPrefix(rest, ":") {
		p.warn("(?:...) in a regex loads but never matches", "use a plain group, (...)")
	} else {
		p.warn("(?...) in a regex is not a flag, and never matches", "spell out both cases, as in [Aa]")
	}
	p.rest = rest
	p.emit(neverMatches, afterAtom)
	return nil
}

func (p *regexParser) repeat(r rune) *problem {
	switch p.last {
	case afterAtom:
		p.emit(string(r), afterRepeat)
		return nil
	case afterRepeat:
		return unsupportedRegex("a lazy or doubled repeat", "use one of *, + and ?; for any depth of folders write .*")
	}
	return &problem{string(r) + " operator has nothing to repeat in regular expression", "a regex is not a glob: write .* for any text"}
}

func (p *regexParser) brace() {
	rest, counted := strings.CutPrefix(strings.TrimLeft(p.rest, "0123456789,"), "}")
	if !counted || p.rest[0] == '}' {
		p.literal('{')
		return
	}
	p.warn("{n} and {m,n} in a regex load but never match", "repeat the item, or use + or *")
	p.rest = rest
	p.emit(neverMatches, afterAtom)
}

func perlEscape(c byte) *problem {
	return unsupportedRegex(`\`+string(c), "spell out a class, such as [0-9] or [A-Za-z0-9_]")
}

func (p *regexParser) escape() *problem {
	if p.rest == "" {
		return &problem{"trailing backslash in regular expression", `inside #"..." the first " ends the string, even after a backslash`}
	}
	if c := p.rest[0]; isLetter(c) || isDigit(c) {
		return perlEscape(c)
	}
	if rest, ok := strings.CutPrefix(p.rest, `\.`); ok && !strings.HasPrefix(rest, "*") && !strings.HasPrefix(rest, "+") {
		p.warn(`\\. in a regex matches a backslash, not a dot`, `inside #"..." write \. with one backslash`)
	}
	p.literal(p.take())
	return nil
}

// bracket reads a class as POSIX does: a first ] is a member, and so is a backslash.
func (p *regexParser) bracket() *problem {
	p.out.WriteByte('[')
	if strings.HasPrefix(p.rest, "^") {
		p.out.WriteRune(p.take())
	}
	for first := true; first || !strings.HasPrefix(p.rest, "]"); first = false {
		if p.rest == "" {
			return &problem{"unterminated bracket expression", `close it with ], or write \[ for the character`}
		}
		if failure := p.member(first); failure != nil {
			return failure
		}
	}
	p.emit(string(p.take()), afterAtom)
	return nil
}

func (p *regexParser) member(first bool) *problem {
	if strings.HasPrefix(p.rest, "[:") {
		for name := range strings.FieldsSeq("alnum alpha blank cntrl digit graph lower print punct space upper xdigit") {
			class := "[:" + name + ":]"
			if rest, ok := strings.CutPrefix(p.rest, class); ok {
				p.warn(class+" is not known to work on macOS", "spell out the class, such as [0-9]")
				p.rest = rest
				p.out.WriteString(class)
				return nil
			}
		}
	}
	low := p.take()
	if low == '\\' && p.rest != "" && strings.ContainsAny(p.rest[:1], "dDwWsS") {
		return perlEscape(p.rest[0])
	}
	if low == '-' && !first && strings.HasPrefix(p.rest, "]") {
		p.warn("a hyphen last in a class is misread by some macOS releases", "use an alternative, as in ([a-z]|-)")
	}
	p.literal(low)
	if low == '\\' && strings.HasPrefix(p.rest, "-") {
		p.warn(`a backslash does not escape a hyphen inside [...]`, "use an alternative, as in ([a-z]|-)")
	} else if len(p.rest) > 1 && p.rest[0] == '-' && p.rest[1] != ']' {
		p.out.WriteRune(p.take())
		high := p.take()
		if high < low {
			return &problem{fmt.Sprintf("invalid range %c-%c in bracket expression", low, high), "put the lower character first"}
		}
		p.literal(high)
		p.span = min(p.span+int(high-low), maxRuleWeight)
	}
	return nil
}
