package launch

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// decide asks the policy, so that what is mounted is what `cordon why` says.
func (a *Access) decide(path string) (plan.Access, *policy.Rule) {
	write := a.File(policy.Write, path)
	if write.Allowed {
		return plan.Write, write.Rule
	}
	read := a.File(policy.Read, path)
	switch {
	case !read.Allowed:
		return plan.None, read.Rule
	case write.Rule != nil && write.Rule.Path == path:
		return plan.Read, write.Rule
	}
	return plan.Read, read.Rule
}

func (s *Scope) addPaths(p *plan.Plan, a *Access) error {
	places := maps.Clone(a.places)
	// Without its .git, a project would become part of whichever one encloses it.
	pinned := slices.Clone(a.pinned)
	if s.Project.Root != "" {
		pinned = append(pinned, filepath.Join(s.Project.Root, ".git"))
	}
	var stray []string
	if !s.MacOS {
		stray = strayHostSockets(a)
	}
	for _, path := range slices.Concat(pinned, stray) {
		if info, err := os.Lstat(path); err == nil {
			places[path] = host.Place{Path: path, Exists: true, Mode: info.Mode()}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(places)) {
		place := places[path]
		access, rule := a.decide(path)
		if place.Mode&os.ModeSocket != 0 {
			socket := a.File(policy.Socket, path)
			if access, rule = plan.None, socket.Rule; socket.Allowed {
				access, p.Sockets = plan.Read, append(p.Sockets, path)
			}
		}
		// A profile, unlike a mount, can protect a path that does not exist yet.
		if !place.Exists && (!s.MacOS || rule == nil || !rule.Deny) {
			if err := s.checkMissing(a, path); err != nil {
				return err
			}
			continue
		}
		entry := plan.Path{Path: path, Access: access, Dir: place.Mode.IsDir(), Pinned: slices.Contains(pinned, path)}
		if place.Mode&os.ModeSymlink != 0 && access != plan.Write {
			continue // a link needs pinning only where it could be changed
		}
		if rule != nil {
			entry.Why, entry.System = cmp.Or(rule.Source.Why, rule.Source.String()), rule.Source.Why == whySystem
		}
		p.Paths = append(p.Paths, entry)
	}
	p.Links = s.links(a)
	return nil
}

// checkMissing refuses a write deny that has nothing to stand on: protecting a
// path takes a mount there, and cordon puts no placeholders in the user's folders.
func (s *Scope) checkMissing(a *Access, path string) error {
	rule := a.File(policy.Write, path).Rule
	if rule == nil || !rule.Deny || rule.Path != path || rule.Source.Layer == policy.Default {
		return nil
	}
	parent := filepath.Dir(path)
	switch {
	case s.MacOS || !a.File(policy.Write, parent).Allowed:
	case rule.Source.Layer == policy.Fixed:
		err := fmt.Errorf("%s does not exist, so the sandbox could create it, and it is %s", path, rule.Source.Why)
		return voice.Advise(err, "create it, or do not let the sandbox write "+parent)
	case rule.Kind == policy.Write:
		err := fmt.Errorf("%s: cannot protect %s, because it does not exist", rule.Source, path)
		return voice.Advise(err, "create it, deny writing the folder around it, or remove the rule")
	}
	return nil
}

// links lets a shared path be found as it was spelled, in one hop.
func (s *Scope) links(a *Access) (links []plan.Link) {
	spelledHome := filepath.Clean(os.Getenv("HOME"))
	wanted := []plan.Link{{Path: spelledHome, Target: s.Dirs.Home}}
	for _, link := range a.spelled {
		if policy.Within(link.Path, spelledHome) {
			link.Path = s.Dirs.Home + link.Path[len(spelledHome):]
		}
		wanted = append(wanted, plan.Link(link))
	}
	for _, alias := range s.client.Aliases() {
		if place, err := s.resolver.Resolve(alias.Target); err == nil && place.Exists && a.File(policy.Read, place.Path).Allowed {
			wanted = append(wanted, plan.Link{Path: alias.Path, Target: place.Path})
		}
	}
	slices.SortStableFunc(wanted, func(a, b plan.Link) int { return strings.Compare(a.Path, b.Path) })
	for _, link := range wanted {
		if link.Path != link.Target && !slices.ContainsFunc(links, func(l plan.Link) bool { return policy.Within(link.Path, l.Path) }) {
			links = append(links, link)
		}
	}
	return links
}
