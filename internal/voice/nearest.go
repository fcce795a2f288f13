package voice

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the choice that a mistyped word most likely meant.
func Nearest[S ~string](word string, choices []S) S {
	word = strings.ToLower(word[:min(len(word), 64)])
	return slices.MinFunc(choices, func(a, b S) int {
		return cmp.Compare(levenshtein.ComputeDistance(word, string(a)), levenshtein.ComputeDistance(word, string(b)))
	})
}
