package identity

import (
	"cmp"
	"fmt"
	"slices"

	"cordon/internal/host"
)

const reviewedName = "reviewed.json"

// Change is one difference between a build and an earlier one.
type Change struct {
	Path    string `json:"path"` // by which the build is launched
	What    string `json:"what"`
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`
	Warning bool   `json:"warning"` // no routine update does this
}

func (c Change) String() string {
	text := c.What
	if c.From != "" || c.To != "" {
		text = fmt.Sprintf("%s: %s -> %s", c.What, cmp.Or(c.From, "none"), cmp.Or(c.To, "none"))
	}
	if c.Warning {
		return "WARNING: " + text
	}
	return text
}

// compare puts warnings first.
func (r Registry) compare(old, now Evidence) (changes []Change) {
	add := func(what, from, to string, show func(string) string, warning bool) {
		if !sameText(from, to) {
			changes = append(changes, Change{now.Path, what, show(from), show(to), warning})
		}
	}
	whole := func(text string) string { return text }
	add("signer", old.Signer.String(), now.Signer.String(), whole, true)
	add("requirement", old.Signer.Requirement, now.Signer.Requirement, whole, true)
	add("path", old.Path, now.Path, r.Dirs.Short, false)
	add("wrapper", old.Via, now.Via, abbreviate, false)
	add("resolved", old.Resolved, now.Resolved, r.Dirs.Short, false)
	add("kind", old.Kind, now.Kind, whole, false)
	add("version", old.Version, now.Version, whole, false)
	add("SHA-256", old.SHA256, now.SHA256, abbreviate, false)
	return changes
}

// sighting is a copy in the reviewed report.
type sighting struct {
	Build  Evidence `json:"build"`
	OnPath bool     `json:"on_path"`
}

// Diff is how a report differs from the one last reviewed.
type Diff struct {
	Reviewed bool     `json:"reviewed"` // if there was none, every copy is new
	Changes  []Change `json:"changes"`
}

// Review makes a report the one that later ones are compared with.
func (r Registry) Review(report Report) error {
	var seen []sighting
	for _, entry := range report.Copies {
		seen = append(seen, sighting{entry.Evidence, entry.OnPath})
	}
	return saveStore(r.path(reviewedName), seen)
}

// Diff compares a report with the one last reviewed.
func (r Registry) Diff(report Report) (Diff, error) {
	seen, err := loadStore[sighting](r.path(reviewedName))
	if err != nil && !host.Absent(err) {
		return Diff{}, err
	}
	diff := Diff{Reviewed: err == nil, Changes: []Change{}}
	earlier := func(entry Copy) int {
		return slices.IndexFunc(seen, func(s sighting) bool { return sameText(s.Build.Path, entry.Path) })
	}
	for i, entry := range report.Copies {
		was, arrival := earlier(entry), "moved"
		if was < 0 {
			arrival = "new copy"
		}
		// A copy that it now hides, and did not before. A launch falls back on those that are off PATH.
		hidden := slices.IndexFunc(report.Copies[i+1:], func(other Copy) bool {
			place := earlier(other)
			return place >= 0 && (was < 0 || place < was)
		})
		switch {
		case entry.OnPath && hidden >= 0:
			what := arrival + " ahead of " + r.Dirs.Short(report.Copies[i+1+hidden].Path) + " on PATH"
			diff.Changes = append(diff.Changes, Change{Path: entry.Path, What: what, Warning: true})
		case was < 0:
			diff.Changes = append(diff.Changes, Change{Path: entry.Path, What: arrival})
		case entry.OnPath && !seen[was].OnPath:
			diff.Changes = append(diff.Changes, Change{Path: entry.Path, What: "now on PATH"})
		case !entry.OnPath && seen[was].OnPath:
			diff.Changes = append(diff.Changes, Change{Path: entry.Path, What: "no longer on PATH"})
		}
		if was >= 0 {
			diff.Changes = append(diff.Changes, r.compare(seen[was].Build, entry.Evidence)...)
		}
	}
	for _, s := range seen {
		if !slices.ContainsFunc(report.Copies, func(entry Copy) bool { return sameText(s.Build.Path, entry.Path) }) {
			diff.Changes = append(diff.Changes, Change{Path: s.Build.Path, What: "gone"})
		}
	}
	return diff, nil
}
