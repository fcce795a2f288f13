package review

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/claude"
	"cordon/internal/host"
	"cordon/internal/voice"
)

// effect is what accepting a change would do now.
type effect struct {
	kept    content  // as it lies on the shelf
	current *content // nil if nothing stands at its path
	result  content
}

func (s Shelf) effect(c Change) (e effect, err error) {
	if e.kept, err = loadContent(s.path(c.ID)); err != nil {
		return e, err
	}
	if e.kept.id(c.Path, c.key) != c.ID {
		return e, fmt.Errorf("the copy of %s is damaged", c.Name())
	}
	if e.current, err = s.current(c); err != nil {
		return e, err
	}
	if e.result = e.kept; c.format == wholeFile {
		return e, nil
	}
	e.result = content{kind: File, perm: 0o600}
	if e.current != nil {
		e.result = *e.current
	}
	switch {
	case !e.result.regular():
		err = errors.New("it is no longer a regular file")
	case c.format == gitKey && e.current == nil:
		err = errors.New("it is gone")
	case c.format == gitKey:
		e.result.data, err = withSettings(e.result.data, settings{c.key: e.kept.values()})
	case !slices.Contains(settingsIn(e.result.data, []string{c.key}), setting{c.key, string(e.kept.data), c.format}):
		e.result.data, err = claude.WithSetting(e.result.data, strings.Split(c.key, "\x00"), string(e.kept.data), c.format == listItem)
	}
	return e, pathError("change", c.Path, err)
}

func (s Shelf) current(c Change) (*content, error) {
	if c.Offered {
		if place, err := new(host.Resolver).Resolve(c.Path); err != nil || s.store.Dirs.Steerable(place) {
			return nil, fmt.Errorf("%s leads through a link that a sandbox could have made", c.Path)
		}
		data, err := host.ReadFile(c.Path, maxSettingsSize)
		if host.Absent(err) {
			return nil, nil
		}
		return &content{c.Kind, 0o600, data}, err
	}
	st, err := lstat(c.Path)
	if host.Absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	current := readContent(c.Path, st)
	return &current, nil
}

func (e effect) done() bool {
	return e.current != nil && e.current.kind == e.result.kind && bytes.Equal(e.current.data, e.result.data)
}

func (s Shelf) inPlace(c Change) bool {
	e, err := s.effect(c)
	return err == nil && e.done()
}

// Accept makes a change, reads it back, and remembers it as needing no review.
func (s Shelf) Accept(c Change) error {
	e, err := s.effect(c)
	// First, or a running launch would take it away again.
	if err == nil && !c.Offered {
		err = s.store.learn(c.ID, e.kept)
	}
	if err == nil && !e.done() {
		err = s.carryOut(c, e)
	}
	if err == nil && c.Kind != Other && !s.inPlace(c) {
		err = fmt.Errorf("%s does not hold the change after writing it", c.Path)
	}
	if err != nil {
		return voice.Advise(err, "put that right and accept it again, or: cordon review --drop "+c.Short())
	}
	return s.discard(c)
}

func (s Shelf) carryOut(c Change, e effect) error {
	if c.format == gitKey {
		return editConfig(c.Path, func(text []byte) ([]byte, error) { return withSettings(text, settings{c.key: e.kept.values()}) })
	}
	if c.format == wholeFile && e.current != nil && e.current.id(c.Path, "") != c.base {
		if err := s.keepReplaced(c, *e.current); err != nil {
			return err
		}
	}
	if c.Offered {
		return writeUsersOwn(c.Path, e.result)
	}
	if err := makeFolders(filepath.Dir(c.Path)); err != nil {
		return err
	}
	if c.Kind != Other {
		return put(c.Path, e.result)
	}
	if err := rename(c.aside, c.Path); err != nil {
		return err
	}
	st, err := lstat(c.Path)
	if err != nil {
		return err
	}
	back := readContent(c.Path, st)
	return s.store.learn(back.id(c.Path, ""), back)
}

// keepReplaced saves what the user has written there since, as a dropped change.
func (s Shelf) keepReplaced(c Change, current content) error {
	if current.kind == Other {
		return fmt.Errorf("something that cordon cannot save stands at %s", c.Path)
	}
	return s.add(Change{
		ID: current.id(c.Path, ""), Path: c.Path, Why: "an accepted change replaced it", Kind: current.kind,
		Offered: c.Offered, Dropped: true, replaced: true,
	}, current)
}
