package launch

import (
	"cordon/internal/plan"
	"cordon/internal/policy"
)

func (l *live) toolchainFeature(Request) feature { return feature{} }

func (s *Scope) planToolchains(*plan.Plan, *Access, Draft) error { return nil }

func (s *Scope) toolchainRules([]policy.Rule) []policy.Rule { return nil }
