package gitsign

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/policy"
)

func TestOnlyCommitsAndTagsAreObjects(t *testing.T) {
	for text, want := range map[string]bool{
		"tree ID\nauthor A\ncommitter A\n\nfirst":                       true,
		"tree ID\nparent ID\nparent ID\nauthor A\ncommitter A\n\nmerge": true,
		"object ID\ntype commit\ntag v1\ntagger A\n\none":               true,
		"tree ID\nparent x\nauthor A\ncommitter A\n":                    false,
		"tree IDff\nauthor A\ncommitter A\n":                            false,
		"tree ID\nauthor A\n":                                           false,
		"\ntree ID\nauthor A\ncommitter A\n":                            false,
		"object ID\ntype commit\n":                                      false,
		"certificate version 0.1\npusher A\n":                           false,
		"":                                                              false,
	} {
		require.Equal(t, want, isObject([]byte(strings.ReplaceAll(text, "ID", strings.Repeat("a1", 20)))), text)
	}
}

func TestDenyOfALongIDStopsItsFingerprint(t *testing.T) {
	rule := func(id string, deny bool) policy.Rule {
		v, err := policy.ParseValue(policy.Key, "gpg:"+id, policy.Base{})
		require.NoError(t, err)
		return policy.Rule{Value: v, Deny: deny}.With(policy.Terms{Key: policy.KeyTerms{Sign: true}})
	}
	grant := rule("1111 2222 3333 4444 5555 6666 7777 8888 9999 aaaa", false)
	require.NotNil(t, Grant(policy.New([]policy.Rule{grant, rule("0x777788889999BBBB", true)}, time.Now())))
	require.Nil(t, Grant(policy.New([]policy.Rule{grant, rule("0x777788889999AAAA", true)}, time.Now())))
}
