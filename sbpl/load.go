package sbpl

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// Profile is a profile that has loaded. It is safe for concurrent use.
type Profile struct {
	Text     string        // as it was given, or as Build printed it
	Warnings []*Diagnostic // in order of position

	version int
	rules   []Rule
}

// Params are the values of sandbox-exec's -D options, which (param "KEY") reads.
type Params map[string]string

// ParseParams reads KEY=VALUE arguments. The last value for a key wins.
func ParseParams(args []string) (Params, error) {
	params := make(Params, len(args))
	for _, a := range args {
		key, v, ok := strings.Cut(a, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("parameter %q is not KEY=VALUE", a)
		}
		params[key] = v
	}
	return params, nil
}

// Loader returns the file at a path. For a relative import it is asked for
// each folder in turn, while its error is fs.ErrNotExist.
type Loader func(path string) ([]byte, error)

// Options are the inputs to a profile other than its text.
type Options struct {
	Params Params
	// Loader reads imports, and the file that LoadFile is given. If nil,
	// regular files are read from disk, up to the size limit.
	Loader Loader
}

func (o Options) read(path string) ([]byte, error) {
	if o.Loader != nil {
		return o.Loader(path)
	}
	return readRegular(path)
}

func readRegular(path string) ([]byte, error) {
	// O_NONBLOCK, or opening a FIFO would wait for a writer.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	// One byte more, so that the size check sees that there is too much.
	return io.ReadAll(io.LimitReader(f, maxSourceBytes+1))
}

// LoadFile reads a profile and loads it. Its error is always a *[Diagnostic],
// even for a missing file, which sandbox-exec also treats as a rejected profile.
func LoadFile(path string, opts Options) (*Profile, error) {
	data, err := opts.read(path)
	if err != nil {
		return nil, fileError(path, problem{readFailure(err), "give the path of a readable profile"})
	}
	return Load(path, string(data), opts)
}

func fileError(name string, p problem) error {
	d := p.at(location{}, SeverityError)
	d.Pos.File = name
	return d
}

func readFailure(err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return "No such file or directory" // as sandbox-exec spells it
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}

func tooLarge() problem {
	return problem{
		fmt.Sprintf("profile is too large: the limit is %d MiB, imports included", maxSourceBytes>>20),
		"macOS refuses far smaller sets of rules; check that this is the right file",
	}
}

// Load evaluates and checks a profile; name is what positions call it. The
// error, always a *[Diagnostic], is the first that macOS would stop at.
func Load(name, text string, opts Options) (profile *Profile, err error) {
	if len(text) > maxSourceBytes {
		return nil, fileError(name, tooLarge())
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *Diagnostic:
			err = failure
		default:
			panic(failure)
		}
	}()
	in := &interp{opts: opts, symbols: make(map[string]*symbol), importing: []string{path.Clean(name)}, sourceBytes: len(text)}
	src := &source{name: name, text: text}
	in.run(src)
	in.requireVersion(location{src, 0})
	in.lint()
	slices.SortStableFunc(in.warnings[:min(len(in.warnings), maxWarnings)], func(a, b *Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), a.at.offset-b.at.offset)
	})
	return &Profile{Text: text, Warnings: in.warnings, version: in.version, rules: in.rules}, nil
}

// importFile evaluates another file in place.
func (c *call) importFile() value {
	in := c.in
	in.spend(c.at, stepsPerImport)
	name, data := c.findImport(c.str(0))
	if i := slices.Index(in.importing, name); i >= 0 {
		c.fail("import cycle: "+strings.Join(in.importing[i:], " -> ")+" -> "+name, "move what the files share into one that imports neither")
	}
	if len(in.importing) > maxImportDepth {
		c.fail(fmt.Sprintf("imports are nested deeper than the limit of %d", maxImportDepth), "look for a file that imports itself under another name")
	}
	if in.sourceBytes += len(data); in.sourceBytes > maxSourceBytes {
		c.fail(tooLarge().message, tooLarge().hint)
	}
	in.importing = append(in.importing, name)
	in.run(&source{name: name, text: string(data)})
	in.importing = in.importing[:len(in.importing)-1]
	return null{}
}

func (c *call) findImport(name string) (found string, data []byte) {
	dirs := []string{"/System/Library/Sandbox/Profiles", "/usr/share/sandbox"}
	hint := "a relative name is sought in macOS's own profile folders, not beside the profile; give an absolute path, or -D IMPORT_DIR=FOLDER"
	if path.IsAbs(name) {
		dirs, hint = []string{"/"}, "give the path of a readable profile"
	} else if dir, ok := c.in.opts.Params["IMPORT_DIR"]; ok {
		dirs, hint = []string{dir}, "it was sought in IMPORT_DIR, "+cite(dir)
	}
	var err error
	for _, dir := range dirs {
		found = path.Join(dir, name)
		if data, err = c.in.opts.read(found); err == nil {
			return found, data
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	c.fail("unable to open "+cite(name)+": "+readFailure(err), hint)
	return "", nil
}
