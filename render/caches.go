package render

import (
	"path"

	"cordon/internal/plan"
)

// caches brings in the parts of each cache, joins them, and covers them again,
// so that the launch reaches them only through the overlay.
func (r *root) caches() {
	caches, idmap := r.plan.Caches, r.plan.User.StandsInForRoot
	if len(caches.List) == 0 {
		return
	}
	r.own(plan.Mount{Kind: plan.Bind, Source: caches.Store, Target: plan.CacheParts + "/own", Dir: true, Writable: true, Idmap: idmap, Why: "what this project has added to caches"})
	for _, c := range caches.List {
		if c.Source != "" {
			r.own(plan.Mount{Kind: plan.Bind, Source: c.Source, Target: path.Join(plan.CacheParts, "host", c.Name), Dir: true, Idmap: idmap, Why: "what your tools have downloaded"})
		}
		_, inherited := r.shared.enclosing(c.Target)
		r.mounts = append(r.mounts, plan.Mount{Kind: plan.Overlay, Source: c.Name, Target: c.Target, Dir: true, Writable: true, Create: inherited == plan.None})
	}
	r.own(plan.Mount{Kind: plan.Hide, Target: plan.CacheParts, Dir: true})
}
