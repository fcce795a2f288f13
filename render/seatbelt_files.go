package render

import (
	"maps"
	"path"
	"slices"
	"strings"

	"cordon/internal/plan"
	"cordon/sbpl"
)

// Every rule on a shared path names the same operations, so that only their
// order decides. A rule on a narrower operation would win wherever it stood.
func reading() []sbpl.Operation {
	return []sbpl.Operation{sbpl.FileRead, sbpl.FileMapExecutable, sbpl.FileClone, sbpl.ProcessExec}
}
func writing() []sbpl.Operation { return []sbpl.Operation{sbpl.FileWrite, sbpl.FileLink} }

func fileRules(p *plan.Plan) (rules []sbpl.Rule) {
	shared := accessTree{}
	above, pinned := pathSet{}, pathSet{}
	give := func(entry plan.Path, from plan.Access) {
		// The literal is there because a subpath alone lets the folder itself be made.
		where := []sbpl.Filter{sbpl.Subpath(spellings(entry.Path)...)}
		if entry.Access < from {
			where = append(where, sbpl.Literal(spellings(entry.Path)...))
		}
		ops := slices.Concat([][]sbpl.Operation{reading(), writing()}[min(from, entry.Access):max(from, entry.Access)]...)
		switch {
		case entry.Access > from:
			rules = append(rules, sbpl.Allow(ops...).Where(where...).Comment(entry.Why))
			above.addParents(entry.Path)
		case entry.Access < from:
			rules = append(rules, sbpl.Deny(ops...).Where(where...).Comment(entry.Why))
		}
	}
	for _, entry := range p.Paths {
		parent, inherited := shared.enclosing(entry.Path)
		if entry.Access == inherited && !entry.Pinned {
			continue
		}
		give(entry, inherited)
		shared[entry.Path] = entry.Access
		if entry.Access == plan.Write && entry.Dir || inherited == plan.Write {
			pinned[entry.Path] = true
		}
		for dir := path.Dir(entry.Path); inherited == plan.Write && dir != parent; dir = path.Dir(dir) {
			pinned[dir] = true
		}
	}
	// Again, and last, because macOS ignores letter case and cordon's order does not.
	for _, deny := range p.MacOS.Denies {
		give(deny, plan.Write)
	}
	give(plan.Path{Path: plan.MarkerClosed, Why: "how cordon knows that it is inside a launch"}, plan.Read)
	give(plan.Path{Path: p.Guard.Program, Access: plan.Read, Why: "cordon's guest"}, plan.None)
	give(plan.Path{Path: p.MacOS.Scratch, Access: plan.Read, Why: "the launch's generated files"}, plan.None)
	for _, own := range []plan.Path{{Path: p.MacOS.Temp(), Why: "the private temp folder"}, {Path: p.PrivateHome, Why: "the private home"}} {
		own.Access, pinned[own.Path] = plan.Write, true
		give(own, plan.None)
	}
	for _, name := range p.MacOS.Sealed {
		give(plan.Path{Path: path.Join(p.PrivateHome, name), Access: plan.Read, Why: "it could turn the guard off"}, plan.Write)
		pinned[path.Join(p.PrivateHome, path.Dir(name))] = true
	}
	for _, link := range p.MacOS.Passages {
		above[link] = true
		above.addParents(link)
	}
	above["/dev"], above["/private"] = true, true
	listed := pathSet{"/": true}
	listed.addParents(p.Command.Dir)
	return append(rules,
		sbpl.Allow(sbpl.FileReadMetadata).Where(above.literal()).Comment("The folders and links on the way to all that."),
		sbpl.Allow(sbpl.FileReadData).Where(listed.literal()).Comment("The loader opens the root folder, and the client every folder above its own."),
		sbpl.Deny(sbpl.FileWriteUnlink, sbpl.FileWriteCreate).Where(pinned.literal()).
			Comment("Rules follow paths, not files, so these may not be moved or replaced."),
	)
}

type pathSet map[string]bool

func (s pathSet) addParents(p string) {
	for p != "/" && p != "." {
		p = path.Dir(p)
		s[p] = true
	}
}

func (s pathSet) literal() sbpl.Filter {
	return sbpl.Literal(spellings(slices.Collect(maps.Keys(s))...)...)
}

// spellings returns paths as macOS's kernel sees them, and as programs name them.
func spellings(paths ...string) (all []string) {
	for _, p := range paths {
		if rest, ok := strings.CutPrefix(p, "/System/Volumes/Data/"); ok {
			p = "/" + rest
		}
		short := strings.TrimPrefix(p, "/private")
		if top, _, _ := strings.Cut(strings.TrimPrefix(short, "/"), "/"); short != "" && short[0] == '/' && (top == "tmp" || top == "var" || top == "etc") {
			all = append(all, short, "/private"+short)
		} else {
			all = append(all, p)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// HomeLinks returns the links that make shared paths appear under the private
// home, as mounts do on Linux. Their paths are relative to it.
func HomeLinks(p *plan.Plan) (links []plan.Link) {
	wanted := slices.Clone(p.Links)
	for _, entry := range p.Paths {
		if entry.Access != plan.None {
			wanted = append(wanted, plan.Link{Path: entry.Path, Target: entry.Path})
		}
	}
	slices.SortStableFunc(wanted, func(a, b plan.Link) int { return strings.Compare(a.Path, b.Path) })
	made := accessTree{}
	for _, link := range wanted {
		name, inHome := strings.CutPrefix(link.Path, p.Home+"/")
		if parent, _ := made.enclosing(link.Path); inHome && parent == "" && made[link.Path] == plan.None {
			made[link.Path], links = plan.Read, append(links, plan.Link{Path: name, Target: link.Target})
		}
	}
	return links
}
