package launch

import (
	"path/filepath"
	"slices"

	"cordon/internal/home"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/toolchain"
	"cordon/internal/voice"
)

// usage looks at the project once.
func (s *Scope) usage() *toolchain.Usage {
	if s.tooling == nil || s.tooling.Root != s.Project.Root {
		s.tooling = toolchain.Find(s.Dirs, toolchain.Workplace{Root: s.Project.Root, Dir: s.Dir, PrivateHome: home.Home{State: s.projectState()}.Dir(), MacOS: s.MacOS})
	}
	return s.tooling
}

// planCaches turns the caches that may be read into ones that can be added to.
func (s *Scope) planCaches(p *plan.Plan, a *Access) {
	for _, found := range s.usage().Caches {
		c := found.Cache
		if c.Source != "" {
			c.Source = s.resolveAll(c.Source)[0]
		}
		// Read-only in the tool's own place, it would only be in the way.
		if found.Source == c.Target {
			p.Links = slices.DeleteFunc(p.Links, func(l plan.Link) bool { return l.Path == c.Target })
		}
		shown := c.Source == c.Target && slices.ContainsFunc(p.Paths, func(e plan.Path) bool { return e.Path == c.Source && e.Why == toolchain.WhyCache })
		allowed := canOverlay(p, a, c)
		if shown && (!s.MacOS || !allowed) {
			p.Paths = slices.DeleteFunc(p.Paths, func(e plan.Path) bool { return e.Path == c.Source })
		}
		if allowed {
			p.Caches.List = append(p.Caches.List, c)
		}
	}
	if len(p.Caches.List) > 0 {
		p.Caches.Store = toolchain.StoreDir(s.resolveAll(s.projectState())[0], 0)
	}
}

// canOverlay is false where the policy has a say of its own in or around a cache.
func canOverlay(p *plan.Plan, a *Access, c plan.Cache) bool {
	if _, bound := a.places[c.Source]; c.Source != "" && !bound {
		return false // a sandbox could have chosen where it leads
	}
	if access, _ := a.decide(c.Source); c.Source != "" && access != plan.Read {
		return false
	}
	around, _ := a.decide(filepath.Dir(c.Target))
	if verdict := a.File(policy.Read, c.Target); around == plan.Write || around == plan.Read && c.Source != c.Target || !verdict.Allowed && !verdict.Grantable() {
		return false
	}
	return !slices.ContainsFunc(p.Links, func(l plan.Link) bool { return policy.Within(c.Target, l.Path) }) &&
		!slices.ContainsFunc(p.Paths, func(e plan.Path) bool {
			return e.Access != plan.Read && (policy.Within(e.Path, c.Target) || c.Source != "" && policy.Within(e.Path, c.Source))
		})
}

// prepareCaches returns what lets go of the project's store again, or nil.
func (l *live) prepareCaches(p *plan.Plan) (release func(), err error) {
	switch {
	case len(p.Caches.List) == 0:
	case l.MacOS:
		err = toolchain.CloneCaches(l.projectState(), p)
	default:
		release, err = toolchain.OpenStore(l.resolveAll(l.projectState())[0], p)
	}
	return release, voice.Advise(err, l.stateFix())
}
