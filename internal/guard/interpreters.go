package guard

import (
	"cmp"
	"slices"
	"strings"

	"cordon/internal/guard/shell"
)

// Code in other languages is not parsed. Only its string literals are looked
// at, where the code around them starts programs, opens files or connects.

const (
	starters = "system popen Popen run call check_call check_output getoutput exec execSync execFile execFileSync spawn spawnSync execvp execlp " +
		"shell_exec passthru execute script"
	connectors = "connect create_connection createConnection fsockopen"
	openers    = "open read Read File copy cp Path file_get_contents"
	textUsers  = "replace replaceAll sub print log write write_text count find index startswith includes"
	maxCode    = 64 << 10
)

// codeOptions returns how an interpreter takes a program on its command line.
func codeOptions(name string) (syntax shell.Syntax, options string) {
	switch strings.TrimRight(name, "0123456789.") {
	case "python", "pypy", "expect":
		return shell.Syntax{Short: "cmWX", Ordered: true}, "-c"
	case "node", "nodejs", "bun":
		return shell.Syntax{Short: "epr", Long: "--eval --print", Ordered: true}, "-e -p --eval --print"
	case "perl", "ruby", "lua", "osascript", "rscript":
		return shell.Syntax{Short: "eEIMr", Attached: "i", Ordered: true}, "-e -E"
	case "php":
		return shell.Syntax{Short: "rd", Ordered: true}, "-r"
	case "awk", "gawk", "mawk":
		return shell.Syntax{Short: "fvF", Ordered: true}, "-e"
	}
	return syntax, ""
}

func (c *check) interpreter(call shell.Call) error {
	syntax, names := codeOptions(call.Name)
	if names == "" {
		return nil
	}
	options, operands := syntax.Parse(call.Args)
	code := strings.Join(options.All(names), "\n")
	switch first, _ := shell.Head(operands); {
	case strings.HasSuffix(call.Name, "awk"):
		code = first
	case code == "" && (first == "" || first == "-") && !options.Has("-m"):
		code = call.Content("-")
	}
	if strings.Contains(code, "write") {
		if err := scan("the program for "+call.Name, code, c.wasRead...); err != nil {
			return err
		}
	}
	code = code[:min(len(code), maxCode)]
	if call.Name == "expect" {
		return each(strings.FieldsFunc(code, func(r rune) bool { return r == '\n' || r == ';' }), func(line string) error {
			if command, ok := strings.CutPrefix(strings.TrimSpace(line), "spawn "); ok {
				return call.Script(command)
			}
			return nil
		})
	}
	return c.literals(call, code)
}

// literal is a string in code, and the code since the one before it.
type literal struct {
	lead, text string
	quote      byte
}

func literalsOf(code string) (found []literal) {
	for {
		start := strings.IndexAny(code, "\"'`")
		if start < 0 {
			return append(found, literal{lead: code})
		}
		quote := code[start : start+1]
		if triple := strings.Repeat(quote, 3); strings.HasPrefix(code[start:], triple) {
			quote = triple
		}
		// A line ends a short string, so that an apostrophe in a comment does no harm.
		end, short := start+len(quote), quote == `"` || quote == "'"
		for ; end < len(code) && !strings.HasPrefix(code[end:], quote) && (code[end] != '\n' || !short); end++ {
			if code[end] == '\\' {
				end++
			}
		}
		end = min(end, len(code))
		found = append(found, literal{code[:start], code[start+len(quote) : end], quote[0]})
		code = code[min(end+len(quote), len(code)):]
	}
}

// callee is the name of the function whose arguments start at the literal.
func (l literal) callee() string {
	lead := strings.TrimRight(l.lead, "([ ")
	return lead[strings.LastIndexAny(lead, " \t\n.;({=,:")+1:]
}

func (c *check) literals(call shell.Call, code string) error {
	opens := slices.ContainsFunc(strings.Fields(openers), func(name string) bool { return strings.Contains(code, name) })
	usesHome := strings.Contains(strings.ToLower(code), "home")
	all := literalsOf(code)
	inText := false
	for i, l := range all[:len(all)-1] {
		var err error
		inText = shell.Listed(textUsers, l.callee()) || inText && strings.TrimSpace(l.lead) == ","
		switch callee, next := l.callee(), all[i+1]; {
		case shell.Listed(starters, callee) || l.quote == '`' && shell.Listed("perl ruby php", call.Name):
			err = startedBy(call, all[i:])
		case shell.Listed(connectors, callee) && strings.HasPrefix(next.lead, ","):
			if port, _, _ := strings.Cut(strings.TrimSpace(next.lead[1:]), ")"); port != "" && strings.Trim(port, "0123456789") == "" {
				err = c.reach(destination{by: call.Name, host: l.text, port: port})
			}
		case !opens || inText || len(l.text) > maxPath || l.text == "" || strings.Contains(l.text, " "):
		case strings.HasPrefix(callee, "writeFile") || strings.HasPrefix(next.lead, ").write_") || callee == "open" && shell.Listed("w a w+ wb", next.text):
			err = c.write(call.Abs(c.untilde(l.text)), shell.Unknown, false)
		case usesHome && strings.HasPrefix(strings.TrimPrefix(l.text, "/"), "."):
			err = cmp.Or(c.read(call, c.Dirs.Home+"/"+l.text, false), c.read(call, l.text, false))
		default:
			err = c.read(call, c.untilde(l.text), false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// startedBy follows a command given as one string, or as a list of them.
func startedBy(call shell.Call, from []literal) error {
	words := []string{from[0].text}
	for _, l := range from[1:] {
		if l.quote == 0 || strings.Trim(l.lead, ",[ \n") != "" {
			// Code goes on adding to the command.
			if lead := strings.TrimSpace(l.lead); strings.HasPrefix(lead, "+") || strings.HasPrefix(lead, ",") && !strings.ContainsAny(lead, "={") {
				words = append(words, shell.Unknown)
			}
			break
		}
		words = append(words, l.text)
	}
	if strings.Contains(words[0], " ") {
		return call.Script(strings.Join(words, " "))
	}
	return call.Exec(words)
}
