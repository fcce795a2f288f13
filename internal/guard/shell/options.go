package shell

import "strings"

// Listed reports whether word is in a list separated by spaces. Tables hold such
// lists because a constant costs nothing at start-up.
func Listed(list, word string) bool {
	for at := 0; word != ""; at++ {
		i := strings.Index(list[at:], word)
		if i < 0 {
			break
		}
		at += i
		if end := at + len(word); (at == 0 || list[at-1] == ' ') && (end == len(list) || list[end] == ' ') {
			return !strings.Contains(word, " ")
		}
	}
	return false
}

// Syntax says how a program reads its command line.
type Syntax struct {
	Short    string // the letters that take a value
	Attached string // the letters whose value, if any, is in the same word
	Long     string // the longer options that take a value, with their dashes
	Ordered  bool   // options end at the first operand
	Abridged bool   // a long option can be cut short
}

// Option is one option, with its dashes, and its value if it takes one.
type Option struct{ Name, Value string }

// Options are in the order in which they were given.
type Options []Option

// Parse separates options from operands.
func (s Syntax) Parse(args []string) (options Options, operands []string) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		next := func() string {
			if i++; i < len(args) {
				return args[i]
			}
			return ""
		}
		name, value, inline := strings.Cut(arg, "=")
		switch {
		case arg == "--":
			return options, append(operands, args[i+1:]...)
		case len(arg) < 2 || arg[0] != '-':
			if s.Ordered {
				return options, args[i:]
			}
			if operands == nil {
				operands = make([]string, 0, len(args)-i)
			}
			operands = append(operands, arg)
		case arg[1] == '-' || Listed(s.Long, name):
			if name = s.complete(name); !inline && Listed(s.Long, name) {
				value = next()
			}
			options = append(options, Option{name, value})
		default:
			options = s.letters(options, arg[1:], next)
		}
	}
	return options, operands
}

func (s Syntax) letters(options Options, letters string, next func() string) Options {
	for i := range len(letters) {
		option, rest := Option{Name: "-" + letters[i:i+1]}, letters[i+1:]
		needs := strings.IndexByte(s.Short, letters[i]) >= 0
		if needs || strings.IndexByte(s.Attached, letters[i]) >= 0 {
			if option.Value = rest; needs && rest == "" {
				option.Value = next()
			}
			return append(options, option)
		}
		if options = append(options, option); i > 64 {
			break // not a bundle of options
		}
	}
	return options
}

func (s Syntax) complete(name string) string {
	if s.Abridged && !Listed(s.Long, name) {
		for long := range strings.FieldsSeq(s.Long) {
			if strings.HasPrefix(long, name) {
				return long
			}
		}
	}
	return name
}

// All returns the values of the options in a list of names.
func (o Options) All(names string) (values []string) {
	for _, option := range o {
		if Listed(names, option.Name) {
			values = append(values, option.Value)
		}
	}
	return values
}

// Last returns the value that counts for most programs, or "".
func (o Options) Last(names string) string {
	if values := o.All(names); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// Has reports whether any of the options was given.
func (o Options) Has(names string) bool { return len(o.All(names)) > 0 }

// Head returns the first word, or "", and the rest.
func Head(words []string) (string, []string) {
	if len(words) == 0 {
		return "", nil
	}
	return words[0], words[1:]
}
