package launch

import (
	"cordon/internal/policy"
)

func (l *live) tokenFeature(Request) feature { return feature{} }

func (s *Scope) tokenRules([]policy.Rule) []policy.Rule { return nil }
