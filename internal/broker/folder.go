package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/review"
	"cordon/internal/voice"
)

const (
	maxFile  = 64 << 20
	maxDepth = 64
)

// Grant returns the rule under which a named folder can be read or written. The
// stored one comes first, so that a grant for one use is not spent without need.
func Grant(p *policy.Policy, name string, access policy.Kind) policy.Verdict {
	verdict := p.Decide(policy.Value{Kind: policy.Folder, Name: name})
	if !verdict.Allowed {
		return verdict
	}
	var stored *policy.Rule
	var passing []*policy.Rule
	for _, r := range p.Of(policy.Folder) {
		switch {
		case r.Deny || r.Name != name:
		case r.Source.File != "":
			stored = r
		default:
			passing = append(passing, r)
		}
	}
	for _, r := range append([]*policy.Rule{stored}, passing...) {
		if r != nil && (stored == nil || r.Path == stored.Path) && (access == policy.Read || r.Terms().Folder.Write) {
			return policy.Verdict{Allowed: true, Rule: r}
		}
	}
	return policy.Verdict{}
}

// folder is a named folder, open for one call. os.Root keeps every path inside it.
// What the policy denies within it is judged by where the kernel says that an open
// file is, so neither a link nor a race gets around that.
type folder struct {
	*call
	dir
	grant  *policy.Rule
	access policy.Kind
	name   string // the call's path, clean
}

func (c *call) open(access policy.Kind) (*folder, error) {
	grant, err := c.grantFor(c.args.Folder, access)
	if err != nil {
		return nil, err
	}
	f := &folder{call: c, grant: grant, access: access, name: filepath.Clean(c.args.Path)}
	switch {
	case !filepath.IsLocal(f.name):
		return nil, voice.Advise(fmt.Errorf("%.200q leads out of the folder", c.args.Path), "give a path that is relative to the folder and stays in it")
	case strings.ContainsRune(f.name, 0) || strings.Count(f.name, "/") > maxDepth:
		return nil, fmt.Errorf("the path holds a NUL byte, or is more than %d folders deep", maxDepth)
	}
	if f.dir, err = openGranted(c.dirs, grant, true); err != nil {
		return nil, unusable(grant, err)
	}
	// Before anything is opened, so that a refusal does not tell what exists.
	if err := f.judge(filepath.Join(f.path, f.name)); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func unusable(grant *policy.Rule, err error) error {
	return voice.Advise(fmt.Errorf("the folder %s %w", grant.Name, err), "ask the user to grant it again, with request_access or: "+AllowCommand(grant.Name, grant.Terms().Folder.Write))
}

// AllowCommand is how the user grants a folder.
func AllowCommand(name string, write bool) string {
	if write {
		return "cordon allow folder " + name + "=PATH --write"
	}
	return "cordon allow folder " + name + "=PATH"
}

// grantFor refuses with what the agent can do about it.
func (c *call) grantFor(name string, access policy.Kind) (*policy.Rule, error) {
	if v, err := policy.ParseValue(policy.Folder, name, policy.Base{}); err != nil || v.Name != name || strings.HasSuffix(name, "*") {
		return nil, voice.Advise(fmt.Errorf("%.80q is not a folder's name", name), "use a name that the permissions tool lists, not a path")
	}
	verdict := Grant(c.policy, name, access)
	c.rule = verdict.Rule
	way := func(inputs string) string {
		return "call request_access with kind folder" + inputs + ", or ask the user to run: " + AllowCommand(name, access == policy.Write)
	}
	switch {
	case !c.powers.Reaches(name):
		c.rule = c.powers.Rule
		return nil, c.outsideRole("the folder "+name, "folders")
	case verdict.Allowed:
		if err := c.site.Shareable(*verdict.Rule); err != nil {
			return nil, discreet{voice.Advise(fmt.Errorf("the folder %s is a place that cannot be shared", name), "ask the user to run `cordon status`"), err}
		}
		return verdict.Rule, nil
	case verdict.Rule != nil:
		return nil, denied("the folder "+name, verdict.Rule)
	case Grant(c.policy, name, policy.Read).Allowed:
		return nil, voice.Advise(fmt.Errorf("the folder %s is granted for reading only", name), way(" and write true"))
	}
	return nil, voice.Advise(fmt.Errorf("the folder %s is not granted, or no longer", name), way(""))
}

// denied names the layer and not the rule, whose path may be a named folder's.
func denied(what string, deny *policy.Rule) error {
	if deny.Source.File == "" {
		return voice.Advise(fmt.Errorf("%s is closed: %s", what, deny.Source.Why), "do the work another way")
	}
	return voice.Advise(fmt.Errorf("%s is denied by the %s policy, and cannot be requested", what, deny.Source.Layer), "do the work another way")
}

func (f *folder) verdict(path string) policy.Verdict {
	if host.OnMacOS() { // where a name in another case is the same file
		for _, r := range f.policy.Rules {
			if n := len(r.Path); r.Deny && n > len(f.path) && n <= len(path) && strings.EqualFold(path[:n], r.Path) {
				path = r.Path + path[n:]
			}
		}
	}
	grant := *f.grant
	grant.Path = f.path
	return f.policy.InFolder(&grant, f.access, path)
}

// judge decides on a real path.
func (f *folder) judge(path string) error {
	if !policy.Within(path, f.path) {
		return fmt.Errorf("%.200q was moved out of the folder", f.name)
	}
	if verdict := f.verdict(path); !verdict.Allowed {
		f.rule = verdict.Rule
		return denied(fmt.Sprintf("%.200q", f.name), verdict.Rule)
	}
	if f.access == policy.Read {
		return nil
	}
	// Unlike a launch's changes to its project, these pass no review.
	if why := review.Runs(path); why != "" {
		return voice.Advise(fmt.Errorf("%.200q can make programs run outside the sandbox: %s", f.name, why), "ask the user to make this change")
	}
	if strings.ContainsFunc(f.name, unicode.IsControl) {
		return errors.New("a name with a control character is not written")
	}
	return nil
}

func (f *folder) judgeOpen(file *os.File) error {
	path, err := realPath(file)
	if err != nil {
		return f.problem(err)
	}
	// Linux adds this to a file that has just been replaced. A name may also end so.
	if former, gone := strings.CutSuffix(path, " (deleted)"); gone {
		return errors.Join(f.judge(former), f.judge(path))
	}
	return f.judge(path)
}

// problem words an error of the file system, without its real path.
func (f *folder) problem(err error) error {
	var errno syscall.Errno
	if errors.As(err, &errno) {
		return failure{fmt.Errorf("%.200q: %w", f.name, errno)}
	}
	// os.Root does not export this error.
	if strings.Contains(innermost(err).Error(), "escapes") {
		return fmt.Errorf("%.200q leads out of the folder through a link", f.name)
	}
	return failure{fmt.Errorf("%.200q: %w", f.name, innermost(err))}
}

// ordinary refuses all but a regular file within the limit.
func (f *folder) ordinary(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return voice.Advise(fmt.Errorf("%.200q is a folder", f.name), "name a file; list_folder shows them")
	case info.Mode()&fs.ModeSymlink != 0:
		return voice.Advise(fmt.Errorf("%.200q is a link, which is not written through", f.name), "name the file itself")
	case !info.Mode().IsRegular():
		return fmt.Errorf("%.200q is not a regular file", f.name)
	case info.Size() > maxFile:
		return voice.Advise(fmt.Errorf("%.200q is past the limit of %d MiB", f.name, maxFile>>20), "ask the user for a read grant, and use ordinary tools on it")
	}
	return nil
}

