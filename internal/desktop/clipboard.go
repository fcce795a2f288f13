package desktop

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"cordon/internal/host"
	"cordon/internal/voice"
)

const (
	maxImage          = 32 << 20
	clipboardPatience = 5 * time.Second
)

// ErrNoImage is all that a launch learns of any other content.
var ErrNoImage = errors.New("the clipboard holds no image, and only images are passed in")

func imageTypes() []string {
	return []string{"image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp"}
}

// Paste is a request in xclip's words, which the client tries first.
type Paste struct {
	List bool   // the types on offer
	Type string // or else the image of this type
}

// ParsePaste refuses text, other selections, and copying.
func ParsePaste(args []string) (p Paste, err error) {
	reads := false
	for i := 0; i < len(args); i++ {
		switch flag, hasValue := args[i], i+1 < len(args); {
		case flag == "-o" || flag == "-out":
			reads = true
		case hasValue && (flag == "-t" || flag == "-target"):
			i++
			p = Paste{args[i] == "TARGETS", args[i]}
		case hasValue && strings.HasPrefix(flag, "-se") && strings.HasPrefix(args[i+1], "c"):
			i++
		default:
			return p, ErrNoImage
		}
	}
	if !reads || !p.List && !slices.Contains(imageTypes(), p.Type) {
		return p, ErrNoImage
	}
	return p, nil
}

// Answer reads the user's clipboard.
func (p Paste) Answer(dirs host.Dirs) ([]byte, error) {
	if host.OnMacOS() {
		return p.fromPasteboard(dirs)
	}
	offered, err := read(dirs, pasters("")...)
	if err != nil {
		return nil, err
	}
	// Asked first, since some programs answer with their text whatever type is wanted.
	types := slices.DeleteFunc(imageTypes(), func(kind string) bool { return !slices.Contains(strings.Fields(string(offered)), kind) })
	switch {
	case p.List && len(types) > 0:
		return []byte(strings.Join(types, "\n") + "\n"), nil
	case p.List || !slices.Contains(types, p.Type):
		return nil, ErrNoImage
	}
	image, err := read(dirs, pasters(p.Type)...)
	if err == nil && http.DetectContentType(image) != p.Type {
		return nil, ErrNoImage
	}
	return image, err
}

// pasters print the content of one type, or for "" the types.
func pasters(kind string) []host.Program {
	wayland, x11 := []string{"--type", kind}, kind
	if kind == "" {
		wayland, x11 = []string{"--list-types"}, "TARGETS"
	}
	programs := []host.Program{{Name: "xclip", Args: []string{"-selection", "clipboard", "-o", "-t", x11}}}
	if os.Getenv("WAYLAND_DISPLAY") != "" {
		return slices.Insert(programs, 0, host.Program{Name: "wl-paste", Args: wayland})
	}
	return programs
}

// fromPasteboard reads what AppleScript prints: «data PNGf8950…».
func (p Paste) fromPasteboard(dirs host.Dirs) ([]byte, error) {
	out, err := read(dirs, host.Program{Name: host.SystemProgram("/usr/bin/osascript"), Args: []string{"-e", "the clipboard as «class PNGf»"}})
	if err != nil {
		return nil, err
	}
	image, err := hex.AppendDecode(nil, bytes.TrimSuffix(bytes.TrimPrefix(bytes.TrimSpace(out), []byte("«data PNGf")), []byte("»")))
	switch kind := http.DetectContentType(image); {
	case err != nil || kind != "image/png" || !p.List && p.Type != kind:
		return nil, ErrNoImage
	case p.List:
		return []byte(kind + "\n"), nil
	}
	return image, nil
}

// read returns the output of the first program that the host has.
func read(dirs host.Dirs, programs ...host.Program) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), clipboardPatience)
	defer cancel()
	for _, program := range programs {
		cmd, err := dirs.Command(ctx, program)
		if errors.Is(err, exec.ErrNotFound) {
			continue
		}
		pipe, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return nil, err
		}
		out, err := io.ReadAll(io.LimitReader(pipe, maxImage+1))
		if len(out) > maxImage {
			cancel()
			_ = cmd.Wait()
			return nil, fmt.Errorf("the image is larger than the limit of %d MiB", maxImage>>20)
		}
		if errors.Join(err, cmd.Wait()) != nil {
			return nil, ErrNoImage // they all fail on an empty clipboard
		}
		return out, nil
	}
	return nil, voice.Advise(errors.New("the host has no program that reads the clipboard"), "install xclip, or wl-clipboard for Wayland")
}
