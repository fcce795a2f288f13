package shell

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"path"
	"slices"
	"strings"
)

// output returns what a program prints, for the few that commands are built with.
func (w *walker) output(name string, args []string) string {
	switch name {
	case "echo":
		return echo(args)
	case "printf":
		return w.printf(withoutDashes(args))
	case "pwd":
		return w.dir() + "\n"
	case "mktemp":
		return "/tmp/" + Unknown + "\n"
	case "tee":
		return w.stdin()
	}
	options, operands := Syntax{}.Parse(args)
	first, _ := Head(operands)
	switch name {
	case "which", "whereis", "type":
		return which(operands)
	case "printenv":
		return w.text(first) + "\n"
	case "basename", "dirname", "realpath", "readlink":
		return w.pathPart(name, operands) + "\n"
	case "cat":
		return w.inputs(operands)
	case "rev":
		return transform(w.inputs(operands), reverseLines)
	case "tr":
		return transform(w.stdin(), func(text string) string { return translate(text, options, operands) })
	case "base64", "xxd":
		if options.Has("-d -D --decode -r") {
			return decode(name, w.inputs(operands))
		} else if name == "base64" && len(operands) == 0 {
			return transform(w.stdin(), func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) + "\n" })
		}
	case "base32", "basenc", "openssl", "gzip", "xz", "bzip2", "zstd":
		if options.Has("-d --decode --decompress") {
			return encoded
		}
	case "gunzip", "zcat", "bunzip2", "bzcat", "unxz", "xzcat", "uudecode":
		return encoded
	case "sed", "awk", "grep", "head", "tail", "sort", "uniq", "tac", "cut", "envsubst", "dd", "iconv":
		if old, replacement, count := substitution(first); name == "sed" && len(args) == 1 && count != 0 {
			return transform(w.stdin(), func(text string) string {
				return strings.Join(mapItems(strings.Split(text, "\n"), func(line string) string { return strings.Replace(line, old, replacement, count) }), "\n")
			})
		}
		// Any of the input may come through.
		if w.in.file == "" && w.in.text != Unknown {
			return Unknown + "\n" + w.in.text
		}
	}
	return Unknown
}

// substitution reads a short s/old/new/ of sed's without special characters.
// count is as for strings.Replace, and 0 for any other script.
func substitution(script string) (old, replacement string, count int) {
	parts := strings.Split(script, "/")
	if len(parts) != 4 || parts[0] != "s" || parts[1] == "" || len(script) > 64 || strings.ContainsAny(script, `\.*[^$&`+Unknown) {
		return "", "", 0
	}
	switch parts[3] {
	case "":
		count = 1
	case "g":
		count = -1
	}
	return parts[1], parts[2], count
}

func (w *walker) inputs(files []string) string {
	if len(files) == 0 {
		return w.stdin()
	}
	return strings.Join(mapItems(bounded(files), w.content), "")
}

func which(names []string) string {
	return strings.Join(mapItems(names, func(name string) string { return Unknown + "/" + name + "\n" }), "")
}

func (w *walker) pathPart(program string, operands []string) string {
	switch {
	case len(operands) != 1 || operands[0] == Unknown:
		return Unknown
	case program == "basename":
		return path.Base(operands[0])
	case program == "dirname":
		return path.Dir(operands[0])
	}
	return w.abs(operands[0])
}

func echo(args []string) string {
	flags := ""
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == "" {
		flags, args = flags+args[0], args[1:]
	}
	text := strings.Join(args, " ")
	if strings.Contains(flags, "e") {
		text = decodeEcho(text)
	}
	if !strings.Contains(flags, "n") {
		text += "\n"
	}
	return text
}

// decodeEcho allows for echo's octal escapes, which have a leading zero.
func decodeEcho(text string) string {
	return decodeEscapes(strings.NewReplacer(`\01`, `\1`, `\00`, `\0`).Replace(text))
}

func (w *walker) printf(args []string) string {
	format, args := Head(args)
	var out strings.Builder
	for w.spend(1 + len(format)/4) {
		left := len(args)
		for rest := format; rest != ""; {
			literal, directive, _ := strings.Cut(rest, "%")
			out.WriteString(decodeEscapes(literal))
			verb := strings.TrimLeft(directive, "-+ #0123456789.*")
			if verb == "" {
				break
			}
			if rest = verb[1:]; verb[0] == '%' {
				out.WriteByte('%')
				continue
			}
			var arg string
			switch arg, args = Head(args); directive[0] {
			case 's', 'd':
			case 'b':
				arg = decodeEcho(arg)
			case 'q':
				arg = Quote(arg)
			case 'c':
				arg = transform(arg, func(text string) string { return text[:min(len(text), 1)] })
			default:
				arg = Unknown
			}
			out.WriteString(arg)
		}
		if len(args) == 0 || len(args) == left {
			break
		}
	}
	return out.String()
}

func transform(text string, change func(string) string) string {
	if !Known(text) {
		return Unknown
	}
	return change(text)
}

func reverseLines(text string) string {
	return strings.Join(mapItems(strings.Split(text, "\n"), func(line string) string {
		runes := []rune(line)
		slices.Reverse(runes)
		return string(runes)
	}), "\n")
}

func translate(text string, options Options, sets []string) string {
	deletes := options.Has("-d")
	if len(sets) == 0 || options.Has("-c -C -s") || !deletes && len(sets) != 2 || !Known(strings.Join(sets, "")) {
		return Unknown
	}
	from, to := characters(sets[0]), characters(sets[len(sets)-1])
	if from == "" || to == "" || len(from) > 256 {
		return Unknown
	}
	return strings.Map(func(r rune) rune {
		switch i := strings.IndexRune(from, r); {
		case i < 0:
			return r
		case deletes:
			return -1
		default:
			return rune(to[min(i, len(to)-1)])
		}
	}, text)
}

// characters spells out one of tr's sets, or returns "".
func characters(set string) string {
	set = decodeEscapes(strings.NewReplacer("[:upper:]", "A-Z", "[:lower:]", "a-z", "[:space:]", blanks).Replace(set))
	if strings.Contains(set, "[:") || len(set) > 128 {
		return ""
	}
	var all []byte
	for i := 0; i < len(set); i++ {
		if set[i] != '-' || i == 0 || i+1 == len(set) {
			all = append(all, set[i])
			continue
		}
		for c := int(set[i-1]) + 1; c < int(set[i+1]); c++ {
			all = append(all, byte(c))
		}
	}
	return string(all)
}

func decode(program, text string) string {
	text = strings.Join(strings.Fields(text), "")
	data, err := hex.DecodeString(text)
	if program == "base64" {
		data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	}
	if err != nil {
		return encoded
	}
	return cmp.Or(string(data), "\n")
}
