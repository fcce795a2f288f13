package claude

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"cordon/internal/host"
	"cordon/internal/voice"
)

const wrapperKey = "claudeCode.claudeProcessWrapper"

// WrapperSetting is an editor's settings file, in which one key names the program
// through which the extension starts the client.
type WrapperSetting string

// editorSettings is JSON with comments and trailing commas.
type editorSettings struct {
	text   string
	bare   container // the text with its comments blanked, so that offsets agree
	strict container // and its trailing commas too
}

func parseEditorSettings(text string) (editorSettings, error) {
	bare := []byte(text)
	blank := func(from, n int) { copy(bare[from:], bytes.Repeat([]byte(" "), n)) }
	blank(0, len(text)-len(strings.TrimPrefix(text, "\uFEFF")))
	var trailing []int
	for i, last := 0, 0; i < len(bare); i++ {
		switch rest := text[i:]; {
		case strings.HasPrefix(rest, "//"):
			n := strings.IndexAny(rest, "\r\n")
			if n < 0 {
				n = len(rest)
			}
			blank(i, n)
			i += n - 1
		case strings.HasPrefix(rest, "/*") && strings.Contains(rest[2:], "*/"):
			n := strings.Index(rest[2:], "*/") + 4
			blank(i, n)
			i += n - 1
		case bare[i] == '"':
			for last, i = i, i+1; i < len(bare) && bare[i] != '"'; i++ {
				if bare[i] == '\\' {
					i++
				}
			}
		case strings.IndexByte(blanks, bare[i]) < 0:
			if bare[last] == ',' && (bare[i] == '}' || bare[i] == ']') && !bytes.HasSuffix(bytes.TrimRight(bare[:last], blanks), []byte("{")) {
				trailing = append(trailing, last)
			}
			last = i
		}
	}
	s := editorSettings{text: text, bare: container(bare)}
	for _, comma := range trailing {
		bare[comma] = ' '
	}
	s.strict = container(bare)
	if value := bytes.Trim(bare, blanks); len(value) > 0 && (value[0] != '{' || !json.Valid(value)) {
		return s, errors.New("it is not a JSON object, even allowing for comments and trailing commas")
	}
	return s, nil
}

func (s editorSettings) wrapper() (program string) {
	value, _ := s.strict.find(wrapperKey)
	_ = json.Unmarshal([]byte(value), &program) // what is not a string names no program
	return program
}

// with adds the key as the first member, where no comment of the user's can be in the way.
func (s editorSettings) with(program string) string {
	quoted, _ := json.Marshal(program) // a string always encodes
	items := s.strict.items()
	if _, i := s.strict.find(wrapperKey); i >= 0 {
		return s.text[:items[i].valueStart] + string(quoted) + s.text[items[i].end:]
	}
	newline := "\n"
	if strings.Contains(s.text, "\r\n") {
		newline = "\r\n"
	}
	member, indent := `"`+wrapperKey+`": `+string(quoted), "    "
	if len(items) > 0 {
		before := s.text[:items[0].start]
		member, indent = member+",", before[len(strings.TrimRight(before, " \t")):]
	}
	open := strings.IndexByte(string(s.strict), '{') + 1
	if open == 0 { // only comments so far
		return s.text + newline + "{" + newline + indent + member + newline + "}" + newline
	}
	return s.text[:open] + newline + indent + member + s.text[open:]
}

// without takes out the member that counts, with one comma, and leaves every comment.
func (s editorSettings) without() string {
	_, i := s.strict.find(wrapperKey)
	it := s.strict.items()[i]
	start := len(strings.TrimRight(s.text[:it.start], blanks))
	if restOfLine, _, _ := strings.Cut(s.text[it.end:], "\n"); s.bare[start-1] == ' ' && strings.Trim(restOfLine, blanks+",") != "" {
		start = it.start // or the comment before it would swallow what follows
	}
	before, after := s.text[:start], s.text[it.end:]
	if next := len(s.bare) - len(strings.TrimLeft(string(s.bare[it.end:]), blanks)); s.bare[next] == ',' {
		return before + s.text[it.end:next] + s.text[next+1:]
	}
	if previous := len(strings.TrimRight(string(s.bare[:it.start]), blanks)) - 1; s.bare[previous] == ',' {
		return before[:previous] + before[previous+1:] + after
	}
	return before + after
}

// isShim knows the shim of a user's install, and that of the system's.
func isShim(program string) bool { return strings.HasSuffix(program, "/cordon/shims/"+Name) }

func (w WrapperSetting) read() (editorSettings, error) {
	data, err := host.ReadFile(string(w), maxSettings)
	var settings editorSettings
	if err == nil || host.Absent(err) {
		settings, err = parseEditorSettings(string(data))
	}
	if err != nil {
		return settings, voice.Advise(fmt.Errorf("%s: %w", w, err), "correct that file, then run: cordon verify --fix")
	}
	return settings, nil
}

// ErrUnwrapped means that Set would put things right.
var ErrUnwrapped = errors.New("the extension starts the client around the shim")

// Check reports why the extension would not start the client through shim.
func (w WrapperSetting) Check(shim string) error {
	settings, err := w.read()
	switch program := settings.wrapper(); {
	case err != nil:
		return err
	case program == shim:
		return nil
	case program == "" || isShim(program):
		return fmt.Errorf("%w: %s does not name it in %s", ErrUnwrapped, wrapperKey, w)
	default:
		return voice.Advise(fmt.Errorf("%s in %s names %s, not the shim", wrapperKey, w, program), "remove that setting, then run: cordon verify --fix")
	}
}

// Set names the shim. It never replaces a wrapper of the user's own.
func (w WrapperSetting) Set(shim string) error {
	if err := w.Check(shim); !errors.Is(err, ErrUnwrapped) {
		return err
	}
	settings, err := w.read()
	if err == nil && settings.text == "" {
		settings, err = parseEditorSettings(madeByCordon)
	}
	if err != nil {
		return err
	}
	if err := host.WriteFile(string(w), []byte(settings.with(shim)), 0o644); err != nil {
		return voice.Advise(err, fmt.Sprintf("set %s to %q in the editor yourself", wrapperKey, shim))
	}
	return w.Check(shim)
}

// Unset undoes Set, and reports whether there was anything to undo.
func (w WrapperSetting) Unset() (bool, error) {
	settings, err := w.read()
	if !strings.Contains(settings.text, "/cordon/shims/") || err == nil && !isShim(settings.wrapper()) {
		return false, nil
	}
	if err == nil {
		text := settings.without()
		if info, statErr := os.Lstat(string(w)); text == madeByCordon && statErr == nil && info.Mode().IsRegular() {
			text, err = "", os.Remove(string(w))
		} else {
			err = host.WriteFile(string(w), []byte(text), 0o644)
		}
		if saved, _ := w.read(); err == nil && saved.text != text {
			err = errors.New("it does not read back as it was written")
		}
	}
	if err != nil {
		return true, voice.Advise(errors.New("cannot undo the editor's setting: "+err.Error()), "remove "+wrapperKey+" from "+string(w))
	}
	return true, nil
}
