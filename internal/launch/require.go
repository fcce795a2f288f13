package launch

import (
	"errors"
	"fmt"
	"slices"

	"cordon/internal/host"
	"cordon/internal/identity"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/policyfile"
	"cordon/internal/voice"
	"cordon/wrapper"
)

// ChooseEngine is wrapper.Choose within what the administrator requires.
func ChooseEngine(asked plan.Engine) (wrapper.Engine, error) {
	pins, err := policyfile.Required(policy.Engine)
	if err != nil {
		return wrapper.Engine{}, err
	}
	if len(pins) == 0 || host.OnMacOS() {
		return wrapper.Choose(asked)
	}
	required := plan.Engine(pins[0].Name)
	demand := fmt.Sprintf("%s requires the %s engine", pins[0].Source, required)
	if asked != "" && asked != required {
		return wrapper.Engine{}, voice.Advise(errors.New(demand), "leave --engine out")
	}
	engine, err := wrapper.Choose(required)
	if err != nil {
		// Not wrapped, since its advice is to use the other engine.
		return engine, voice.Advise(errors.New(demand+", but "+err.Error()), "have an administrator start cordon-netd, as docs/install.md shows, or drop that line")
	}
	engine.Why = "required by " + pins[0].Source.String()
	return engine, nil
}

// requiredGroup refuses a build that the administrator's list leaves out. One that
// is on it is approved by that group, unless it has a wrapper, which is the user's to approve.
func (s *Scope) requiredGroup(build *identity.Build) (group identity.Group, approved bool, err error) {
	pins, err := policyfile.Required(policy.Build)
	if err != nil || len(pins) == 0 {
		return group, false, err
	}
	entry := func(g identity.Group, name string) string { return string(g.Kind) + ":" + name }
	for _, g := range build.Groups {
		if slices.ContainsFunc(pins, func(pin policy.Rule) bool {
			return pin.Name == entry(g, g.Name) || pin.Name == entry(g, s.Dirs.Short(g.Name))
		}) {
			return g, build.Via == "", nil
		}
	}
	widest := build.Groups[0]
	return group, false, voice.Advise(fmt.Errorf("the build at %s is not among those that %s allows", build.Path, pins[0].Source),
		fmt.Sprintf("install one that is listed, or have an administrator add %q there", entry(widest, s.Dirs.Short(widest.Name))))
}
