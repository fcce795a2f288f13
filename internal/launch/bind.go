package launch

import (
	"fmt"
	"io/fs"
	"slices"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// binder ties the paths in rules to what is on disk now. Its concern is links:
// an agent that can change one must not gain by it at the next launch.
type binder struct {
	*Scope
	access   *Access
	writable []string
}

func (b *binder) bind(rules []policy.Rule) ([]policy.Rule, error) {
	bound, now := rules[:0], host.Now()
	for _, rule := range rules {
		if rule.Kind.File() && !rule.Expired(now) {
			place, err := b.resolver.Resolve(rule.Path)
			if b.MacOS && rule.Source.Why == whySystem { // as written, so that any machine can print the profile
				place, err = host.Place{Path: rule.Path, Exists: true, Mode: fs.ModeDir}, nil
			}
			keep := false
			if err == nil {
				keep, err = b.accept(rule, place)
			}
			if err != nil && rule.Source.Layer != policy.Default {
				return nil, voice.Advise(fmt.Errorf("%s: %w", rule.Source, err), "correct or remove that rule")
			}
			if !keep {
				continue
			}
			if !rule.Deny && place.Path != rule.Path {
				b.access.spelled = append(b.access.spelled, host.Link{Path: rule.Path, Target: place.Path})
				for _, link := range place.Links {
					b.access.passages = append(b.access.passages, link.Path)
				}
			}
			rule.Path, b.access.places[place.Path] = place.Path, place
		}
		bound = append(bound, rule)
	}
	return bound, nil
}

func (b *binder) accept(rule policy.Rule, place host.Place) (bool, error) {
	switch {
	case rule.Deny:
		for _, link := range place.Links {
			b.access.pinned = append(b.access.pinned, link.Path)
		}
		return true, nil
	case rule.Source.Layer == policy.Default || rule.Source.Preset != "": // they name paths for every system
		return place.Exists && !b.steerable(place) && (rule.Source.Why == whySystem || b.Grantable(rule.Kind, place) == nil), nil
	case rule.Source.Layer == policy.Launch && !place.Exists:
		return false, nil // the client reports it, or it is a prompt that follows the flag
	case rule.Source.Layer == policy.Launch && b.steerable(place) && !within(place.Path, b.writable):
		err := fmt.Errorf("%s leads to %s through a link that a sandbox could have made", rule.Path, place.Path)
		return false, voice.Advise(err, "if you mean "+place.Path+", name that")
	case rule.Source.Layer != policy.Launch && place.Path != rule.Path:
		err := fmt.Errorf("the %s grant for %s now leads to %s", rule.Kind, rule.Path, place.Path)
		return false, voice.Advise(err, b.regrant(rule, place))
	}
	return true, b.Grantable(rule.Kind, place)
}

func (b *binder) regrant(rule policy.Rule, place host.Place) string {
	if rule.Source.Layer != policy.User && rule.Source.Layer != policy.Project {
		return "if you mean " + place.Path + ", write that in " + rule.Source.File
	}
	scope := ""
	if rule.Source.Layer == policy.User {
		scope = " --global"
	}
	moved := policy.Value{Kind: rule.Kind, Path: place.Path}
	return rule.Command("revoke") + scope + "; then, only if you mean the new place: " + moved.Command("allow") + scope
}

func (b *binder) steerable(place host.Place) bool {
	return slices.ContainsFunc(place.Links, func(l host.Link) bool { return within(l.Path, b.writable) }) || b.Dirs.Steerable(place)
}

// Grantable says why a resolved path cannot be shared, if it cannot.
func (s *Scope) Grantable(kind policy.Kind, place host.Place) error {
	switch reserved := s.covered(place.Path); {
	case reserved != "":
		return voice.Advise(fmt.Errorf("%s cannot be shared whole, because the sandbox has its own %s", place.Path, s.Dirs.Short(reserved)), "name the files or folders in it that you need")
	case policy.Within(place.Path, "/proc") || kind == policy.Write && policy.Within(place.Path, "/sys"):
		return voice.Advise(fmt.Errorf("%s would give control of the host", place.Path), "leave it out")
	case place.Exists && kind == policy.Socket && place.Mode&fs.ModeSocket == 0:
		return voice.Advise(fmt.Errorf("%s is not a socket", place.Path), "name the socket itself; files and folders take read or write")
	case place.Exists && kind != policy.Socket && place.Mode&fs.ModeSocket != 0:
		return voice.Advise(fmt.Errorf("%s is a socket", place.Path), policy.Value{Kind: policy.Socket, Path: place.Path}.Command("allow"))
	}
	return nil
}
