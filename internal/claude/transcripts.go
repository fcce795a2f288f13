package claude

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf16"

	"cordon/internal/home"
	"cordon/internal/host"
	"cordon/internal/voice"
)

const (
	transcriptsName = "projects"
	maxFolderName   = 200 // the client cuts a longer one, and adds a hash
	markName        = "copied"
)

// Transcripts carries the conversations of one working folder between the host
// and a private home. Only that folder's, since a name below it can be another
// project's too: app/web and app-web have the same.
type Transcripts struct {
	outside, inside side
	state           string
	folder          string
	project         string
	mayCopy         func(string) bool
}

// Transcripts returns the link for launches that start in dir, within a project.
func (c Client) Transcripts(h home.Home, project, dir string) *Transcripts {
	return &Transcripts{
		outside: side{c.config, transcriptsName}, inside: side{h.Dir(), filepath.Join(configName, transcriptsName)},
		state: filepath.Join(h.State, "transcripts", host.Key(dir)), folder: folderName(dir), project: project, mayCopy: h.MayCopy,
	}
}

func folderName(dir string) string {
	var name []byte
	for _, unit := range utf16.Encode([]rune(dir)) {
		if lower := unit | 0x20; (lower < 'a' || lower > 'z') && (unit < '0' || unit > '9') {
			unit = '-'
		}
		name = append(name, byte(unit))
	}
	return string(name)
}

// Wanted says which earlier conversations a client needs before it starts.
type Wanted struct {
	Latest bool
	ID     string
	All    bool // it searches, or lets the user choose
}

// Resumes reads that from the client's arguments.
func Resumes(args []string) (w Wanted) {
	options, _ := splitArgs(args)
	for _, o := range options {
		_, value, _ := strings.Cut(strings.Join(o.words, "="), "=")
		short := !strings.HasPrefix(o.name, "--")
		switch {
		case o.name == "--continue" || short && strings.Contains(o.name, "c"):
			w.Latest = true
		case slices.Contains([]string{"--resume", "-r", "--session-id"}, o.name) && isSessionID(value):
			w.ID = value
		case o.name == "--resume" || o.name == "--from-pr" || short && strings.Contains(o.name, "r"):
			w.All = true
		}
	}
	return w
}

func isSessionID(text string) bool {
	return len(text) == 36 && text[0] != '-' && strings.Trim(text, "0123456789abcdef-") == ""
}

// InFor copies what a client needs to start, and names what can never be copied.
func (t *Transcripts) InFor(w Wanted) error {
	return t.explain(t.carry(context.Background(), t.outside, t.inside, func(p *pass, source *os.Root) []transcript {
		if w.ID != "" && !w.All && !w.Latest {
			return t.list(p, source, t.outside, w.ID+".jsonl")
		}
		all := t.list(p, source, t.outside, "")
		if w.All {
			return all
		}
		return t.latest(source, all)
	}))
}

// latest picks what --continue may take: the newest, and the newest that was held on a terminal.
func (t *Transcripts) latest(source *os.Root, all []transcript) (picked []transcript) {
	const maxTried = 100
	for _, candidate := range all[:min(len(all), maxTried)] {
		f, _, err := host.OpenRegular(source, filepath.Join(t.outside.name, candidate.name), os.O_RDONLY)
		if err != nil {
			return append(picked, candidate) // the copy reports it
		}
		o := openingOf(f)
		f.Close()
		if scripted := strings.HasPrefix(o.Entrypoint, "sdk"); t.owns(o) && !scripted {
			return append(picked, candidate)
		} else if t.owns(o) && picked == nil {
			picked = append(picked, candidate)
		}
	}
	return picked
}

// In copies what the host has and the project lacks, newest first, until ctx
// ends. It leaves out of its report what can never be copied, or every launch would name it.
func (t *Transcripts) In(ctx context.Context) error {
	p := t.carry(ctx, t.outside, t.inside, func(p *pass, source *os.Root) []transcript { return t.list(p, source, t.outside, "") })
	p.refused = nil
	return t.explain(p)
}

// Out copies only what was said since the last time, so that a conversation
// which the user deleted on the host does not come back.
func (t *Transcripts) Out() error {
	var since time.Time
	if data, err := host.ReadFile(filepath.Join(t.state, markName), 100); err == nil {
		_ = since.UnmarshalText(data) // else everything is compared
	}
	start, newest := time.Now(), since
	p := t.carry(context.Background(), t.inside, t.outside, func(p *pass, source *os.Root) []transcript {
		fresh := slices.DeleteFunc(t.list(p, source, t.inside, ""), func(f transcript) bool { return !f.changed.After(since) })
		if i := slices.IndexFunc(fresh, func(f transcript) bool { return f.changed.Before(start) }); i >= 0 {
			newest = fresh[i].changed
		}
		return fresh
	})
	if p.failed == nil && newest.After(since) {
		p.fail(host.WriteIn(t.state, markName, []byte(newest.Format(time.RFC3339Nano))))
	}
	return t.explain(p)
}

