package launch

import (
	"cordon/internal/plan"
)

func (l *live) brokerFeature(Request) feature { return feature{} }

func (s *Scope) planBroker(*plan.Plan, *Access, Draft) error { return nil }