// openFile never waits on a FIFO, and judges what it has really opened.
func (f *folder) openFile(in dir, name string, flags int) (*os.File, fs.FileInfo, error) {
	file, err := in.OpenFile(name, flags|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o666)
	if err != nil {
		return nil, nil, f.problem(err)
	}
	info, err := file.Stat()
	if err != nil {
		err = f.problem(err)
	} else if err = f.judgeOpen(file); err == nil {
		err = f.ordinary(info)
	}
	if err != nil {
		file.Close()
	}
	return file, info, err
}

// sub opens a folder in this one, and with create makes what is missing of it.
func (f *folder) sub(name string, create bool) (dir, error) {
	d, err := describe(f.OpenRoot(name + "/."))
	if create && name != "." && errors.Is(err, fs.ErrNotExist) {
		if err := f.mkdir(name); err != nil {
			return d, err
		}
		return f.sub(name, false)
	}
	if err != nil {
		return d, f.problem(err)
	}
	if err = f.judge(d.path); err != nil {
		d.Close()
	}
	return d, err
}

func (f *folder) mkdir(name string) error {
	parent, err := f.sub(filepath.Dir(name), true)
	if err != nil {
		return err
	}
	defer parent.Close()
	if err := f.judge(filepath.Join(parent.path, filepath.Base(name))); err != nil {
		return err
	}
	if err := parent.Mkdir(filepath.Base(name), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return f.problem(err)
	}
	return nil
}

// commit comes just before a result is given or a file is changed.
func (f *folder) commit() error {
	if forOneUse(f.grant) && !f.site.Drop(*f.grant) {
		return fmt.Errorf("the folder %s was granted for one call, which has been made", f.grant.Name)
	}
	if f.access == policy.Read {
		return nil
	}
	if err := f.dirs.MarkWritable(f.path); err != nil {
		return discreet{errors.New("cordon cannot write its own records"), err}
	}
	return nil
}
