package launch

import (
	"cordon/internal/home"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/toolchain"
)

func (l *live) toolchainFeature(Request) feature { return feature{} }

func (l *live) toolchainSeeds() []home.Seed { return toolchain.Seeds(l.Dirs) }

func (s *Scope) planToolchains(*plan.Plan, *Access, Draft) error { return nil }

func (s *Scope) toolchainRules([]policy.Rule) []policy.Rule { return nil }

// nested reports whether sandboxes may be started inside. Root's stand-in may
// never make the user namespace that one needs.
func (s *Scope) nested(a *Access) bool {
	return !s.MacOS && !launchUser().StandsInForRoot && a.Decide(policy.Value{Kind: policy.Preset, Name: "nested"}).Allowed
}
