package launch

import (
	"cordon/internal/policy"
)

func (l *live) secretsFeature(Request) feature { return feature{} }

func (s *Scope) secretRules([]policy.Rule) []policy.Rule { return nil }
