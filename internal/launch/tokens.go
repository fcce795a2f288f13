package launch

import (
	"cordon/internal/creds/token"
	"cordon/internal/policy"
)

func (l *live) tokenFeature(Request) feature { return feature{} }

func (s *Scope) tokenRules([]policy.Rule) []policy.Rule { return nil }

// TokenOffers lists the grants worth offering here: tokens that the user has at
// hand, and the policy neither grants nor denies.
func (s *Scope) TokenOffers(a *Access) []token.Offer { return token.Offers(s.Dirs, a.Policy) }
