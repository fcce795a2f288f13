package identity

import (
	"fmt"
	"slices"
	"time"

	"cordon/internal/host"
	"cordon/internal/voice"
)

const approvalsName = "approvals.json"

// Approval is the user's consent to a group.
type Approval struct {
	Group Group     `json:"group"`
	Time  time.Time `json:"time"`
	Shown Evidence  `json:"shown"` // the build on the card
}

// Approvals are in the order in which they were given.
type Approvals []Approval

// Approvals reads the store, which is replaced in one step and so needs no lock.
func (r Registry) Approvals() (Approvals, error) {
	path := r.path(approvalsName)
	all, err := loadStore[Approval](path)
	if host.Absent(err) {
		return nil, nil
	}
	if i := slices.IndexFunc(all, func(a Approval) bool { return !a.Group.valid() }); i >= 0 {
		return nil, damaged(path, fmt.Errorf("approval %d names no valid group", i+1))
	}
	return all, err
}

// Covering returns the widest approved group that holds the build.
func (all Approvals) Covering(b *Build) (Group, bool) {
	for _, group := range b.Groups {
		if approved, ok := all.holding(group); ok {
			return approved, true
		}
	}
	return Group{}, false
}

func (all Approvals) holding(group Group) (Group, bool) {
	for _, a := range all {
		if a.Group.covers(group) {
			return a.Group, true
		}
	}
	return Group{}, false
}

// update changes the store under a lock, and reads the result back.
func (r Registry) update(change func(Approvals) Approvals) error {
	unlock, err := host.Lock(r.path(""))
	if err != nil {
		return voice.Advise(err, "make "+r.path("")+" writable")
	}
	defer unlock()
	before, err := r.Approvals()
	if err != nil {
		return err
	}
	same := func(a, b Approval) bool { return a.Group == b.Group }
	wanted := change(slices.Clone(before))
	if slices.EqualFunc(before, wanted, same) {
		return nil
	}
	if err := saveStore(r.path(approvalsName), wanted); err != nil {
		return err
	}
	if saved, err := r.Approvals(); err != nil || !slices.EqualFunc(saved, wanted, same) {
		return fmt.Errorf("%s does not read back as it was written", r.path(approvalsName))
	}
	return nil
}

// Approve accepts what was offered, unless the build has changed since.
func (r Registry) Approve(offer Offer) error {
	if err := offer.Build.unchanged(); err != nil {
		return err
	}
	return r.update(func(all Approvals) Approvals {
		if _, ok := all.holding(offer.Group); ok {
			return all
		}
		all = slices.DeleteFunc(all, func(a Approval) bool { return offer.Group.covers(a.Group) || offer.outdates(a) })
		return append(all, Approval{offer.Group, time.Now().UTC().Truncate(time.Second), offer.Build.Evidence})
	})
}

// outdates reports whether an approval was for bytes that the offered ones have
// replaced. Every launch reads the store, so it must not grow with each rebuild.
func (o Offer) outdates(a Approval) bool {
	replaced := sameText(a.Shown.Resolved, o.Build.Resolved) || host.StampOf(a.Shown.Resolved) == ""
	return o.Group.Kind == Exact && a.Group.Kind == Exact && sameText(a.Shown.Path, o.Build.Path) && replaced
}

// Revoke removes every approval that covers the build or was given for the path,
// and returns them. The build is nil if there is none at the path any more.
func (r Registry) Revoke(path string, b *Build) (revoked Approvals, err error) {
	err = r.update(func(all Approvals) Approvals {
		return slices.DeleteFunc(all, func(a Approval) bool {
			gone := sameText(a.Shown.Path, path) || sameText(a.Shown.Resolved, path) || b != nil && a.coversBuild(b)
			if gone {
				revoked = append(revoked, a)
			}
			return gone
		})
	})
	return revoked, err
}

func (a Approval) coversBuild(b *Build) bool { return slices.ContainsFunc(b.Groups, a.Group.covers) }

// sameText allows for the invalid UTF-8 that JSON replaced when it was stored.
func sameText(a, b string) bool { return clip(a, len(a)) == clip(b, len(b)) }
