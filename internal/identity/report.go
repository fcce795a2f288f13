package identity

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/voice"
	"cordon/pathcheck"
)

// Report is every copy of the program, in the order in which a shell would pick them.
type Report struct {
	Copies []Copy    `json:"copies"`
	Unused Approvals `json:"unused_approvals,omitempty"` // they cover none of the copies
}

// Copy is one entry of a report.
type Copy struct {
	Build           // only its path, if there is a Problem
	OnPath   bool   `json:"on_path"`
	Launched bool   `json:"launched"` // a launch here would start it
	Approved bool   `json:"approved"`
	Group    Group  `json:"group,omitzero"` // that approves it, or would
	Problem  string `json:"problem,omitempty"`
}

// Report inspects each copy. One that cannot be read is listed with the reason.
func (r Registry) Report(copies []pathcheck.Copy, launched string) (Report, error) {
	approvals, err := r.Approvals()
	if err != nil {
		return Report{}, err
	}
	report := Report{Copies: []Copy{}, Unused: slices.Clone(approvals)}
	for _, found := range copies {
		entry := Copy{OnPath: found.OnPath, Launched: found.Path == launched}
		if b, err := r.Inspect(found.Found); err != nil {
			entry.Path, entry.Resolved, entry.Problem = found.Path, found.Place.Path, err.Error()
		} else {
			offer, err := approvals.Offer(b, Choice{})
			if err != nil {
				return Report{}, err
			}
			entry.Build, entry.Group, entry.Approved = *b, offer.Group, offer.Approved
			report.Unused = slices.DeleteFunc(report.Unused, func(a Approval) bool { return a.coversBuild(b) })
		}
		report.Copies = append(report.Copies, entry)
	}
	return report, nil
}

// Lines lays a report out for a terminal.
func (r Registry) Lines(report Report) []string {
	c := card{dirs: r.Dirs}
	for i, entry := range report.Copies {
		notes := []string{"not approved", "not on PATH"}
		if entry.Approved {
			notes[0] = "approved"
		}
		if entry.OnPath {
			notes[1] = "on PATH"
		}
		if entry.Launched {
			notes = append(notes, "a launch here starts this one")
		}
		c.lines = append(c.lines, voice.Printable(fmt.Sprintf("%d. %s: %s", i+1, r.Dirs.Short(entry.Path), strings.Join(notes, ", "))))
		if c.row("problem", entry.Problem); entry.Problem == "" {
			c.row("signed by", entry.Signer.String())
			c.build(&entry.Build)
			c.row("group", r.Describe(entry.Group))
			c.limit(&entry.Build)
		}
	}
	if len(report.Unused) > 0 {
		c.lines = append(c.lines, "approvals that cover none of these:")
	}
	for _, a := range report.Unused {
		c.row("group", r.Describe(a.Group)+", given for "+r.Dirs.Short(a.Shown.Path))
	}
	return c.lines
}
