package guard

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"cordon/internal/guard/shell"
	"cordon/internal/policy"
)

// use is what a program does with the files in its operands.
type use int

const (
	reads   use = iota
	prints      // they are not files at all
	alters      // their modes or times
	rewrite     // their contents, in ways that cannot be told
	removes
	copies // all but the last, to the last
	moves
	links
	tees
)

// fileProgram describes a program whose operands are not all simply read.
type fileProgram struct {
	shell.Syntax
	use       use
	pattern   string // the first operand is a pattern or script, unless one of these options gives it
	files     string // options whose value is read
	outputs   string // options whose value is written
	inPlace   string // options with which the operands are rewritten
	recursive string // options with which folders are taken whole; "always" needs none
}

const always = "always"

func fileProgramNamed(name string) (fileProgram, bool) {
	takes := func(short, long string) shell.Syntax { return shell.Syntax{Short: short, Long: long} }
	var p fileProgram
	switch name {
	case "echo", "printf", "test", "[", "basename", "dirname", "which", "type", "tr", "sleep", "kill", "seq", "expr", "logger":
		p = fileProgram{use: prints}
	case "grep", "egrep", "fgrep", "zgrep", "ugrep":
		p = fileProgram{Syntax: takes("efmABCdD", "--regexp --file --include --exclude --exclude-dir"), pattern: "-e -f --regexp --file", files: "-f --file", recursive: "-r -R --recursive --dereference-recursive"}
	case "rg", "ag", "ack":
		p = fileProgram{Syntax: takes("efgtTmABCjMr", "--regexp --file --glob --type --replace"), pattern: "-e -f --regexp --file --files", files: "-f --file", recursive: always}
	case "sed", "gsed":
		p = fileProgram{Syntax: shell.Syntax{Short: "efl", Attached: "i", Long: "--expression --file"}, pattern: "-e -f --expression --file", files: "-f --file", inPlace: "-i --in-place"}
	case "awk", "gawk", "mawk":
		p = fileProgram{Syntax: takes("fvFi", "--file"), pattern: "-f --file", files: "-f --file", inPlace: "-i"}
	case "perl", "ruby":
		p = fileProgram{Syntax: shell.Syntax{Short: "eEIMr", Attached: "i"}, inPlace: "-i"}
	case "yq":
		p = fileProgram{pattern: "--from-file", inPlace: "-i --inplace"}
	case "sort", "shuf", "iconv":
		p = fileProgram{Syntax: takes("otk", "--output"), outputs: "-o --output"}
	case "tar", "gtar", "bsdtar":
		p = fileProgram{Syntax: takes("fCTXI", "--file --directory --exclude"), files: "-f -T --file --files-from", recursive: always}
	case "zip", "7z", "7za", "cpio", "pax", "ditto", "rclone", "restic", "borg":
		p = fileProgram{Syntax: takes("x", "--exclude"), recursive: always}
	case "diff":
		p = fileProgram{Syntax: takes("xIU", "--exclude"), files: "--from-file --to-file", recursive: "-r --recursive"}
	case "chmod", "chown", "chgrp", "chattr", "chflags", "setfacl", "touch", "mkdir", "mkfifo":
		p = fileProgram{Syntax: takes("", "--reference"), use: alters, recursive: "-R --recursive"}
	case "truncate", "shred", "sponge", "ed", "ex", "vi", "vim", "nvim", "nano", "emacs", "patch":
		p = fileProgram{Syntax: takes("ci", ""), use: rewrite}
	case "rm", "unlink", "rmdir", "trash":
		p = fileProgram{use: removes, recursive: "-r -R --recursive"}
	case "cp", "gcp":
		p = fileProgram{Syntax: takes("tS", "--target-directory"), use: copies, recursive: "-r -R -a --recursive --archive"}
	case "install":
		p = fileProgram{Syntax: takes("tSmog", "--target-directory"), use: copies}
	case "mv":
		p = fileProgram{Syntax: takes("tS", "--target-directory"), use: moves, recursive: always}
	case "ln":
		p = fileProgram{Syntax: takes("tS", "--target-directory"), use: links, recursive: always}
	case "tee":
		p = fileProgram{use: tees}
	default:
		return p, false
	}
	return p, true
}

