package identity

import (
	"cmp"
	"fmt"

	"cordon/internal/host"
	"cordon/internal/voice"
)

// card lays evidence out as labelled lines. Every line passes through row, so
// nothing in a file's name or bytes can start a line or move the cursor.
type card struct {
	dirs  host.Dirs
	lines []string
}

func (c *card) row(label, text string) {
	if text != "" {
		c.lines = append(c.lines, fmt.Sprintf("  %-11s  %s", label, voice.Printable(text)))
	}
}

func (c *card) build(b *Build) {
	c.row("path", c.dirs.Short(b.Path))
	for i, file := range b.Chain {
		for _, link := range file.Links {
			c.row("link", c.dirs.Short(link.Path)+" -> "+link.Target)
		}
		if i < len(b.Chain)-1 {
			c.row("wrapper", fmt.Sprintf("%s (%s) starts %s", c.dirs.Short(file.Resolved), abbreviate(file.SHA256), c.dirs.Short(b.Chain[i+1].Path)))
		}
	}
	end := b.Chain[len(b.Chain)-1]
	c.row("resolved", c.dirs.Short(b.Resolved))
	c.row("kind", fmt.Sprintf("%s, %s", b.Kind, end.Format))
	c.row("version", cmp.Or(b.Version, "unknown"))
	c.row("SHA-256", b.SHA256)
	for _, s := range end.Signatures {
		c.row("signature", fmt.Sprintf("%s, for %s", s.Class, cmp.Or(s.Architecture, "no architecture")))
		c.row("identifier", s.Identifier)
		c.row("team", s.Team)
		c.row("authority", s.Authority)
		c.row("CDHash", s.CDHash)
		c.row("requirement", s.Requirement)
	}
}

func (c *card) limit(b *Build) { c.row("exact only", b.Limit) }