// Stamp changes when a conversation begins inside.
func (t *Transcripts) Stamp() host.Stamp {
	if len(t.folder) > maxFolderName {
		return host.Stamp(time.Now().String()) // the folder's name is not known
	}
	return host.StampOf(t.inside.path(t.folder))
}

// side is a folder of transcript folders, below a root that no link may leave.
type side struct{ root, name string }

func (s side) path(name string) string { return filepath.Join(s.root, s.name, name) }

// pass is the outcome of one carry.
type pass struct {
	refused []string // trying again would not help
	failed  []string
}

func (p *pass) fail(err error) {
	if errors.Is(err, errDiverged) || errors.Is(err, errTooLarge) {
		p.refused = append(p.refused, err.Error())
	} else if err != nil {
		p.failed = append(p.failed, err.Error())
	}
}

func (t *Transcripts) explain(p pass) error {
	causes := slices.Concat(p.failed, p.refused)
	if len(causes) == 0 {
		return nil
	}
	err := errors.New(strings.Join(causes[:min(3, len(causes))], "; "))
	return voice.Advise(err, "nothing is lost: each side keeps what it has, in "+t.outside.path("")+" and "+t.inside.path(""))
}

// transcript is a file in a side, named as FOLDER/FILE.
type transcript struct {
	name    string
	size    int64
	changed time.Time
}

func (t *Transcripts) carry(ctx context.Context, from, to side, choose func(*pass, *os.Root) []transcript) (p pass) {
	source, err := os.OpenRoot(from.root)
	if err != nil {
		p.unlessAbsent(err)
		return p
	}
	defer source.Close()
	for _, file := range choose(&p, source) {
		if ctx.Err() != nil {
			break
		}
		// Most are in step, and cost one more stat.
		if other, err := os.Lstat(to.path(file.name)); err == nil && other.Size() >= file.size {
			continue
		}
		// For each file, so that a launch that resumes one does not wait for another's whole import.
		unlock, err := host.Lock(t.state)
		if err == nil {
			err = t.copy(ctx, source, filepath.Join(from.name, file.name), to, file.name)
			unlock()
		}
		if err != nil && ctx.Err() == nil {
			p.fail(fmt.Errorf("conversation %s: %w", filepath.Base(file.name), err))
		}
	}
	return p
}

// unlessAbsent passes over a place where the client has not been used.
func (p *pass) unlessAbsent(err error) {
	if !host.Absent(err) {
		p.fail(err)
	}
}

// list returns the transcripts of the working folder, newest first, or only the one named.
func (t *Transcripts) list(p *pass, root *os.Root, s side, only string) (files []transcript) {
	folders := []string{t.folder}
	if len(t.folder) > maxFolderName {
		all, err := entries(root, s.name)
		p.unlessAbsent(err)
		folders = slices.DeleteFunc(all, func(name string) bool { return !strings.HasPrefix(name, t.folder[:maxFolderName]) })
	}
	for _, folder := range folders {
		if !t.mayCopy(t.outside.path(folder)) {
			continue
		}
		found, err := listFolder(root, filepath.Join(s.name, folder), only)
		if err != nil {
			p.unlessAbsent(fmt.Errorf("cannot read %s: %w", s.path(folder), err))
		}
		files = append(files, found...)
	}
	slices.SortFunc(files, func(a, b transcript) int { return b.changed.Compare(a.changed) })
	return files
}

func listFolder(root *os.Root, path, only string) (files []transcript, err error) {
	if info, err := root.Stat(path); err != nil || !info.IsDir() {
		return nil, err // opening a FIFO would wait
	}
	folder, err := root.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names := []string{only}
	if only == "" {
		names, err = entries(folder, ".")
	}
	for _, name := range names {
		if filepath.Ext(name) != ".jsonl" {
			continue
		}
		info, statErr := folder.Lstat(name)
		if statErr == nil && info.Mode().IsRegular() {
			files = append(files, transcript{filepath.Join(filepath.Base(path), name), info.Size(), info.ModTime()})
		} else if statErr != nil && !host.Absent(statErr) {
			err = statErr
		}
	}
	return files, err
}

func entries(root *os.Root, dir string) ([]string, error) {
	f, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(-1)
}