// operands judges the files that a program is given.
func (c *check) operands(call shell.Call) error {
	p, ok := fileProgramNamed(call.Name)
	switch {
	case call.Name == "find":
		return c.find(call)
	case !ok:
		return c.arguments(call, call.Args)
	case p.use == prints:
		return nil
	}
	options, operands := p.Parse(call.Args)
	if p.pattern != "" && !options.Has(p.pattern) {
		_, operands = shell.Head(operands)
	}
	tree := p.recursive == always || options.Has(p.recursive)
	if options.Has(p.inPlace) {
		p.use = rewrite
	}
	if tree && p.pattern != "" && len(operands) == 0 && call.Content("-") == shell.Unknown {
		operands = []string{"."}
	}
	if strings.HasSuffix(call.Name, "tar") {
		operands = tarMembers(options, operands)
	}
	err := cmp.Or(
		each(options.All(p.files), func(name string) error { return c.read(call, name, false) }),
		each(options.All(p.outputs), func(name string) error { return c.write(call.Abs(name), shell.Unknown, false) }))
	switch {
	case err != nil:
		return err
	case p.use == copies || p.use == moves || p.use == links:
		return c.copy(call, p.use, append(operands, options.All("-t --target-directory")...), tree)
	case p.use == rewrite:
		// What an editor is told to put in, but not what sed is told to take out.
		if err := scan("the command for "+call.Name, insertions(call.Args), c.wasRead...); err != nil {
			return err
		}
	}
	return each(operands, func(name string) error {
		switch p.use {
		case alters:
			return c.file(fileAccess{call.Abs(name), policy.Write, tree})
		case rewrite:
			return c.write(call.Abs(name), shell.Unknown+"\n", true)
		case removes:
			return c.remove(call.Abs(name), tree)
		case tees:
			return c.write(call.Abs(name), call.Content("-"), options.Has("-a --append"))
		}
		return c.read(call, name, tree)
	})
}

// insertions joins a command's arguments, without the pattern of each s/pattern/text/.
func insertions(args []string) string {
	var kept []string
	for _, arg := range args {
		if len(arg) > 3 && arg[0] == 's' && strings.Contains("/|#,@", arg[1:2]) {
			_, arg, _ = strings.Cut(arg[2:], arg[1:2])
		}
		kept = append(kept, arg)
	}
	return strings.Join(kept, " ")
}

func tarMembers(options shell.Options, operands []string) []string {
	dir := options.Last("-C --directory")
	if dir == "" {
		return operands
	}
	members := slices.Clone(operands)
	for _, name := range operands {
		members = append(members, dir+"/"+name)
	}
	return append(members, dir+"/"+shell.Unknown)
}

func (c *check) read(call shell.Call, name string, tree bool) error {
	if name == "" || name == "-" {
		return nil
	}
	return c.file(fileAccess{call.Abs(name), policy.Read, tree})
}

func (c *check) copy(call shell.Call, how use, operands []string, tree bool) error {
	if len(operands) == 1 {
		operands = append(operands, ".")
	}
	if len(operands) == 0 {
		return nil
	}
	target := call.Abs(operands[len(operands)-1])
	return each(operands[:len(operands)-1], func(name string) error {
		source := call.Abs(name)
		if err := c.read(call, name, tree); err != nil {
			return err
		}
		content := call.Content(name)
		if how == moves {
			if err := c.remove(source, tree); err != nil {
				return err
			}
		}
		if how == links {
			// Through the link, the source could be changed under another name.
			if err := c.settingsAt(source, shell.Unknown); err != nil {
				return err
			}
			content = shell.Unknown
		}
		// The target is the new name, or the folder for it.
		return each([]string{target, target + "/" + path.Base(name)}, func(made string) error {
			put(&c.copies, path.Clean(made), c.Origin(source))
			intoFolder := strings.HasSuffix(target, "/") && !strings.HasSuffix(name, "/.") || path.Ext(name) != "" && path.Base(name)[0] != '.'
			if tree && content == shell.Unknown && (made != target || !intoFolder) {
				if err := c.replaceSettings(call, source, made); err != nil {
					return err
				}
			}
			return c.write(made, content, false)
		})
	})
}

