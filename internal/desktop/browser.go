// Package desktop lends a launch two things of the user's desktop without
// showing it the display: opening a web page, and reading a copied image.
package desktop

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const maxURL = 4096

// Page is a web address that means the same to cordon, to the user and to a browser.
type Page struct {
	URL    *url.URL
	Server policy.Endpoint
}

// ParsePage reads an address that came from inside.
func ParsePage(text string) (Page, error) {
	if len(text) > maxURL {
		return Page{}, fmt.Errorf("the address is longer than the limit of %d bytes", maxURL)
	}
	u, err := url.Parse(escapeOdd(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return Page{}, voice.Advise(fmt.Errorf("%.80q is not an http or https address, and nothing else is opened on the host", text), "serve the file on localhost, or ask the user to open it")
	}
	if u.User != nil {
		return Page{}, errors.New("an address with a user name in it is not opened, since that can pass for its host")
	}
	v, err := policy.ParseGrant(policy.Net, u.Host, policy.Base{})
	if err != nil || v.Host.Wildcard() {
		return Page{}, fmt.Errorf("%.80q is not a host", u.Host)
	}
	page := Page{u, policy.Endpoint{Host: v.Host, Port: v.Port}}
	if v.Port == 0 {
		page.Server.Port = map[string]uint16{"http": 80, "https": 443}[u.Scheme]
	}
	return page, nil
}

// escapeOdd leaves only characters that no browser or opening script reads in a way of its own.
func escapeOdd(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || strings.IndexByte("\"'<>\\^`{|}$", b) >= 0 {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// LocalPort returns the port on this machine at which the browser will arrive,
// at once or when a sign-in sends it back, or 0.
func (p Page) LocalPort() uint16 {
	if back, err := ParsePage(p.URL.Query().Get("redirect_uri")); err == nil {
		p = back
	}
	if h := p.Server.Host; h.Name == policy.Localhost || h.Range.Addr().IsLoopback() {
		return p.Server.Port
	}
	return 0
}

// An opener that is still running by then is the browser itself.
const openerPatience = time.Second

// Open shows a page in the user's browser.
func Open(dirs host.Dirs, page Page) error {
	for _, program := range openers(page.URL.String()) {
		cmd, err := dirs.Command(context.Background(), program)
		if errors.Is(err, exec.ErrNotFound) {
			continue
		}
		ended := make(chan error, 1)
		if err := cmd.Start(); err != nil {
			return err
		}
		go func() { ended <- cmd.Wait() }()
		select {
		case err := <-ended:
			if err != nil {
				return voice.Advise(fmt.Errorf("%s on the host: %w", program.Name, err), "ask the user to open the address")
			}
		case <-time.After(openerPatience):
		}
		return nil
	}
	return voice.Advise(errors.New("the host has no browser to open it with"), "ask the user to open the address, or to set BROWSER")
}

// openers follows BROWSER: commands between colons, with %s for the address.
func openers(address string) (programs []host.Program) {
	for command := range strings.SplitSeq(os.Getenv("BROWSER"), ":") {
		words := strings.Fields(command)
		if host.StampOf(command) != "" {
			words = []string{command} // a path with spaces
		}
		if len(words) == 0 {
			continue
		}
		if i := slices.Index(words, "%s"); i > 0 {
			words[i] = address
		} else {
			words = append(words, address)
		}
		programs = append(programs, host.Program{Name: words[0], Args: words[1:]})
	}
	if host.OnMacOS() {
		return append(programs, host.Program{Name: host.SystemProgram("/usr/bin/open"), Args: []string{address}})
	}
	return append(programs, host.Program{Name: "xdg-open", Args: []string{address}}, host.Program{Name: "wslview", Args: []string{address}})
}
