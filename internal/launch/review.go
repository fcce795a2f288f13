package launch

import (
	"cordon/internal/plan"
	"cordon/internal/policy"
)

func (l *live) reviewFeature(Request) feature { return feature{} }

func (s *Scope) planReview(*plan.Plan, *Access, Draft) error { return nil }

func (s *Scope) reviewRules([]policy.Rule) []policy.Rule { return nil }
