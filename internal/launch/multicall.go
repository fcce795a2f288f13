package launch

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/toolchain"
	"cordon/internal/voice"
)

const whyOneName = "one name of a program that is also ls or cat: only the name is hidden"

// spareBasicTools keeps a deny of one tool from hiding all that share its program.
func (s *Scope) spareBasicTools(p *plan.Plan, a *Access) error {
	for _, entry := range slices.Clone(p.Paths) {
		if mode := a.places[entry.Path].Mode; entry.Access != plan.None || !mode.IsRegular() || mode&0o111 == 0 {
			continue
		}
		needed, shared := toolchain.BasicTools(s.Resolve, entry.Path)
		if !shared {
			continue
		}
		var names []plan.Path
		for _, link := range a.pinned {
			if s.resolveAll(link)[0] == entry.Path && !slices.ContainsFunc(needed, func(l host.Link) bool { return l.Path == link }) {
				names = append(names, plan.Path{Path: link, Why: whyOneName})
			}
		}
		if names == nil {
			return voice.Advise(fmt.Errorf("%s: this hides %s, which is also ls, cat and other basic tools", entry.Why, entry.Path), "remove that rule, and deny the files that you want to keep from them")
		}
		p.Paths = append(slices.DeleteFunc(p.Paths, func(e plan.Path) bool { return e.Path == entry.Path }), names...)
		slices.SortStableFunc(p.Paths, func(a, b plan.Path) int { return strings.Compare(a.Path, b.Path) })
	}
	return nil
}

// hiddenNames says where a deny does less than it reads.
func hiddenNames(p *plan.Plan) (lines []string) {
	for _, entry := range p.Paths {
		if entry.Why == whyOneName {
			lines = append(lines, entry.Path+" is "+whyOneName)
		}
	}
	return lines
}
