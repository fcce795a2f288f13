package render

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"cordon/internal/plan"
)

// /etc is a folder of links into these two. That follows changes on the host,
// and leaves room for generated files. Both lie at the top, so that relative
// links such as ../usr/lib/os-release still work.
const (
	hostEtc      = "/.etc"
	generatedEtc = "/.generated"
)

// EtcLinks returns the links that make up /etc. entries are the host's, each
// with its text if it is a link: programs read the text of /etc/localtime.
func EtcLinks(p *plan.Plan, entries map[string]string) map[string]string {
	links := map[string]string{}
	for name, text := range entries {
		links[name] = cmp.Or(text, path.Join(hostEtc, name))
	}
	for _, file := range p.Etc {
		top, _, _ := strings.Cut(file.Name, "/")
		links[top] = path.Join(generatedEtc, top)
	}
	return links
}

func (r *root) etc() {
	r.own(plan.Mount{Kind: plan.Bind, Source: r.plan.EtcLinks, Target: "/etc", Dir: true, Idmap: r.plan.User.StandsInForRoot, Why: "links into " + hostEtc + " and " + generatedEtc})
	dirs := map[string]bool{}
	for _, file := range r.plan.Etc {
		r.own(plan.Mount{Kind: plan.Text, Target: path.Join(generatedEtc, file.Name), Source: file.Content})
		for dir := path.Dir(file.Name); dir != "."; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		r.own(plan.Mount{Kind: plan.Mirror, Source: path.Join(hostEtc, dir), Target: path.Join(generatedEtc, dir), Dir: true})
	}
}
