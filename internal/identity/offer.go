package identity

import (
	"fmt"
	"slices"
	"time"

	"cordon/internal/voice"
)

// Offer is a build with the group that would be approved for it.
type Offer struct {
	Build    *Build
	Group    Group
	Approved bool // Group is in force already

	previous *Approval // what the build is compared with
}

// Offer works out what approving a build would mean.
func (all Approvals) Offer(b *Build, choice Choice) (Offer, error) {
	if group, ok := all.Covering(b); ok && choice == (Choice{}) {
		return Offer{Build: b, Group: group, Approved: true}, nil
	}
	previous := all.nearest(b)
	// Someone who held this install to its bytes is not widened by the next update.
	if choice == (Choice{}) && previous != nil && previous.Group.Kind == Exact && previous.Shown.Kind == b.Kind && sameText(previous.Shown.Path, b.Path) {
		choice.Kind = Exact
	}
	group, err := b.choose(choice)
	_, approved := all.holding(group)
	return Offer{b, group, approved, previous}, err
}

// nearest is the last approval for the same path, or else the last of all.
func (all Approvals) nearest(b *Build) *Approval {
	for _, a := range slices.Backward(all) {
		if sameText(a.Shown.Path, b.Path) {
			return &a
		}
	}
	if len(all) == 0 {
		return nil
	}
	return &all[len(all)-1]
}

// Unattended returns an error for a build that nobody should approve without being asked.
func (o Offer) Unattended() error {
	if o.Approved || !o.Build.exposed {
		return nil
	}
	return voice.Advise(fmt.Errorf("%s is not approved, because %s", o.Build.Path, o.Build.Limit), "if you trust it, run: cordon approve "+voice.Word(o.Build.Path))
}

// Card returns the lines that a user decides on: who signed the build, what
// changed, what it is, and what approving it trusts.
func (r Registry) Card(o Offer) []string {
	c := card{dirs: r.Dirs}
	c.row("signed by", o.Build.Signer.String())
	switch {
	case o.Approved:
	case o.previous == nil:
		c.row("changed", "no build has been approved yet")
	default:
		c.row("changed", "since the approval of "+o.previous.Time.Local().Format(time.DateOnly)+":")
		changes := r.compare(o.previous.Shown, o.Build.Evidence)
		for _, change := range changes {
			c.row("", change.String())
		}
		if len(changes) == 0 {
			c.row("", "nothing in its files")
		}
	}
	c.build(o.Build)
	c.row("group", r.Describe(o.Group))
	c.row("trusts", r.trusts(o.Group))
	c.limit(o.Build)
	return c.lines
}

// Describe names a group in a line.
func (r Registry) Describe(g Group) string {
	if g.Name = r.Dirs.Short(g.Name); g.Kind == Exact {
		g.Name = abbreviate(g.Name)
	}
	text := string(g.Kind) + " " + g.Label()
	if g.Via != "" {
		text += ", through wrapper " + abbreviate(g.Via)
	}
	return text
}

func abbreviate(digest string) string { return digest[:min(len(digest), 12)] }

func (r Registry) trusts(g Group) string {
	builds := "every " + string(g.Track) + " build"
	if g.Track == Joined {
		builds = "every stable and beta build"
	}
	switch g.Kind {
	case ByChannel:
		return fmt.Sprintf("whoever can write to %s: %s that arrives there runs unasked", r.Dirs.Short(g.Name), builds)
	case BySigner:
		return builds + " that this team signs with this identifier, wherever it is installed"
	}
	return "these bytes only: any change asks again"
}
