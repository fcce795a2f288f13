package sbpl

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// modelRule is a rule in a form simple enough to judge by inspection.
type modelRule struct {
	allow   bool
	op      int      // an index into modelOps
	path    []string // nil for a rule without a filter
	subtree bool
}

// modelOps runs from weakest to strongest.
var modelOps = [...]Operation{Default, "file*", FileRead, FileReadData}

// modelDecides ranks every matching rule and takes the best, where Eval searches.
func modelDecides(rules []modelRule, path []string) bool {
	allowed, best := false, -1
	for _, r := range rules {
		rank := 2 * r.op
		if r.path != nil {
			rank++
			below := r.subtree && len(path) > len(r.path) && slices.Equal(r.path, path[:len(r.path)])
			if !below && !slices.Equal(r.path, path) {
				continue
			}
		}
		if rank >= best {
			allowed, best = r.allow, rank
		}
	}
	return allowed
}

func (m modelRule) rule(asRegex bool) Rule {
	pending := newPending(m.allow, []Operation{modelOps[m.op]})
	path := "/" + strings.Join(m.path, "/")
	switch {
	case m.path == nil:
		return pending.Always()
	case asRegex && m.subtree:
		return pending.Where(Regex("^" + QuoteRegex(path) + "(/|$)"))
	case asRegex:
		return pending.Where(Regex("^" + QuoteRegex(path) + "$"))
	case m.subtree:
		return pending.Where(Subpath(path))
	}
	return pending.Where(Literal(path))
}

func TestBuiltProfilesAgreeWithAModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", " ", `"`, `\`, "(", ")", "&", ";", "#", "'", "é", "日", "😀", "[", "]", "{2}", "^", "$x", "|", "+", "?", ".x", "-", "_"}
	for range 300 {
		// Few names to a profile, so that rules and questions collide.
		names := make([]string, 3)
		for i := range names {
			for range 1 + random.IntN(3) {
				names[i] += pieces[random.IntN(len(pieces))]
			}
		}
		randomPath := func() (path []string) {
			for range 1 + random.IntN(3) {
				path = append(path, names[random.IntN(len(names))])
			}
			return path
		}
		var model []modelRule
		var rules []Rule
		for range random.IntN(12) {
			m := modelRule{allow: random.IntN(2) == 0, op: random.IntN(len(modelOps)), subtree: random.IntN(3) > 0}
			if random.IntN(6) > 0 {
				m.path = randomPath()
			}
			model, rules = append(model, m), append(rules, m.rule(random.IntN(3) == 0).Comment(names[0]))
		}
		p, err := Build(names[1], rules...)
		require.NoError(t, err)
		require.Empty(t, p.Warnings, p.Text)
		for range 20 {
			path := randomPath()
			v := ask(t, p, FileReadData, "/"+strings.Join(path, "/"))
			require.Equal(t, modelDecides(model, path), v.Allowed, "%q in\n%s", path, p.Text)
		}
	}
}
