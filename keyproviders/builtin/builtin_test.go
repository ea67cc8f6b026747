package builtin_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/keyproviders"
	"github.com/tofuseal/tofuseal/keyproviders/builtin"
)

func TestSpellingsOfOneKeyAreEqualAndOtherKeysAreNot(t *testing.T) {
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("BAO_ADDR", "https://bao.example:8200")
	const inIreland, inOhio = "arn:aws:kms:eu-west-1:111122223333:", "arn:aws:kms:us-east-2:111122223333:"
	// Each key is a list of spellings, and each spelling follows Kind.Identity.
	for providerType, keys := range map[string][][][]string{
		"aws_kms": {
			{{inIreland + "key/1a", "eu-west-1"}, {inIreland + "key/1a"}, {"1a", "eu-west-1"}, {"1a"}},
			{{inIreland + "key/2b"}},
			{{inIreland + "key/mrk-1"}, {"mrk-1"}},
			{{inOhio + "key/mrk-1"}, {"mrk-1", "us-east-2"}},
			{{"alias/state"}, {"alias/state", "eu-west-1"}},
			{{"alias/state", "us-east-2"}},
			{{inIreland + "alias/state"}, {inIreland + "alias/state", "eu-west-1"}},
		},
		"openbao": {
			{{"", "", "k"}, {"", "/transit", "k"}, {"", "transit/", "k"}, {"https://bao.example:8200/", "", "k"}},
			{{"", "other", "k"}},
			{{"https://other.example:8200", "", "k"}},
			{{"", "", "K"}},
		},
		"azure_vault": {
			{{"https://acme.vault.azure.net", "state"}, {"https://Acme.vault.azure.net:443/", "State"}},
			{{"https://other.vault.azure.net", "state"}},
		},
	} {
		kinds := builtin.Kinds()
		kind := kinds[slices.IndexFunc(kinds, func(kind keyproviders.Kind) bool { return kind.Type == providerType })]
		canonical := func(spelling []string) hclargs.Values {
			pairs := map[string]string{}
			for i, value := range spelling {
				if value != "" {
					pairs[kind.Identity[i]] = value
				}
			}
			return kind.Canonical(hclargs.Strings(pairs))
		}
		var seen []hclargs.Values
		for _, spellings := range keys {
			first := canonical(spellings[0])
			require.NotContains(t, seen, first)
			seen = append(seen, first)
			for _, spelling := range spellings[1:] {
				require.Equal(t, first, canonical(spelling), spelling)
			}
		}
	}
}