// replaceSettings judges a folder that is put in the place of one of the client's.
func (c *check) replaceSettings(call shell.Call, source, target string) error {
	return each(c.Client.SettingsIn(path.Clean(target)), func(name string) error {
		if text := call.Content(source + "/" + path.Base(name)); text != shell.Unknown || c.shared(path.Clean(source)) == "" {
			return c.settings(name, text)
		}
		return nil
	})
}

// find may list anything, but not look for keys or take what it finds among them.
func (c *check) find(call shell.Call) error {
	args := call.Args
	for len(args) > 0 && shell.Listed("-H -L -P", args[0]) {
		args = args[1:]
	}
	end := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") || arg == "(" || arg == "!" })
	if end < 0 {
		end = len(args)
	}
	named, hunts, acts, sought := false, false, false, "*"
	for i, arg := range args[end:] {
		acts = acts || shell.Listed("-exec -execdir -delete", arg)
		if shell.Listed("-name -iname -path -ipath", arg) && end+i+1 < len(args) {
			named, sought = true, strings.ToLower(args[end+i+1])
			hunts = hunts || slices.ContainsFunc(strings.Fields("id_ .ssh .aws credentials .netrc _history .pem keychain"), func(hint string) bool { return strings.Contains(sought, hint) })
		}
	}
	return each(args[:end], func(root string) error {
		if slices.Contains(args, "-delete") {
			return cmp.Or(c.file(fileAccess{call.Abs(root), policy.Write, hunts || !named}), c.settings(call.Abs(root)+"/"+sought, ""))
		}
		return c.read(call, root, hunts || acts && !named)
	})
}

const (
	// proseOptions take text or patterns in many programs, and never a file.
	proseOptions = "-m --message --title --body --description --notes --grep --exclude --comment --query --arg"
	// outputOptions name a file to write in many programs.
	outputOptions = "-o -O --output --output-document --out -out --outfile of"
)

// arguments judges a program that is in no table: whatever is wholly a path is taken as read.
func (c *check) arguments(call shell.Call, args []string) error {
	previous, recursive := "", slices.Contains(args, "--recursive")
	return each(args, func(arg string) error {
		option, value := previous, arg
		if name, rest, ok := strings.Cut(arg, "="); ok && !strings.Contains(name, " ") && !shell.Listed(proseOptions, option) {
			option, value = name, rest
		}
		previous = arg
		switch {
		case shell.Listed(proseOptions, option) || len(arg) > maxPath || strings.Contains(arg, "\n"):
			return nil
		case shell.Listed(outputOptions, option) && value != "-":
			return c.write(call.Abs(value), shell.Unknown, false)
		}
		return each(pathsIn(value), func(name string) error {
			if !strings.Contains(name, " ") {
				name = c.untilde(name) // many programs expand it themselves
			}
			return c.read(call, name, recursive || name != value && shell.Listed("-v --volume", option))
		})
	})
}

// pathsIn finds the paths in forms such as @file, -ifile, file://path and source:target.
func pathsIn(word string) (names []string) {
	switch {
	case strings.HasPrefix(word, "file://"):
		return []string{word[len("file://"):]}
	case strings.Contains(word, "://"):
		return nil
	case strings.HasPrefix(word, "-"):
		if word = word[min(len(word), 2):]; !strings.HasPrefix(word, "/") && !strings.HasPrefix(word, "~") {
			return nil
		}
	}
	if names = append(names, strings.TrimLeft(word, "@<")); strings.ContainsAny(word, ":,=@;") {
		for i, part := range strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune(":,=@;", r) }) {
			// After a colon comes a path on another machine or in a container.
			if (part[0] == '/' || part[0] == '~') && (i == 0 || !strings.Contains(word, ":"+part)) {
				names = append(names, part)
			}
		}
	}
	return names
}
