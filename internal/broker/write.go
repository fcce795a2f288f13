package broker

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"cordon/internal/ask"
	"cordon/internal/guard/secret"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// target is a name that is to be changed, in its open parent.
type target struct {
	*folder
	parent dir
	base   string
	old    fs.FileInfo // nil if there is nothing there
}

// change runs act on the call's path, and makes the folders above it if create.
func (c *call) change(create bool, act func(*target) (string, error)) ([]string, error) {
	f, err := c.open(policy.Write)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if f.name == "." || strings.HasSuffix(c.args.Path, "/") {
		return nil, voice.Advise(fmt.Errorf("%.200q names no file", c.args.Path), "give a file's path")
	}
	if err := f.scan(); err != nil {
		return nil, err
	}
	t := &target{folder: f, base: filepath.Base(f.name)}
	if t.parent, err = f.sub(filepath.Dir(f.name), create); err != nil {
		return nil, err
	}
	defer t.parent.Close()
	if err := f.judge(filepath.Join(t.parent.path, t.base)); err != nil {
		return nil, err
	}
	if t.old, err = t.parent.Lstat(t.base); err != nil && (!create || !errors.Is(err, fs.ErrNotExist)) {
		return nil, f.problem(err)
	}
	done, err := act(t)
	if err != nil {
		return nil, err
	}
	return []string{done}, nil
}

// scan keeps a secret out of a file, as the guard does, unless the file has it already.
func (f *folder) scan() error {
	if f.args.Content == nil {
		return nil
	}
	match, found := secret.New(*f.args.Content)
	if !found {
		return nil
	}
	if file, _, err := f.openFile(f.dir, f.name, os.O_RDONLY); err == nil {
		defer file.Close()
		old, _ := io.ReadAll(io.LimitReader(file, maxContent)) // what cannot be read excuses nothing
		if match, found = secret.New(*f.args.Content, string(old)); !found {
			return nil
		}
	}
	return voice.Advise(fmt.Errorf("the content holds %s", match.Kind), "put a placeholder there")
}

func (c *call) writeFile() ([]string, error) {
	return c.change(true, func(t *target) (string, error) {
		if t.old == nil {
			return t.create()
		}
		if err := t.ordinary(t.old); err != nil {
			return "", err
		}
		// A rename would replace it all the same.
		if t.old.Mode()&0o200 == 0 {
			return "", failure{fmt.Errorf("%.200q is read-only", t.name)}
		}
		if err := t.confirm("Replace", fmt.Sprintf("%d bytes, by %d new ones", t.old.Size(), len(*c.args.Content))); err != nil {
			return "", err
		}
		return fmt.Sprintf("replaced %q with %d bytes", t.name, len(*c.args.Content)), t.replace()
	})
}

// create fails rather than replace a file that has appeared.
func (t *target) create() (string, error) {
	if err := t.commit(); err != nil {
		return "", err
	}
	return fmt.Sprintf("created %q with %d bytes", t.name, len(*t.args.Content)), t.fill(t.base, 0o666, func(*os.File) error { return nil })
}

// replace keeps the old content until the new is on disk.
func (t *target) replace() error {
	temp := ".cordon-" + rand.Text()
	err := t.fill(temp, 0o600, func(file *os.File) error {
		owner := t.old.Sys().(*syscall.Stat_t)
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // as far as the user may
		return cmp.Or(file.Chmod(t.old.Mode().Perm()), file.Sync())
	})
	if err != nil {
		return err
	}
	if err := t.parent.Rename(temp, t.base); err != nil {
		_ = t.parent.Remove(temp)
		return t.problem(err)
	}
	return nil
}

// fill makes a new file with the call's content, or leaves none.
func (t *target) fill(name string, mode fs.FileMode, finish func(*os.File) error) error {
	file, err := t.parent.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return t.problem(err)
	}
	if _, err = file.WriteString(*t.args.Content); err == nil {
		err = finish(file)
	}
	if err = cmp.Or(err, file.Close()); err != nil {
		_ = t.parent.Remove(name)
		return t.problem(err)
	}
	return nil
}

func (c *call) appendFile() ([]string, error) {
	return c.change(true, func(t *target) (string, error) {
		if t.old == nil {
			return t.create()
		}
		if err := t.ordinary(t.old); err != nil {
			return "", err
		}
		file, info, err := t.openFile(t.parent, t.base, os.O_WRONLY|os.O_APPEND)
		if err != nil {
			return "", err
		}
		defer file.Close()
		if info.Size()+int64(len(*c.args.Content)) > maxFile {
			return "", fmt.Errorf("%.200q would grow past the limit of %d MiB", t.name, maxFile>>20)
		}
		if err := t.commit(); err != nil {
			return "", err
		}
		n, err := file.WriteString(*c.args.Content)
		if err = cmp.Or(err, file.Close()); err != nil {
			return "", failure{fmt.Errorf("%w, after %d bytes", t.problem(err), n)}
		}
		return fmt.Sprintf("added %d bytes to %q", n, t.name), nil
	})
}

func (c *call) deleteFile() ([]string, error) {
	return c.change(false, func(t *target) (string, error) {
		size := fmt.Sprint(t.old.Size(), " bytes")
		if t.old.Mode()&fs.ModeSymlink != 0 {
			size = "a link; what it leads to stays"
		} else if !t.old.Mode().IsRegular() {
			return "", t.ordinary(t.old)
		}
		if err := t.confirm("Delete", size); err != nil {
			return "", err
		}
		if err := t.parent.Remove(t.base); err != nil {
			return "", t.problem(err)
		}
		return fmt.Sprintf("deleted %q", t.name), nil
	})
}

// confirm asks the user, unless the role or an earlier answer spares them, and commits.
func (t *target) confirm(verb, size string) error {
	blanket := [3]string{verb, t.path, t.role}
	if _, spared := t.spared.Load(blanket); spared || !t.powers.Confirms() {
		return t.commit()
	}
	release, err := t.questions.take(t.ctx)
	if err != nil {
		return err
	}
	defer release()
	if _, spared := t.spared.Load(blanket); !spared {
		path := filepath.Join(t.parent.path, t.base)
		answer, err := t.ask(verb+" "+path, ask.Question{Title: verb + " a file?", Choices: []ask.Answer{ask.Once, ask.Launch}, Facts: []ask.Fact{
			{Label: "file", Value: t.dirs.Short(path)}, {Label: "size", Value: size},
			{Label: "this launch", Value: "lets this role " + strings.ToLower(verb) + " any file in the folder " + t.grant.Name + " unasked"},
		}})
		if err != nil {
			return err
		}
		if answer == ask.Launch {
			t.spared.Store(blanket, true)
		}
	}
	if err := t.unchanged(); err != nil {
		return err
	}
	return t.commit()
}

// unchanged holds a yes to what it was about, since much can happen while a question waits.
func (t *target) unchanged() error {
	if err := cmp.Or(t.refresh(), t.permitted(t.tool)); err != nil {
		return err
	}
	again, err := t.open(policy.Write)
	if err != nil {
		return err
	}
	defer again.Close()
	now, err := again.Lstat(t.name)
	if err != nil || again.identity != t.identity || !os.SameFile(now, t.old) || now.Size() != t.old.Size() || !now.ModTime().Equal(t.old.ModTime()) {
		return voice.Advise(fmt.Errorf("%.200q changed while the user was being asked", t.name), "read it again first")
	}
	t.grant = again.grant
	return nil
}
